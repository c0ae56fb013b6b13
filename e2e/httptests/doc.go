// Package httptests runs retryhttp against nginx, Toxiproxy and random faults.
// It has only tests.
package httptests
