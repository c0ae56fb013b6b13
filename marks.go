package retry

import "time"

// Permanent marks err as not worth a retry, whatever [If] says. The mark stays
// on the error that the call returns, so outer calls stop too.
//
// Like every mark, it gives nil for nil, changes neither the message nor
// [errors.Is], and is found through %w and [errors.Join].
func Permanent(err error) error { return marked(err, markPermanent) }

// Transient lifts every [Permanent] beneath it, for an outer call that must go
// on. [If] still applies.
func Transient(err error) error { return marked(err, markTransient) }

// Progress marks err as a failure that followed useful work, such as a
// connection that served for a while. It counts as a first failure again: the
// schedule and the counts restart, and [MaxElapsed] runs from now.
//
// Once a call has given up, the mark is spent. An outer call may begin the work
// again, and would never stop if it took that for progress.
func Progress(err error) error { return marked(err, markProgress) }

// After adds a hint to err: wait at least d before the next attempt. Any error
// with the method RetryAfter() time.Duration is a hint too. Of several, the
// longest counts.
func After(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &hinted{wrapped{err}, d}
}

type markKind uint8

const (
	markPermanent markKind = iota
	markTransient
	markProgress
)

// wrapped passes an error through unchanged.
type wrapped struct{ error }

func (w wrapped) Unwrap() error { return w.error }

type mark struct {
	wrapped
	kind markKind
}

func marked(err error, kind markKind) error {
	if err == nil {
		return nil
	}
	return &mark{wrapped{err}, kind}
}

type hinted struct {
	wrapped
	hint time.Duration
}

func (h *hinted) RetryAfter() time.Duration { return h.hint }

// marks is what the tree of an error says about retrying it.
type marks struct {
	permanent bool
	progress  bool
	hopeful   bool // some mark other than Permanent
	hint      time.Duration
}

// marksOf finds every kind of mark in one walk. An errors.As for each would
// cost more than all the rest of a failure.
func marksOf(err error) (m marks) {
	m.walk(err, false, false)
	return m
}

// walk adds the marks in err's tree. lifted is true beneath a Transient, and
// spent beneath an *Error.
//
//nolint:errorlint // this is the walk that errors.As would make
func (m *marks) walk(err error, lifted, spent bool) {
	for err != nil {
		if h, ok := err.(interface{ RetryAfter() time.Duration }); ok {
			m.hint, m.hopeful = max(m.hint, h.RetryAfter()), true
		}
		switch e := err.(type) {
		case *mark:
			m.permanent = m.permanent || e.kind == markPermanent && !lifted
			m.progress = m.progress || e.kind == markProgress && !spent
			m.hopeful = m.hopeful || e.kind != markPermanent
			lifted = lifted || e.kind == markTransient
			err = e.error
		case *Error:
			// Not its Reason: a context's cause may be some other call's failure.
			if e == nil {
				return
			}
			err, spent = e.Last, true
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			for _, branch := range e.Unwrap() {
				m.walk(branch, lifted, spent)
			}
			return
		default:
			return
		}
	}
}
