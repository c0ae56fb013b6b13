package retry_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// A stumble is a function that succeeds after every so many failures.
type stumble struct{ failures, left int }

func (s *stumble) run(context.Context) error {
	if s.left == 0 {
		s.left = s.failures
		return nil
	}
	s.left--
	return errFlaky
}

func stumbling(failures int) *stumble { return &stumble{failures, failures} }

// A costed call is written as a user would write it, with nothing in between
// that makes its arguments escape. Its waits are all of one length.
type costed struct {
	name string
	call func(context.Context, *stumble) error
}

// withOptions returns each style with options written at the call.
func withOptions(wait time.Duration) []costed {
	return []costed{
		{"Do", func(ctx context.Context, fn *stumble) error {
			return retry.Do(ctx, fn.run, retry.MaxRetries(1e6), retry.Fixed(wait))
		}},
		{"Retry", func(ctx context.Context, fn *stumble) error {
			_, err := retry.Retry(ctx, func(ctx context.Context) (int, error) { return 1, fn.run(ctx) }, retry.MaxRetries(1e6), retry.Fixed(wait))
			return err
		}},
		{"Until", func(ctx context.Context, fn *stumble) error {
			_, err := retry.Until(ctx, func(ctx context.Context) (bool, error) { return fn.run(ctx) == nil, nil },
				func(done bool) bool { return done }, retry.MaxRetries(1e6), retry.Fixed(wait))
			return err
		}},
		{"Attempts", func(ctx context.Context, fn *stumble) error {
			loop := retry.NewLoop(ctx, retry.MaxRetries(1e6), retry.Fixed(wait))
			for _, ctx := range loop.Attempts() {
				loop.Report(fn.run(ctx))
			}
			return loop.Err()
		}},
	}
}

// withPolicy returns each style with a reused policy.
func withPolicy(opts ...retry.Option) []costed {
	policy := retry.MustPolicy(append(opts, retry.MaxRetries(1e6))...)
	wrapped := retry.Wrap(func(ctx context.Context, fn *stumble) (int, error) { return 1, fn.run(ctx) }, policy)
	return []costed{
		{"Do", func(ctx context.Context, fn *stumble) error { return retry.Do(ctx, fn.run, policy) }},
		{"Retry", func(ctx context.Context, fn *stumble) error {
			_, err := retry.Retry(ctx, func(ctx context.Context) (int, error) { return 1, fn.run(ctx) }, policy)
			return err
		}},
		{"Until", func(ctx context.Context, fn *stumble) error {
			_, err := retry.Until(ctx, func(ctx context.Context) (bool, error) { return fn.run(ctx) == nil, nil },
				func(done bool) bool { return done }, policy)
			return err
		}},
		{"Wrap", func(ctx context.Context, fn *stumble) error {
			_, err := wrapped(ctx, fn)
			return err
		}},
		{"Policy.Do", func(ctx context.Context, fn *stumble) error { return policy.Do(ctx, fn.run) }},
		{"Attempts", func(ctx context.Context, fn *stumble) error {
			loop := retry.NewLoop(ctx, policy)
			for _, ctx := range loop.Attempts() {
				loop.Report(fn.run(ctx))
			}
			return loop.Err()
		}},
		{"Decide", func(ctx context.Context, fn *stumble) error {
			for loop := retry.NewLoop(ctx, policy); ; {
				err := fn.run(ctx)
				if _, stop := loop.Decide(err); err == nil || stop != nil {
					return stop
				}
			}
		}},
		{"Next", func(ctx context.Context, fn *stumble) error {
			loop := retry.NewLoop(ctx, policy)
			for _, ok := loop.Next(); ok; _, ok = loop.Next() {
				_, _ = loop.Decide(fn.run(ctx))
			}
			return loop.Err()
		}},
	}
}

// withClosures returns the styles in which even options that capture are free.
func withClosures(wait time.Duration) []costed {
	budget, policy := retry.NewBudget(1e6, 0), retry.MustPolicy(retry.If(always))
	return []costed{
		{"Do", func(ctx context.Context, fn *stumble) error {
			seen := 0
			return retry.Do(ctx, fn.run, policy, budget, retry.Name("costed"), retry.MaxElapsed(day), retry.Seed(1),
				retry.FullJitter(), retry.Backoff(func(int) time.Duration { seen++; return wait }),
				retry.If(retry.Is(errOther, errFlaky)), retry.If(func(error) bool { seen++; return true }),
				retry.OnRetry(func(_ context.Context, e retry.Event) { seen += e.Attempt }),
				retry.OnDone(func(_ context.Context, e retry.Event) { seen += len(e.Name) }))
		}},
		{"Retry", func(ctx context.Context, fn *stumble) error {
			seen := 0
			_, err := retry.Retry(ctx, func(ctx context.Context) (int, error) { return seen, fn.run(ctx) },
				retry.Forever(), retry.Fixed(wait), retry.If(retry.Is(errFlaky)),
				retry.OnRetry(func(context.Context, retry.Event) { seen++ }))
			return err
		}},
		{"Until", func(ctx context.Context, fn *stumble) error {
			seen := 0
			_, err := retry.Until(ctx, func(ctx context.Context) (int, error) { return seen, fn.run(ctx) },
				func(n int) bool { return n == seen }, retry.Forever(), retry.Fixed(wait), retry.If(retry.Is(errFlaky)),
				retry.OnRetry(func(context.Context, retry.Event) { seen++ }))
			return err
		}},
		{"Not and Any", func(ctx context.Context, fn *stumble) error {
			return retry.Do(ctx, fn.run, retry.Forever(), retry.Fixed(wait), retry.If(retry.Not(retry.GaveUp)),
				retry.If(retry.Any(retry.IsTransient, retry.IsType[serverHint], retry.Is(errFlaky))))
		}},
	}
}

// forEveryCost runs test for each way to write a call.
func forEveryCost(t *testing.T, wait time.Duration, test func(*testing.T, costed)) {
	if testing.CoverMode() != "" {
		t.Skip("coverage counters change what the compiler inlines")
	}
	ignore := func(context.Context, retry.Event) {}
	for name, calls := range map[string][]costed{
		"options":  withOptions(wait),
		"closures": withClosures(wait),
		"policy":   withPolicy(retry.Fixed(wait)),
		"budget":   withPolicy(retry.Fixed(wait), retry.NewBudget(1e6, 0)),
		"hooks": withPolicy(retry.Fixed(wait), retry.Name("costed"), retry.MaxElapsed(day),
			retry.If(always), retry.If(always), retry.OnRetry(ignore), retry.OnDone(ignore)),
	} {
		for _, c := range calls {
			virtually(t, name+"/"+c.name, func(t *testing.T) { test(t, c) })
		}
	}
}

func (c costed) allocations(t *testing.T, failures int) float64 {
	ctx, fn := withDeadline(t, t.Context(), day), stumbling(failures)
	return testing.AllocsPerRun(20, func() { require.NoError(t, c.call(ctx, fn)) })
}

func TestASuccessWithoutAWaitAllocatesNothing(t *testing.T) {
	forEveryCost(t, 0, func(t *testing.T, c costed) {
		assert.Zero(t, c.allocations(t, 0), "at once")
		assert.Zero(t, c.allocations(t, 3), "after retries")
	})
}

func TestMaxRetriesIfAllocatesOnlyItsCountsAfterAFailure(t *testing.T) {
	c := costed{call: func(ctx context.Context, fn *stumble) error {
		return retry.Do(ctx, fn.run, retry.Fixed(0), retry.MaxRetriesIf(9, func(error) bool { return fn != nil }))
	}}
	assert.Zero(t, c.allocations(t, 0))
	assert.LessOrEqual(t, c.allocations(t, 3), 1.0)
}

func TestACallThatWaitsAllocatesOneTimerHoweverOften(t *testing.T) {
	forEveryCost(t, ms, func(t *testing.T, c costed) {
		assert.LessOrEqual(t, c.allocations(t, 1), 3.0)
		assert.LessOrEqual(t, c.allocations(t, 30), 3.0)
	})
}

func TestWaitsThatNoContextCanEndShareOneTimerToo(t *testing.T) {
	forEveryCost(t, ms, func(t *testing.T, c costed) {
		fn := stumbling(3)
		assert.LessOrEqual(t, testing.AllocsPerRun(20, func() { require.NoError(t, c.call(context.Background(), fn)) }), 3.0)
	})
}

// Hedge and AttemptTimeout allocate for each attempt, but must keep none of it.
func TestMemoryDoesNotGrowWithAttempts(t *testing.T) {
	const attempts = 5000
	inEveryStyle(t, func(t *testing.T, s style) {
		var live []int64
		n := 0
		require.NoError(t, s.call(t.Context(), func(context.Context) error {
			if n++; n == 100 || n == attempts {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				live = append(live, int64(stats.HeapAlloc))
			}
			if n == attempts {
				return nil
			}
			return retry.After(listError{"a new error each time"}, ms)
		}, retry.MaxRetries(attempts), retry.Fixed(ms), retry.AttemptTimeout(day)))
		assert.Less(t, live[1]-live[0], int64(attempts*12), "less than a word and a half for each attempt")
	})
}
