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
	if eager(opts) || fn == nil || ctx == nil || ctx.Err() != nil {
		return run(ctx, fn, opts, nil)
	}
	if err := fn(ctx); err != nil {
		return run(ctx, fn, opts, err)
	}
	return nil
}

// run makes a call. failure is the error of its first attempt, or nil if that
// has yet to be made.
//
// Where nothing stands in its way, each entry point makes the first attempt
// itself. That is all the work of most calls, and a shared helper is too large
// to inline.
func run(ctx context.Context, fn func(context.Context) error, opts []Option, failure error) error {
	if p := readyPlan(opts); p != nil {
		return drive(ctx, fn, &p.settings, opts, failure)
	}
	s, err := resolve(opts)
	if err != nil {
		return err
	}
	return drive(ctx, fn, &s, opts, failure)
}

// drive is run with the options resolved.
func drive(ctx context.Context, fn func(context.Context) error, s *settings, opts []Option, failure error) error {
	if fn == nil || ctx == nil {
		return invalidCall(ctx)
	}
	var c call
	c.begin(s, opts)
	if failure != nil {
		c.count()
	}
	var v verdict
	for {
		if failure != nil {
			if v = c.decide(ctx, s, opts, failure); v.stop != nil {
				break
			}
		}
		if v.stop = c.next(ctx, v.wait); v.stop != nil {
			break
		}
		if failure = within(ctx, s.attemptTimeout, fn); failure == nil {
			break
		}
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
