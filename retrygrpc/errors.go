package retrygrpc

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/status"

	"github.com/retry/retry"
)

// A statusError carries a status beside the errors that it matches. The status
// package would find a wrapped status too, but would replace its message.
type statusError struct {
	error         // gives the text
	matches error // what errors.Is and errors.As see
	status  *status.Status
}

func (e *statusError) Unwrap() error              { return e.matches }
func (e *statusError) GRPCStatus() *status.Status { return e.status }

// A retryable is a failure that is safe to retry, and worth it.
type retryable struct {
	statusError
	hint time.Duration
}

func (e *retryable) RetryAfter() time.Duration { return e.hint }

func isRetryable(err error) bool {
	_, ok := err.(*retryable) //nolint:errorlint // a wrapped one is some other call's failure
	return ok
}

// permanent marks err so that no call retries it. The loop returns such an
// error as it is, so the end of the context is added here.
func permanent(ctx context.Context, err error, st *status.Status) error {
	matches := err
	if ctx.Err() != nil {
		matches = errors.Join(err, ctx.Err(), context.Cause(ctx))
	}
	return &statusError{err, retry.Permanent(matches), st}
}

// result turns the error with which a loop stopped into the caller's.
func result(ctx context.Context, stop error) error {
	switch e := stop.(type) { //nolint:errorlint // the loop's own error, not one that an attempt wrapped
	case *retryable: // the policy rejected it
		return e.error
	case *retry.Error:
		st := status.Convert(e.Last)
		if ended := ctx.Err(); ended != nil && errors.Is(e.Reason, ended) {
			if code := status.FromContextError(ended).Code(); code != st.Code() {
				st = status.New(code, e.Error())
			}
		}
		return &statusError{e, e, st}
	default:
		return stop
	}
}
