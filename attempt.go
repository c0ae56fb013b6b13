package retry

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// withTimeout runs one attempt under an AttemptTimeout, which may be zero.
func withTimeout(ctx context.Context, timeout time.Duration, fn func(context.Context) error) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	return fn(ctx)
}

var errAttemptTimeout = fmt.Errorf("attempt timed out: %w", context.DeadlineExceeded)

// An attemptContext is the context of an attempt whose work goes on after its
// first result, in Seq and HedgeOpen. Unlike a deadline, its timeout can be
// stopped and started again.
type attemptContext struct {
	context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer // nil with no timeout
	timeout time.Duration
	watched atomic.Bool // Done or Err has been called
}

func newAttemptContext(ctx context.Context, timeout time.Duration) *attemptContext {
	a := &attemptContext{timeout: timeout}
	a.Context, a.cancel = context.WithCancelCause(ctx)
	if timeout > 0 {
		a.timer = time.AfterFunc(timeout, func() { a.cancel(errAttemptTimeout) })
	}
	return a
}

func (a *attemptContext) Done() <-chan struct{} {
	a.watched.Store(true)
	return a.Context.Done()
}

func (a *attemptContext) Err() error {
	a.watched.Store(true)
	err := a.Context.Err()
	if err != nil && a.timedOut() {
		return context.DeadlineExceeded
	}
	return err
}

func (a *attemptContext) timedOut() bool {
	return context.Cause(a.Context) == errAttemptTimeout //nolint:errorlint // never wrapped
}

// explain makes the attempt's error say so if the timeout cut it short. To a
// context derived from this one, that looks like a cancellation.
func (a *attemptContext) explain(err error) error {
	if a.timedOut() && Is(context.Canceled)(err) {
		return fmt.Errorf("%w: %w", errAttemptTimeout, err)
	}
	return err
}

func (a *attemptContext) stopTimeout() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

func (a *attemptContext) restartTimeout() {
	if a.timer != nil {
		a.timer.Reset(a.timeout)
	}
}

// end cancels the context.
func (a *attemptContext) end() {
	a.stopTimeout()
	a.cancel(nil)
}
