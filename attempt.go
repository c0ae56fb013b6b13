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

	// signal gives Done its channel. With a timeout it is a child of Context: a
	// derived context that found Context's own channel would take its error from
	// there, and see the timeout as a cancellation.
	signal context.Context
}

func newAttemptContext(ctx context.Context, timeout time.Duration) *attemptContext {
	a := &attemptContext{timeout: timeout}
	a.Context, a.cancel = context.WithCancelCause(ctx)
	if a.signal = a.Context; timeout > 0 {
		var cancelSignal context.CancelFunc
		a.signal, cancelSignal = context.WithCancel(a.Context)
		a.timer = time.AfterFunc(timeout, func() { a.cancel(errAttemptTimeout); cancelSignal() })
	}
	return a
}

func (a *attemptContext) Done() <-chan struct{} {
	a.watched.Store(true)
	return a.signal.Done()
}

func (a *attemptContext) Err() error {
	a.watched.Store(true)
	err := a.signal.Err()
	if err != nil && context.Cause(a.signal) == errAttemptTimeout { //nolint:errorlint // never wrapped
		return context.DeadlineExceeded
	}
	return err
}

// AfterFunc spares a derived context the goroutine that would wait for Done.
func (a *attemptContext) AfterFunc(f func()) (stop func() bool) {
	return context.AfterFunc(a.signal, f)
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
