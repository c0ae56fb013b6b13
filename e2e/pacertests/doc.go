// Package pacertests runs the pacer on real sockets, against nginx. It has only tests.
package pacertests
