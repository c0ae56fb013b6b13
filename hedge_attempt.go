package retry

import (
	"context"
	"runtime"
	"time"
)

// An outcome is how one of Hedge's attempts ended.
type outcome[T any] struct {
	value    T
	err      error
	returned bool
	panicked any // if it did not return; nil means runtime.Goexit
}

// take returns the attempt's value, or ends the caller as the attempt ended.
func (o *outcome[T]) take() T {
	if o.panicked != nil {
		panic(o.panicked)
	}
	if !o.returned {
		runtime.Goexit()
	}
	return o.value
}

// runAttempt hands over fn's outcome, unless the caller is gone. The channel has
// no buffer, so that a panic cannot be left in it unseen.
func runAttempt[T any](ctx context.Context, timeout time.Duration, fn func(context.Context) (T, error), outcomes chan<- outcome[T], gone <-chan struct{}) {
	var o outcome[T]
	defer func() {
		o.panicked = recover()
		select {
		case outcomes <- o:
		case <-gone:
			if o.panicked != nil {
				panic(o.panicked)
			}
		}
	}()
	o.err = within(ctx, timeout, func(ctx context.Context) (err error) {
		o.value, err = fn(ctx)
		return err
	})
	o.returned = true
}
