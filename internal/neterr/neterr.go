// Package neterr recognises the network failures that tend to go away.
package neterr

import (
	"io"
	"net"
	"slices"
	"syscall"
)

// Transient reports whether err holds a timeout, a temporary DNS failure, or a
// connection that was refused, lost or out of reach.
//
// It looks at every error in the tree. errors.As would stop at the first with a
// Timeout method, such as a *url.Error, which asks only its direct cause.
//
//nolint:errorlint // see above
func Transient(err error) bool {
	if t, ok := err.(interface{ Timeout() bool }); ok && t.Timeout() {
		return true
	}
	switch e := err.(type) {
	case syscall.Errno:
		return slices.Contains(connectionErrnos[:], e)
	case *net.DNSError:
		return e.IsTemporary
	case interface{ Unwrap() error }:
		return Transient(e.Unwrap())
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(e.Unwrap(), Transient)
	default:
		return err == io.EOF || err == io.ErrUnexpectedEOF || err != nil && LostByHTTP(err)
	}
}
