package retryotel

import (
	"context"

	"github.com/retry/retry"
)

const (
	success = iota
	rejected
	firstReason
)

// outcomes are the values of retry.outcome. The context comes ahead of the other
// reasons because its cause may be some other call's error.
var outcomes = [...]struct {
	name   string
	reason error
}{
	success:  {name: "success"},
	rejected: {name: "rejected"},
	{"canceled", context.Canceled},
	{"deadline", context.DeadlineExceeded},
	{"max_retries", retry.ErrMaxRetries},
	{"max_elapsed", retry.ErrMaxElapsed},
	{"max_retry_after", retry.ErrMaxRetryAfter},
	{"budget", retry.ErrBudget},
}

// outcomeOf returns the index in outcomes of how a call ended.
func outcomeOf(ctx context.Context, e retry.Event) int {
	if e.Err == nil {
		return success
	}
	// This call's own *Error is outermost, and counts this call's attempts. Any other
	// is from an inner call, and this call rejected it.
	gaveUp, _ := e.Err.(*retry.Error) //nolint:errorlint // see above
	if gaveUp == nil || gaveUp.Attempts != e.Attempt {
		return rejected
	}
	// Nothing matches a Reason that holds a cyclic cause, so the context is tried too.
	for _, reason := range [...]error{gaveUp.Reason, ctx.Err()} {
		for i := firstReason; i < len(outcomes); i++ {
			if retry.Is(outcomes[i].reason)(reason) {
				return i
			}
		}
	}
	return rejected
}
