package retry

import (
	"context"
	"errors"
	"time"

	"github.com/retry/retry/internal/delay"
)

// defaultHedges is Hedge's count where MaxRetries names none.
const defaultHedges = 2

// Hedge calls fn, starts another attempt whenever after passes with no success,
// and returns the first success. Attempts overlap, so fn must be safe for
// concurrent use, and its effect safe to repeat.
//
// A failure is judged as in [Retry]: a permanent or rejected one ends the call
// at once, and a hint holds back further attempts. With no attempt running, the
// next one follows the schedule. Extra attempts count against the [Budget] and
// [MaxRetries], and are at most 2 unless that names a number. Hedge gives up
// when no attempt is running and none may start.
//
// On return, every attempt's context is cancelled, the winner's too, so fn must
// finish reading before it returns. A panic in an attempt is raised in the
// caller while that still waits, and later in the attempt's own goroutine.
func Hedge[T any](ctx context.Context, after time.Duration, fn func(context.Context) (T, error), opts ...Option) (value T, err error) {
	if fn == nil || ctx == nil {
		return value, invalidCall(ctx)
	}
	if after < 0 {
		return value, invalidf("Hedge(ctx, %v, fn): the delay must not be negative", after)
	}
	s, err := resolve(opts)
	if err != nil {
		return value, err
	}
	if !s.named.has(keyRetries) || s.forever {
		s.retries = defaultHedges
	}
	c := call{hedged: true, hinted: clock()}
	c.begin(&s, opts)
	value, stop := race(ctx, &c, &s, opts, after, fn)
	err = c.result(stop)
	c.end(ctx, &s, opts, err)
	return value, err
}

// race runs Hedge's attempts. It returns the latest value, and the reason to
// stop unless that was a success.
func race[T any](ctx context.Context, c *call, s *settings, opts []Option, after time.Duration, fn func(context.Context) (T, error)) (value T, stop error) {
	attemptCtx, cancel := context.WithCancel(ctx)
	outcomes, gone := make(chan outcome[T]), make(chan struct{})
	defer func() {
		close(gone)
		cancel()
		c.stopAlarm()
	}()

	running := 0
	c.granted = true // the first attempt needs no decision
	// At due, the granted attempt starts, or one is asked for if none is granted.
	due, armed := clock(), true
	for running > 0 || c.granted {
		var alarm <-chan time.Time
		var done <-chan struct{}
		if armed {
			wait := due - clock()
			if wait <= 0 && c.granted {
				if stop = c.next(ctx, 0); stop != nil {
					c.granted, armed = false, false
					continue
				}
				running++
				go runAttempt(attemptCtx, s.attemptTimeout, fn, outcomes, gone)
				due = clockIn(after)
				continue
			}
			alarm, done = c.alarm(wait), ctx.Done()
		}

		select {
		case <-done:
			stop, c.granted, armed = ended(ctx), false, false

		case <-alarm:
			if c.granted {
				continue
			}
			switch v := c.decide(ctx, s, opts, errSlow); {
			case v.stop == nil:
				due = clockIn(v.wait)
			case errors.Is(v.stop, ErrBudget): // it may have room later
				due = clockIn(max(after, time.Millisecond))
			default:
				c.granted, armed = false, false
			}

		case o := <-outcomes:
			running--
			if value = o.take(); o.err == nil {
				return value, nil
			}
			pending := c.granted
			c.hedgeIn = delay.Longest
			if running > 0 && armed {
				c.hedgeIn = max(0, due-clock())
			}
			v := c.decide(ctx, s, opts, o.err)
			switch stop = v.stop; {
			case errors.Is(stop, errFinal):
				return value, stop
			case stop != nil: // a hedge may yet fit where this wait did not, but a count is a count
				c.granted, armed = false, armed && !errors.Is(stop, ErrMaxRetries)
			case pending:
				due = max(due, clockIn(v.wait))
			default:
				due, armed = clockIn(v.wait), true
			}
		}
	}
	return value, stop
}
