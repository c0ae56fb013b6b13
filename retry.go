package retry

import (
	"context"
	"time"
)

// Do calls fn until it succeeds or the options say to stop.
//
// A permanent error, or one that [If] rejects, comes back as fn returned it, and
// one under [Stop] without that mark. Every other stop is a *[Error].
//
// So that nested calls do not multiply, a call that names no limit, schedule or
// [AttemptTimeout] also returns as it is an error that an inner call has retried
// up to its own limit, unless that is marked [Transient].
func Do(ctx context.Context, fn func(context.Context) error, opts ...Option) error {
	return do(ctx, fn, opts, false)
}

// do makes the first attempt before it resolves the options, where they allow.
// That attempt is all the work of most calls. polling is true for Until.
func do(ctx context.Context, fn func(context.Context) error, opts []Option, polling bool) (failure error) {
	if fn == nil || ctx == nil {
		return invalidCall(ctx)
	}
	if named := namedBy(opts); !named.has(keyEager) && ctx.Err() == nil {
		if failure = fn(ctx); failure == nil {
			if named.has(keyPacer | keyAdapter) {
				reportSuccess(opts)
			}
			return nil
		}
	}
	if s := alreadyResolved(opts); s != nil {
		return run(ctx, fn, s, opts, polling, failure)
	}
	return resolveAndRun(ctx, fn, opts, polling, failure)
}

// resolveAndRun keeps the settings off the stack of calls that don't need them.
func resolveAndRun(ctx context.Context, fn func(context.Context) error, opts []Option, polling bool, failure error) error {
	s, err := resolve(opts)
	if err != nil {
		return err
	}
	return run(ctx, fn, &s, opts, polling, failure)
}

// run makes a call. failure is the error of its first attempt, or nil if that
// has yet to be made.
func run(ctx context.Context, fn func(context.Context) error, s *settings, opts []Option, polling bool, failure error) error {
	c := call{retryExhausted: polling}
	if c.begin(s); c.lacksPacer(s) {
		return errNoPacer
	}
	if failure != nil {
		c.countAttempt()
	}
	var wait time.Duration
	var stop error
	for {
		if failure != nil {
			if wait, stop = c.decide(ctx, s, opts, failure); stop != nil {
				break
			}
		}
		if stop = c.next(ctx, s, wait); stop != nil {
			break
		}
		if failure = withTimeout(ctx, s.attemptTimeout, fn); failure == nil {
			break
		}
	}
	return c.finish(ctx, s, opts, stop)
}
