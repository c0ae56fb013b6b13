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

// A headerLimit is an attempt timeout that ends at the response's headers. A
// context's deadline cannot be lifted, and would cut the body.
type headerLimit struct {
	timer  *time.Timer
	cancel context.CancelCauseFunc
	kept   bool // a response's body needs the context
}

func limitHeaders(ctx context.Context, timeout time.Duration) (context.Context, *headerLimit) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &headerLimit{cancel: cancel, timer: time.AfterFunc(timeout, func() { cancel(errAttemptTimeout) })}
}

// lift ends the limit, and returns the attempt's error in its light. With an
// error, resp is closed. A nil limit changes nothing.
func (l *headerLimit) lift(resp *http.Response, err error) error {
	if l == nil {
		return err
	}
	switch inTime := l.timer.Stop(); {
	case inTime:
		// An upgraded connection outlives its context, and must stay an io.Writer.
		if err == nil && resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols {
			resp.Body, l.kept = &releasingBody{resp.Body, l.cancel}, true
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

// abandon frees all that no response needs, after a panic too.
func (l *headerLimit) abandon() {
	if !l.kept {
		l.timer.Stop()
		l.cancel(nil)
	}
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

func (e *timeoutError) Unwrap() error { return e.error }
func (*timeoutError) Timeout() bool   { return true }
func (*timeoutError) Temporary() bool { return true }
