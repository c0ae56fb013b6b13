package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	eapache "github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/internal/caller"
	"github.com/retry/retry/bench/internal/report"
)

var (
	errDown = errors.New("server down")
	callers = []string{"retry", "cenkalti", "avast", "sethvargo", "eapache", "failsafe"}
)

func down(context.Context) error { return errDown }

// virtually runs an observation in virtual time.
func virtually[S any](observe func(*testing.T, S) finding) func(*testing.T, S) finding {
	return func(t *testing.T, subject S) (f finding) {
		synctest.Test(t, func(t *testing.T) { f = observe(t, subject) })
		return f
	}
}

// plainly gives every library the same policy. Those named have the fault.
func plainly(f caller.Fixed, faults ...string) (trials []trial[caller.Func]) {
	calls := []caller.Func{f.Retry(), f.Cenkalti(), f.Avast(), f.Sethvargo(), caller.Eapache(f.Retrier()), caller.Failsafe(f.Builder())}
	for i, lib := range callers {
		trials = append(trials, trial[caller.Func]{lib, "", calls[i], slices.Contains(faults, lib)})
	}
	return trials
}

func TestCore(t *testing.T) {
	table := newTable(t, "faults-core", callers...)
	for _, add := range []func(*testing.T, *report.Table){
		hopelessWait, endedContext, lostFailure, jitterAtTheCap, sharedSchedule, nestedLayers, deadServer,
	} {
		add(t, table)
	}
}

func hopelessWait(t *testing.T, table *report.Table) {
	f := caller.Fixed{Retries: 3, Wait: 10 * time.Second}
	row(t, table, "The wait is 10 s, and the deadline 1 s away. The call returns after",
		virtually(func(t *testing.T, call caller.Func) finding {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			start := time.Now()
			require.Error(t, call(ctx, down))
			return found(time.Since(start) > 0, "%g s", time.Since(start).Seconds())
		}),
		append(plainly(f, "cenkalti", "avast", "sethvargo", "eapache", "failsafe"),
			sound("cenkalti", "`WithMaxElapsedTime`", f.Cenkalti(cenkalti.WithMaxElapsedTime(time.Second))),
		)...)
}

func endedContext(t *testing.T, table *report.Table) {
	row(t, table, "The context has already ended. Attempts",
		virtually(func(t *testing.T, call caller.Func) finding {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			attempts := 0
			require.ErrorIs(t, call(ctx, func(context.Context) error { attempts++; return errDown }), context.Canceled)
			return found(attempts > 0, "%d", attempts)
		}),
		plainly(caller.Fixed{Retries: 3, Wait: time.Second}, "cenkalti", "eapache", "failsafe")...)
}

func lostFailure(t *testing.T, table *report.Table) {
	f := caller.Fixed{Retries: 3, Wait: time.Minute}
	row(t, table, "The context is canceled in a wait. The last failure is",
		virtually(func(t *testing.T, call caller.Func) finding {
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(time.Second, cancel).Stop()
			if errors.Is(call(ctx, down), errDown) {
				return found(false, "kept")
			}
			return found(true, "lost")
		}),
		append(plainly(f, "sethvargo", "eapache", "failsafe"),
			sound("eapache", "`WithSurfaceWorkErrors`", caller.Eapache(f.Retrier().WithSurfaceWorkErrors())),
		)...)
}

// waitsOf returns the waits of a call whose every attempt runs during, and fails.
func waitsOf(t *testing.T, call caller.Func, during func(attempt int)) (waits []time.Duration) {
	var failed time.Time
	require.ErrorIs(t, call(t.Context(), func(context.Context) error {
		if !failed.IsZero() {
			waits = append(waits, time.Since(failed))
		}
		during(len(waits) + 1)
		failed = time.Now()
		return errDown
	}), errDown)
	return waits
}

func jitterAtTheCap(t *testing.T, table *report.Table) {
	const retries, base, limit = 10, 100 * time.Millisecond, time.Second
	capped := func(b sethvargo.Backoff) sethvargo.Backoff { return sethvargo.WithCappedDuration(limit, b) }
	percent := func(b sethvargo.Backoff) sethvargo.Backoff { return sethvargo.WithJitterPercent(50, b) }
	layered := func(inner, outer func(sethvargo.Backoff) sethvargo.Backoff) caller.Func {
		return caller.Sethvargo(func() sethvargo.Backoff {
			return sethvargo.WithMaxRetries(retries, outer(inner(sethvargo.NewExponential(base))))
		})
	}
	avastWith := func(opts ...avast.Option) caller.Func {
		return caller.Avast(append(opts, avast.Attempts(retries+1), avast.Delay(base), avast.MaxDelay(limit))...)
	}
	// These three jitter to both sides, so half the cap with all the jitter is full jitter.
	const halved = "half the cap"
	cenkaltiWith := func(limit time.Duration, jitter float64) caller.Func {
		return caller.Cenkalti(cenkalti.WithMaxTries(retries+1), cenkalti.WithBackOff(exponential(base, limit, jitter)))
	}
	eapacheWith := func(limit time.Duration, jitter float64) caller.Func {
		retrier := eapache.New(eapache.LimitedExponentialBackoff(retries, base, limit), nil)
		retrier.SetJitter(jitter)
		return caller.Eapache(retrier)
	}
	failsafeWith := func(limit time.Duration, jitter float64) caller.Func {
		return caller.Failsafe(retrypolicy.NewBuilder[any]().WithMaxRetries(retries).WithBackoff(base, limit).WithJitterFactor(jitter))
	}
	row(t, table, "Jitter, with a cap of 1 s. The tenth waits of 100 calls are",
		virtually(func(t *testing.T, call caller.Func) finding {
			var tenth []time.Duration
			for range 100 {
				tenth = append(tenth, waitsOf(t, call, func(int) {})[retries-1])
			}
			switch {
			case slices.Max(tenth) > limit:
				return found(true, "some over the cap")
			case slices.Min(tenth) == limit:
				return found(true, "all equal")
			}
			require.Greater(t, slices.Max(tenth)-slices.Min(tenth), limit/2)
			return found(false, "spread below it")
		}),
		sound("retry", "", caller.Retry(retry.MaxRetries(retries), retry.Exponential(base, limit))),
		faulty("cenkalti", "", cenkaltiWith(limit, 0.5)),
		sound("cenkalti", halved, cenkaltiWith(limit/2, 1)),
		faulty("avast", "", avastWith()),
		sound("avast", "`FullJitterBackoffDelay`", avastWith(avast.DelayType(avast.FullJitterBackoffDelay))),
		faulty("sethvargo", "cap, then jitter", layered(capped, percent)),
		faulty("sethvargo", "jitter, then cap", layered(percent, capped)),
		sound("sethvargo", "`WithFullJitter`", layered(capped, sethvargo.WithFullJitter)),
		faulty("eapache", "", eapacheWith(limit, 0.5)),
		sound("eapache", halved, eapacheWith(limit/2, 1)),
		faulty("failsafe", "", failsafeWith(limit, 0.5)),
		sound("failsafe", halved, failsafeWith(limit/2, 1)),
	)
}

func exponential(base, limit time.Duration, jitter float64) *cenkalti.ExponentialBackOff {
	return &cenkalti.ExponentialBackOff{InitialInterval: base, MaxInterval: limit, Multiplier: 2, RandomizationFactor: jitter}
}

func sharedSchedule(t *testing.T, table *report.Table) {
	const retries, base, limit = 3, time.Second, time.Hour
	cenkaltiCall := func() caller.Func {
		return caller.Cenkalti(cenkalti.WithMaxTries(retries+1), cenkalti.WithBackOff(exponential(base, limit, 0)))
	}
	backoff := func() sethvargo.Backoff { return sethvargo.WithMaxRetries(retries, sethvargo.NewExponential(base)) }
	row(t, table, "Two overlapping calls share a schedule of 1, 2 and 4 s. The first one's waits are",
		virtually(func(t *testing.T, call caller.Func) finding {
			waits := waitsOf(t, call, func(attempt int) {
				if attempt == 2 {
					waitsOf(t, call, func(int) {})
				}
			})
			if slices.Equal(waits, []time.Duration{base, 2 * base, 4 * base}) {
				return found(false, "unchanged")
			}
			return found(true, "%s", strings.Trim(fmt.Sprint(waits), "[]"))
		}),
		sound("retry", "", caller.Retry(retry.MaxRetries(retries), retry.Exponential(base, limit), retry.NoJitter())),
		faulty("cenkalti", "", cenkaltiCall()),
		sound("cenkalti", "one for each call", caller.Func(func(ctx context.Context, fn func(context.Context) error) error {
			return cenkaltiCall()(ctx, fn)
		})),
		sound("avast", "", caller.Avast(avast.Attempts(retries+1), avast.Delay(base), avast.DelayType(avast.BackOffDelay))),
		faulty("sethvargo", "", caller.Sethvargo(sync.OnceValue(backoff))),
		sound("sethvargo", "one for each call", caller.Sethvargo(backoff)),
		sound("eapache", "", caller.Eapache(eapache.New(eapache.ExponentialBackoff(retries, base), nil))),
		sound("failsafe", "", caller.Failsafe(retrypolicy.NewBuilder[any]().WithMaxRetries(retries).WithBackoff(base, limit))),
	)
}

// stopping lets the function of each call pass its error through mark.
func stopping(call caller.Func, mark func(error) error) caller.Func {
	return func(ctx context.Context, fn func(context.Context) error) error {
		return call(ctx, func(ctx context.Context) error { return mark(fn(ctx)) })
	}
}

// markingOnce marks only a failure that comes straight from the server, and not
// one that a layer beneath has wrapped.
func markingOnce(f caller.Fixed) caller.Func {
	return func(ctx context.Context, fn func(context.Context) error) error {
		backoff := sethvargo.WithMaxRetries(uint64(f.Retries), sethvargo.NewConstant(f.Wait))
		return fmt.Errorf("layer: %w", sethvargo.Do(ctx, backoff, func(ctx context.Context) error {
			err := fn(ctx)
			if errors.Unwrap(err) == nil {
				return sethvargo.RetryableError(err)
			}
			return err
		}))
	}
}

func nestedLayers(t *testing.T, table *report.Table) {
	f := caller.Fixed{Retries: 2, Wait: time.Second}
	row(t, table, "Three nested layers make three attempts each. Attempts at a dead server",
		virtually(func(t *testing.T, layer caller.Func) finding {
			attempts := 0
			require.ErrorIs(t, caller.Nest(layer, layer, layer)(t.Context(), func(context.Context) error { attempts++; return errDown }), errDown)
			return found(attempts > 3, "%d", attempts)
		}),
		append(plainly(f, callers...),
			sound("retry", "`If(Not(GaveUp))`", f.Retry(retry.If(retry.Not(retry.GaveUp)))),
			sound("cenkalti", "`Permanent` on a `RetryError`", stopping(f.Cenkalti(), func(err error) error {
				if cenkalti.AsRetryError(err) != nil {
					return cenkalti.Permanent(err)
				}
				return err
			})),
			sound("avast", "`RetryIf` not an `Error`", f.Avast(avast.RetryIf(retry.Not(retry.IsType[avast.Error])))),
			sound("sethvargo", "marking only the server's error", markingOnce(f)),
			sound("failsafe", "`AbortOnErrors(ErrExceeded)`", caller.Failsafe(f.Builder().AbortOnErrors(retrypolicy.ErrExceeded))),
		)...)
}

func deadServer(t *testing.T, table *report.Table) {
	const calls = 1000
	f := caller.Fixed{Retries: 4, Wait: time.Second}
	row(t, table, "1,000 calls in one second may make five attempts each. Attempts at a dead server",
		virtually(func(t *testing.T, call caller.Func) finding {
			var attempts atomic.Int64
			var running sync.WaitGroup
			for range calls {
				running.Go(func() {
					assert.Error(t, call(t.Context(), func(context.Context) error {
						attempts.Add(1)
						time.Sleep(time.Second) // until it times out
						return errDown
					}))
				})
				time.Sleep(time.Second / calls)
			}
			running.Wait()
			return found(attempts.Load() > 2*calls, "%s", report.Count(attempts.Load()))
		}),
		append(plainly(f, callers...),
			sound("retry", "`NewBudget(0.1, 10)`", f.Retry(retry.NewBudget(0.1, 10))),
			sound("avast", "a throttle", f.Avast(avast.WithThrottle(avast.NewFixedTokenBucketThrottle(avast.FixedTokenBucketThrottleConfig{})))),
			sound("failsafe", "a budget", caller.Failsafe(f.Builder().WithBudget(budget.New()))),
		)...)
}
