package retry_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

var errUnreachable = errors.New("unreachable")

// A dependency fails every attempt at once until it is up.
type dependency struct {
	up       atomic.Bool
	attempts atomic.Int64
}

func (d *dependency) attempt(context.Context) error {
	if d.attempts.Add(1); d.up.Load() {
		return nil
	}
	return errUnreachable
}

// outage returns a dependency that the pacer has found to be down, and at which it
// holds 100 calls until the test ends.
func outage(t *testing.T, pacer retry.Option) *dependency {
	d := new(dependency)
	for range 100 {
		go func() { _ = retry.Do(t.Context(), d.attempt, pacer, retry.Forever()) }()
	}
	time.Sleep(20 * time.Second)
	require.Less(t, d.attempts.Load(), int64(250))
	return d
}

// together runs n calls at once, and waits for them.
func together(n int, call func()) {
	var calls sync.WaitGroup
	for range n {
		calls.Go(call)
	}
	calls.Wait()
}

func TestAHeldCallLastsAsLongAsItWouldHave(t *testing.T) {
	for name, c := range map[string]struct {
		opts     []retry.Option
		deadline time.Duration
		took     time.Duration
		reason   error
	}{
		"the default count":      {took: 3100 * time.Millisecond, reason: retry.ErrMaxRetries},
		"a long count":           {opts: []retry.Option{retry.MaxRetries(1000), retry.Fixed(time.Second)}, took: 1000 * time.Second, reason: retry.ErrMaxRetries},
		"a count for one kind":   {opts: []retry.Option{retry.Forever(), retry.MaxRetriesIf(4, retry.Is(errUnreachable))}, took: 1500 * time.Millisecond, reason: retry.ErrMaxRetries},
		"a Backoff function":     {opts: []retry.Option{retry.Backoff(func(n int) time.Duration { return time.Duration(n) * time.Second })}, took: 15 * time.Second, reason: retry.ErrMaxRetries},
		"MaxElapsed":             {opts: []retry.Option{retry.MaxElapsed(time.Minute)}, took: time.Minute, reason: retry.ErrMaxElapsed},
		"a deadline":             {opts: []retry.Option{retry.Forever()}, deadline: time.Minute, took: 57 * time.Second, reason: context.DeadlineExceeded},
		"a count and a deadline": {deadline: 2 * time.Second, took: 1950 * time.Millisecond, reason: context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pacer := retry.NewPacer()
				d := outage(t, pacer)
				ctx, start := t.Context(), time.Now()
				if c.deadline > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, c.deadline)
					defer cancel()
				}
				var done retry.Event
				err := retry.Do(ctx, d.attempt, append(c.opts, pacer, retry.NoJitter(), retry.OnDone(func(_ context.Context, e retry.Event) { done = e }))...)

				assert.InDelta(t, c.took, time.Since(start), float64(20*time.Millisecond))
				assert.ErrorIs(t, err, c.reason)
				assert.ErrorIs(t, err, errUnreachable)
				assert.ErrorContains(t, err, ", held for ")
				assert.Greater(t, done.Held, c.took/2)
			})
		})
	}
}

func TestTenCallsToADeadDependencySeeExactlyTheirPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer, d := retry.NewPacer(), new(dependency)
		together(10, func() { assert.ErrorIs(t, retry.Do(t.Context(), d.attempt, pacer), retry.ErrMaxRetries) })
		assert.EqualValues(t, 60, d.attempts.Load())
	})
}

func TestAPacedSuccessAllocatesNothing(t *testing.T) {
	var pacers retry.Pacers
	ctx, key := t.Context(), retry.PacerKey{Scheme: "https", Host: "example.com"}
	policy := retry.MustPolicy(retry.NewPacer(), retry.PaceAll())
	succeed := func(context.Context) error { return nil }
	calls := func() {
		_ = retry.Do(ctx, succeed, policy)
		_ = retry.Do(ctx, succeed, pacers.For(key), retry.MaxRetries(2))
		loop := retry.NewLoop(ctx)
		loop.Pace(&pacers, key)
		loop.Next()
		loop.ReportHealthy()
		_, _ = loop.Decide(nil)
	}
	assert.Zero(t, testing.AllocsPerRun(100, calls))

	other := retry.NewLoop(ctx, retry.Fixed(0))
	other.Pace(&pacers, retry.PacerKey{Host: "other"})
	other.Next()
	other.Report(errUnreachable)
	other.Next()
	assert.Zero(t, testing.AllocsPerRun(100, calls), "while another host is being retried")
}
