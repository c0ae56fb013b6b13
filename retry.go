package retry

import (
	"context"
	"time"
)

// Do calls fn until it succeeds or the options say to stop.
//
// A permanent error, or one that [If] rejects, comes back exactly as fn
// returned it. Every other stop is a *[Error].
func Do(ctx context.Context, fn func(context.Context) error, opts ...Option) error {
	var err error
	if !eager(opts) && ready(ctx, fn) {
		if err = fn(ctx); err == nil {
			return nil
		}
	}
	return run(ctx, fn, opts, err)
}

// ready reports whether a first attempt can start. If not, run says why.
func ready(ctx context.Context, fn func(context.Context) error) bool {
	return fn != nil && ctx != nil && ctx.Err() == nil
}

// run drives a call. failure is the error of its first attempt, or nil if that
// has yet to be made.
func run(ctx context.Context, fn func(context.Context) error, opts []Option, failure error) error {
	if fn == nil {
		return invalidNil("function")
	}
	if ctx == nil {
		return invalidNil("context")
	}
	var s *settings
	if p := readyPlan(opts); p != nil {
		s = &p.settings
	} else if resolved, err := resolve(opts); err == nil {
		s = &resolved
	} else {
		return err
	}

	var c call
	c.begin(s, opts)
	var v verdict
	if failure != nil {
		c.count()
		v = c.decide(ctx, s, opts, failure)
	}
	for v.stop == nil {
		if v.stop = c.next(ctx, v.wait); v.stop != nil {
			break
		}
		if failure = within(ctx, s.attemptTimeout, fn); failure == nil {
			break
		}
		v = c.decide(ctx, s, opts, failure)
	}
	err := c.result(v.stop)
	c.end(ctx, s, opts, err)
	return err
}

// within runs one attempt under an AttemptTimeout, which may be zero.
func within(ctx context.Context, timeout time.Duration, fn func(context.Context) error) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	return fn(ctx)
}
