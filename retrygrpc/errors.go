package retrygrpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
)

// A failure is an attempt's error as conditions and hooks see it. The status
// package would find a wrapped status too, but would replace its message.
type failure struct {
	err    error
	status *status.Status
}

func (f *failure) Error() string              { return fmt.Sprint(f.err) } // which survives a typed nil
func (f *failure) Unwrap() error              { return f.err }
func (f *failure) GRPCStatus() *status.Status { return f.status }

// ErrorType returns the name of the code, for telemetry. A server can send any
// number, and those that have no name share one, so that the set stays small.
func (f *failure) ErrorType() string {
	if code := f.status.Code(); code <= codes.Unauthenticated {
		return code.String()
	}
	return codes.Unknown.String()
}

// A retryable is a failure that is safe to retry, and worth it.
type retryable struct {
	failure
	hint time.Duration
}

func (r *retryable) RetryAfter() time.Duration { return r.hint }

// A callError is what the caller gets where the attempt's own error says too little.
type callError struct {
	failure
	matches error // what errors.Is and errors.As see
}

func (e *callError) Unwrap() error { return e.matches }

type statusError interface {
	error
	GRPCStatus() *status.Status
}

// statusOf is status.Convert for any error that a later interceptor may return.
func statusOf(err error) (st *status.Status) {
	defer func() {
		if recover() != nil { // a method of a typed nil
			st = status.New(codes.Unknown, fmt.Sprint(err))
		}
	}()
	if !retry.IsType[statusError](err) { // also false for a cyclic error, on which Convert would spin
		return status.New(codes.Unknown, fmt.Sprint(err))
	}
	return status.Convert(err)
}

// stop marks f so that it ends this call and no other. Once the context has
// ended the core stops anyway, and its error then tells of that too.
func stop(ctx context.Context, f failure) error {
	if ctx.Err() != nil {
		return &f
	}
	return retry.Stop(&f)
}

// permanent marks f so that no call retries it. The core returns such an error as
// it is, so the end of the context and the failure before it are added here.
func permanent(ctx context.Context, f failure, o outcome) error {
	if o.earlier != nil && (o.timedOut || ctx.Err() != nil) {
		f.err = fmt.Errorf("%w (earlier: %w)", f.err, o.earlier)
		f.status = withMessage(f.status, fmt.Sprintf("%s (earlier: %v)", f.status.Message(), o.earlier))
	}
	matches := f.err
	if ctx.Err() != nil {
		matches = errors.Join(f.err, ctx.Err(), context.Cause(ctx))
	}
	return &callError{f, retry.Permanent(matches)}
}

// withMessage returns st with its code and details, and another message.
func withMessage(st *status.Status, message string) *status.Status {
	p := st.Proto()
	p.Message = message
	return status.FromProto(p)
}

// sendError returns what SendMsg gives once the server has ended a stream with
// err. A plain io.EOF would let an outer call repeat a permanent failure.
func sendError(err error) error {
	if !retry.IsPermanent(err) {
		return io.EOF
	}
	return &callError{failure{err, statusOf(err)}, errors.Join(io.EOF, err)}
}

// result turns the error with which the core stopped into the caller's.
func result(ctx context.Context, err error) error {
	switch e := err.(type) { //nolint:errorlint // the core's own result, not one that an attempt wrapped
	case *failure:
		return e.err
	case *retryable: // the policy rejected it
		return e.err
	case *retry.Error:
		st := statusOf(e.Last)
		if ended := ctx.Err(); ended != nil && errors.Is(e.Reason, ended) {
			if code := status.FromContextError(ended).Code(); code != st.Code() {
				st = status.New(code, e.Error())
			} else if e.Attempts > 1 { // the status alone would not tell of the earlier failures
				st = withMessage(st, e.Error())
			}
		}
		return &callError{failure{e, st}, e}
	default:
		return err
	}
}
