// Package grpctests runs retrygrpc against a server on real sockets that fails,
// stops and starts. It has only tests.
package grpctests
