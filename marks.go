package retry

import (
	"fmt"
	"time"
)

// Permanent marks err as not worth a retry, whatever [If] says. The mark stays
// on the error that the call returns, so outer calls stop too. Compare that
// error with [errors.Is], or use [Stop] where == must work.
//
// Like every mark, it gives nil for nil, changes neither the message nor
// [errors.Is], and is found through %w, [errors.Join] and As methods.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{wrapped{err}}
}

// Stop ends this call and no other. The call returns err itself, so ==,
// [os.IsNotExist] and type assertions work. Under %w it ends the call too, and
// outer calls ignore it. It lifts no [Permanent], and [Transient] does not lift it.
func Stop(err error) error {
	if err == nil {
		return nil
	}
	return &stopError{wrapped{err}}
}

// Transient lifts every [Permanent] beneath it, for an outer call that must go
// on. It also has an inner call's *[Error] retried; see [Do]. [If] still applies.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return &transientError{wrapped{err}}
}

// Progress marks err as a failure that followed useful work, such as a
// connection that served for a while. It counts as a first failure again: the
// schedule and the counts restart, and [MaxElapsed] runs from now.
//
// The mark is for one call. An outer call may begin the work again, and would
// never stop if it took that for progress. So outer calls ignore it, and an
// error that [If] or [Stop] would return as it is comes back wrapped.
func Progress(err error) error {
	if err == nil {
		return nil
	}
	return &progressError{wrapped{err}}
}

// After adds a hint to err: wait at least d before the next attempt. Any error
// with the method RetryAfter() time.Duration is a hint too. Of several, the
// longest counts.
func After(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &hintError{wrapped{err}, d}
}

// wrapped passes an error through unchanged.
type wrapped struct{ error }

// Error goes through fmt, which survives a nil pointer.
func (w wrapped) Error() string { return fmt.Sprint(w.error) }

func (w wrapped) Unwrap() error { return w.error }

type (
	permanentError struct{ wrapped }
	stopError      struct{ wrapped }
	transientError struct{ wrapped }
	progressError  struct{ wrapped }
	// A spentError hides each Stop and Progress beneath it from outer calls.
	spentError struct{ wrapped }
	hintError  struct {
		wrapped
		hint time.Duration
	}
)

func (h *hintError) RetryAfter() time.Duration { return h.hint }

// spendMarks returns the error of a call that ends on err without giving up. It
// is err itself, less the marks that were meant for this call alone.
func spendMarks(err error) error {
	err = withoutHealth(err)
	if stop, ok := err.(*stopError); ok { //nolint:errorlint // only an outermost mark can be taken off
		return spendMarks(stop.error)
	}
	if m := inspect(err); m.has(markStop) || m.has(markProgress) && !m.has(markPermanent) {
		return &spentError{wrapped{err}}
	}
	return err
}
