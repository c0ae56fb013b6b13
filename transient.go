package retry

import (
	"io"
	"net"
	"slices"
	"syscall"
)

// IsTransient reports whether err is of a kind that tends to pass: one marked
// with [Transient], [After] or [Progress], a timeout, a connection that was
// refused, reset or cut ([io.EOF] included), an unreachable network, or a
// temporary DNS failure. A permanent error is never transient.
//
// It does not say that a retry is safe: a request that timed out may have taken
// effect.
func IsTransient(err error) bool {
	m := marksOf(err)
	return !m.permanent && (m.hopeful || passing(err))
}

// passing looks at every error in the tree. errors.As would stop at the first
// with a Timeout method, such as a *url.Error, which asks only its direct cause.
//
//nolint:errorlint // see above
func passing(err error) bool {
	if t, ok := err.(interface{ Timeout() bool }); ok && t.Timeout() {
		return true
	}
	switch e := err.(type) {
	case syscall.Errno:
		return slices.Contains(connectionErrnos[:], e)
	case *net.DNSError:
		return e.IsTemporary
	case interface{ Unwrap() error }:
		return passing(e.Unwrap())
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(e.Unwrap(), passing)
	default:
		return err == io.EOF || err == io.ErrUnexpectedEOF
	}
}
