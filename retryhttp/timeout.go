package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

var errAttemptTimeout = showTimeout(fmt.Errorf("retryhttp: attempt timed out: %w", context.DeadlineExceeded))

// An attemptLimit is the means to end one attempt before its response's headers.
// A context's deadline cannot be lifted then, and would cut the body.
type attemptLimit struct {
	timer  *time.Timer // nil with no timeout
	cancel context.CancelCauseFunc
	kept   bool // a response's body needs the context
	body   releasingBody
}

// limitAttempt returns an attempt's context. A timeout of zero is none.
func limitAttempt(ctx context.Context, timeout time.Duration) (context.Context, *attemptLimit) {
	ctx, cancel := context.WithCancelCause(ctx)
	l := &attemptLimit{cancel: cancel}
	if timeout > 0 {
		l.timer = time.AfterFunc(timeout, func() { cancel(errAttemptTimeout) })
	}
	return ctx, l
}

// stop stops the timer and returns the attempt's error. That is errAttemptTimeout
// if the timer has fired, and resp is then closed. A nil limit returns err.
func (l *attemptLimit) stop(resp *http.Response, err error) error {
	switch {
	case l == nil:
		return err
	case l.timer == nil || l.timer.Stop():
		if err == nil && wrappable(resp) {
			l.body = releasingBody{resp.Body, l.cancel}
			resp.Body, l.kept = &l.body, true
		}
		return err
	case err == nil:
		_ = resp.Body.Close() // its context has ended
		return errAttemptTimeout
	case errors.Is(err, context.Canceled), errors.Is(err, errAttemptTimeout):
		return errAttemptTimeout
	default:
		return fmt.Errorf("%w: %w", errAttemptTimeout, err)
	}
}

// release ends the context, unless a response's body needs it.
func (l *attemptLimit) release() {
	if l.kept {
		return
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.cancel(nil)
}

// A releasingBody ends its attempt's context when it is closed or runs out.
type releasingBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b *releasingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.cancel(nil)
	}
	return n, err
}

func (b *releasingBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// showTimeout gives a Timeout method to an error that holds a timeout, because
// a *url.Error asks only its direct cause.
func showTimeout(err error) error {
	cause, ok := errors.AsType[net.Error](err)
	if !ok || !cause.Timeout() || os.IsTimeout(err) || errors.Is(err, context.Canceled) {
		return err
	}
	return &timeoutError{err}
}

type timeoutError struct{ error }

func (e *timeoutError) Unwrap() error   { return e.error }
func (*timeoutError) ErrorType() string { return "timeout" }
func (*timeoutError) Timeout() bool     { return true }
func (*timeoutError) Temporary() bool   { return true }
