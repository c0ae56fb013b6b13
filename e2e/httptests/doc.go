// Package httptests runs retryhttp against nginx and Toxiproxy. It has only
// tests.
package httptests
