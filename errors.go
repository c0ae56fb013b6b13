package retry

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// The reasons for which a call gives up, besides [ErrBudget] and its context.
// Test for them with [errors.Is].
var (
	// ErrMaxRetries means that the count of MaxRetries or MaxRetriesIf is spent.
	ErrMaxRetries = errors.New("max retries reached")
	// ErrMaxElapsed means that MaxElapsed was reached, or that a hint would pass it.
	ErrMaxElapsed = errors.New("max elapsed time reached")
	// ErrMaxRetryAfter means that a hint was longer than MaxRetryAfter.
	ErrMaxRetryAfter = errors.New("hint too long to wait for")
)

// ErrNotDone is the failure of an attempt whose value [Until] did not accept.
// Hooks also see it when [Hedge] starts an attempt because the others are slow.
var ErrNotDone = errors.New("not done yet")

// ErrInvalid is matched by the error for a senseless option or argument, wrong
// policy text, or a misused [Loop].
var ErrInvalid = errors.New("retry: invalid")

// invalidf returns an error that matches ErrInvalid.
func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w %w", ErrInvalid, fmt.Errorf(format, args...))
}

func invalidNil(what string) error { return invalidf("%s: it must not be nil", what) }

func invalidNegative[N int | time.Duration](option string, n N) error {
	return invalidf("%s(%v): it must not be negative", option, n)
}

// invalidCall is the error for a call that lacks its context or a function.
func invalidCall(ctx context.Context) error {
	if ctx == nil {
		return invalidNil("context")
	}
	return invalidNil("function")
}

// An Error says that a call gave up. [errors.Is] and [errors.As] see both Reason
// and Last. If the context ended during the last attempt, which then tends to
// fail for that reason alone, they also see the failure before it.
type Error struct {
	Attempts int   // the attempts made
	Reason   error // ErrMaxRetries or another limit, or the context's error and cause
	Last     error // the last failure; nil if no attempt was made

	earlier   error         // the failure before the context ended, if that is not Last
	held      time.Duration // by a pacer
	exhausted bool          // the call retried until it reached a limit of its own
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
	if held := e.held.Round(time.Millisecond); held > 0 {
		text += ", held for " + held.String()
	}
	if e.Last != nil {
		text += ": " + fmt.Sprint(e.Last)
	}
	if e.earlier != nil && fmt.Sprint(e.earlier) != fmt.Sprint(e.Last) {
		text += " (earlier: " + fmt.Sprint(e.earlier) + ")"
	}
	return oneLine.Replace(text)
}

// Unwrap returns the reason and the failures. It leaves out a nil pointer whose
// own Unwrap would panic, and a cyclic error, on which [errors.Is] would spin.
func (e *Error) Unwrap() []error {
	if e == nil {
		return nil
	}
	errs := make([]error, 0, 2)
	for _, err := range [...]error{e.Reason, e.Last, e.earlier} {
		if err != nil && !isNilWrapper(err) && !inspect(err).has(markEndless) {
			errs = append(errs, err)
		}
	}
	return errs
}
