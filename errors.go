package retry

import (
	"errors"
	"fmt"
	"strings"
)

// The reasons for which a call gives up, besides its context. Test for them
// with [errors.Is].
var (
	// ErrMaxRetries means that the count of MaxRetries or MaxRetriesIf is spent.
	ErrMaxRetries = errors.New("max retries reached")
	// ErrMaxElapsed means that MaxElapsed was reached, or that a hint would pass it.
	ErrMaxElapsed = errors.New("max elapsed time reached")
	// ErrMaxRetryAfter means that a hint was longer than MaxRetryAfter.
	ErrMaxRetryAfter = errors.New("hint too long to wait for")
	// ErrBudget means that the Budget refused a retry.
	ErrBudget = errors.New("retry budget spent")
)

// ErrNotDone is the failure of an attempt whose value [Until] did not accept.
// Hooks also see it when [Hedge] starts an attempt because the others are slow.
var ErrNotDone = errors.New("not done yet")

// ErrInvalid is matched by the error for a senseless option or argument, wrong
// policy text, or a misused [Loop].
var ErrInvalid = errors.New("retry: invalid")

// An Error says that a call gave up. [errors.Is] and [errors.As] see both Reason
// and Last.
type Error struct {
	Attempts int   // the attempts made
	Reason   error // ErrMaxRetries or one of its kin, or the context's error and cause
	Last     error // the last failure; nil if no attempt was made
}

var oneLine = strings.NewReplacer("\r\n", "; ", "\n", "; ", "\r", "; ")

// Error gives the reason, the attempts and the last failure, on one line.
func (e *Error) Error() string {
	if e == nil {
		return "<nil>"
	}
	text := fmt.Sprintf("retry: %v after %d attempt", e.Reason, e.Attempts)
	if e.Attempts != 1 {
		text += "s"
	}
	if e.Last != nil {
		text += ": " + fmt.Sprint(e.Last)
	}
	return oneLine.Replace(text)
}

// Unwrap returns those of Reason and Last that are not nil.
func (e *Error) Unwrap() []error {
	if e == nil {
		return nil
	}
	errs := make([]error, 0, 2)
	for _, err := range [...]error{e.Reason, e.Last} {
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}
