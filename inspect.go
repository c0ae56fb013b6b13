package retry

import (
	"context"
	"errors"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/retry/retry/internal/neterr"
	"github.com/retry/retry/internal/phrase"
)

const (
	// maxDepth is the longest chain of wrapped errors that is followed. A longer one
	// is taken to be a cycle.
	maxDepth = 100_000
	// branchDepth is what a step counts for where it takes stack, of which
	// WebAssembly has little.
	branchDepth = 10
)

// marks is what the tree of an error says about retrying it.
type marks struct {
	found  mark
	hint   time.Duration
	health Health // the outermost, with markHealth
}

// A mark is a set of things found in an error's tree, a bit for each.
type mark uint16

const (
	markPermanent mark = 1 << iota
	markStop
	markProgress
	markTransient // Transient, After or Progress, spent or not
	markExhausted // an inner call retried until it reached its own limit
	markNil       // a nil pointer, whose methods may panic
	markEndless   // a cycle, which may hide other marks
	markAfter
	markHealth
	markNotDone
	markCanceled

	liftedByTransient = markPermanent | markExhausted
	spentByACall      = markStop | markProgress
)

// has reports whether any of these was found.
func (m marks) has(these mark) bool { return m.found&these != 0 }

// inspect finds every kind of mark in one walk. An errors.As for each would cost
// more than all the rest of a failure.
func inspect(err error) (m marks) {
	m.walk(err, 0, 0)
	return m
}

// walk adds the marks in err's tree, but for those to ignore.
//
//nolint:errorlint // this is the walk that errors.As would make
func (m *marks) walk(err error, ignore mark, depth int) {
	for ; err != nil; depth++ {
		if depth > maxDepth || m.has(markEndless) {
			m.found |= markEndless
			return
		}
		if isNilPointer(err) {
			m.found |= markNil
			return
		}
		if h, ok := err.(interface{ RetryAfter() time.Duration }); ok {
			m.found, m.hint = m.found|markTransient, max(m.hint, h.RetryAfter())
		}
		if h, ok := err.(interface{ Health() Health }); ok && !m.has(markHealth) {
			m.found, m.health = m.found|markHealth, h.Health()
		}
		var found mark
		var next error
		switch e := err.(type) {
		case *permanentError:
			found, next = markPermanent, e.error
		case *stopError:
			found, next = markStop, e.error
		case *progressError:
			found, next = markProgress|markTransient, e.error
		case *hintError:
			found, next = markAfter, e.error
		case *url.Error:
			if next = e.Err; neterr.WriteRedirectFailed(e) {
				found = markPermanent
			}
		case *transientError:
			m.walkTransient(e.error, ignore, depth)
			return
		case *spentError:
			next, ignore = e.error, ignore|spentByACall
		case *Error: // not its Reason: a context's cause may be some other call's failure
			if next, ignore = e.Last, ignore|spentByACall; e.exhausted {
				found = markExhausted
			}
		case interface{ Unwrap() error }:
			next = e.Unwrap()
		case interface{ Unwrap() []error }:
			m.walkAll(e.Unwrap(), ignore, depth)
			return
		case interface{ Errors() []error }: // as in Kubernetes' Aggregate
			m.walkAll(e.Errors(), ignore, depth)
			return
		case interface{ Timeout() bool }:
			if strings.Contains(err.Error(), phrase.NotRepeatable) {
				found = markPermanent
			}
		default:
			found = sentinelMark(err)
		}
		m.found |= found &^ ignore
		if list, ok := err.(interface{ As(any) bool }); ok && found != markPermanent {
			m.walkAs(list, next, ignore, depth)
		}
		err = next
	}
}

func sentinelMark(err error) mark {
	//nolint:errorlint // walk unwraps
	switch err {
	case ErrNotDone:
		return markNotDone
	case context.Canceled:
		return markCanceled
	}
	return 0
}

// walkTransient adds the marks beneath a Transient.
func (m *marks) walkTransient(err error, ignore mark, depth int) {
	var beneath marks
	if beneath.walk(err, ignore, depth+branchDepth); beneath.has(markPermanent) {
		beneath.found &^= markProgress // it was for the inner call, which the Permanent ended
	}
	if !m.has(markHealth) {
		m.health = beneath.health
	}
	m.found |= beneath.found&^liftedByTransient | markTransient
	m.hint = max(m.hint, beneath.hint)
}

func (m *marks) walkAll(errs []error, ignore mark, depth int) {
	for _, err := range errs {
		m.walk(err, ignore, depth+branchDepth)
	}
}

// walkAs adds the marks that list shows only through its As method, as a list of
// hashicorp/go-multierror does. next is what it unwraps to.
func (m *marks) walkAs(list interface{ As(any) bool }, next error, ignore mark, depth int) {
	// A plain wrapper gives itself or next here, and walk covers both.
	var first error
	if list.As(&first) && reflect.TypeOf(first) != reflect.TypeOf(list) && reflect.TypeOf(first) != reflect.TypeOf(next) {
		m.walk(first, ignore, depth+branchDepth)
	}
	// Its other errors cannot be walked, but a Permanent must not be missed.
	if m.safely(func() bool { return list.As(new(permanentSearch)) }) {
		m.found |= markPermanent
	}
}

// A permanentSearch is a target for errors.As that a Permanent matches, unless it
// is beneath a Transient. The search meets outer marks first.
type permanentSearch struct {
	error
	transient *transientError // the latest outermost one
}

func (s *permanentSearch) beneathTransient(err error) bool {
	return s.transient != nil && errors.Is(s.transient, err)
}

func (e *transientError) As(target any) bool {
	if s, ok := target.(*permanentSearch); ok && !s.beneathTransient(e) {
		s.transient = e
	}
	return false
}

func (e *permanentError) As(target any) bool {
	s, ok := target.(*permanentSearch)
	return ok && !s.beneathTransient(e)
}

// safely returns the result of a test that follows the inspected error's tree, as
// errors.Is does. It is false where the test would spin or panic.
func (m marks) safely(test func() bool) bool {
	if m.has(markNil) {
		defer func() { _ = recover() }()
	}
	return !m.has(markEndless) && test()
}

func isNilPointer(err error) bool {
	v := reflect.ValueOf(err)
	return v.Kind() == reflect.Pointer && v.IsNil()
}

// isNilWrapper reports whether err is a nil pointer that errors.Is would unwrap.
func isNilWrapper(err error) bool {
	switch err.(type) { //nolint:errorlint // about err alone
	case interface{ Unwrap() error }, interface{ Unwrap() []error }:
		return isNilPointer(err)
	}
	return false
}
