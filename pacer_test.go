package retry_test

import (
	"context"
	"errors"
	"fmt"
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

	for _, retried := range []retry.PacerKey{{Host: "other"}, key} {
		other := retry.NewLoop(ctx, retry.Fixed(0))
		other.Pace(&pacers, retried)
		other.Next()
		other.Report(errUnreachable)
		other.Next()
		assert.Zero(t, testing.AllocsPerRun(100, calls), "while %s is being retried", retried.Host)
	}
}

// heldFor returns how long a call is held whose first attempt fails with err, and
// whose second ends it. It allows the call two minutes.
func heldFor(t *testing.T, err error, opts ...retry.Option) (held time.Duration) {
	onDone := retry.OnDone(func(_ context.Context, e retry.Event) { held = e.Held })
	_ = retry.Do(withDeadline(t, t.Context(), 2*time.Minute), play(err, retry.Permanent(errUnreachable)).run, append(opts, onDone)...)
	return held
}

func TestWhichRetriesAPacerHolds(t *testing.T) {
	for name, c := range map[string]struct {
		err  error
		opts []retry.Option
		held bool
	}{
		"after a failure":             {err: errUnreachable, held: true},
		"after a hint of zero":        {err: retry.After(errUnreachable, 0), held: true},
		"after a hint":                {err: retry.After(retry.WithHealth(errUnreachable, retry.Failing), time.Second)},
		"after ErrNotDone":            {err: fmt.Errorf("job: %w", retry.ErrNotDone)},
		"after a cancellation":        {err: context.Canceled},
		"after an answer":             {err: retry.WithHealth(errUnreachable, retry.Healthy)},
		"after a rate limit":          {err: retry.WithHealth(errUnreachable, retry.Limited)},
		"with a short count":          {err: errUnreachable, opts: []retry.Option{retry.MaxRetries(3)}},
		"with a short MaxElapsed":     {err: errUnreachable, opts: []retry.Option{retry.MaxElapsed(900 * time.Millisecond)}},
		"with NoPacing":               {err: errUnreachable, opts: []retry.Option{retry.NoPacing()}},
		"with a pacer of its own":     {err: errUnreachable, opts: []retry.Option{retry.NewPacer()}},
		"with a nil pacer":            {err: errUnreachable, opts: []retry.Option{(*retry.Pacer)(nil)}, held: true},
		"with pace=retries over none": {err: errUnreachable, opts: []retry.Option{retry.NoPacing(), parsed(t, "Pace = Retries")}, held: true},
		"with pace=none over PaceAll": {err: errUnreachable, opts: []retry.Option{retry.PaceAll(), parsed(t, "pace=none")}},
	} {
		virtually(t, name, func(t *testing.T) {
			var pacers retry.Pacers
			outage(t, pacers.For(retry.PacerKey{Scheme: "https", Host: "Example.com:443"}))
			held := heldFor(t, c.err, append(c.opts, pacers.For(retry.PacerKey{Scheme: "https", Host: "example.com"}))...)
			assert.Equal(t, c.held, held > 0, "held for %v", held)
		})
	}
}

func TestThePaceKeyIsWrittenAndChecked(t *testing.T) {
	assert.Equal(t, "pace=all", retry.MustPolicy(retry.NewPacer(), retry.PaceAll()).String())
	assert.Equal(t, "pace=none", retry.MustPolicy(retry.NoPacing()).String())
	_, err := retry.ParsePolicy("pace=fast")
	assert.ErrorContains(t, err, "want retries, all or none")
}

func TestPaceAllNeedsAPacerAndAPacerItsConstructor(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		assert.ErrorIs(t, s.call(t.Context(), succeed, retry.PaceAll()), retry.ErrInvalid)
		assert.ErrorIs(t, s.call(t.Context(), succeed, new(retry.Pacer)), retry.ErrInvalid)
		assert.NoError(t, s.call(t.Context(), succeed, retry.PaceAll(), retry.NewPacer()))
	})
}

func TestAnySuccessEndsAnOutage(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		pacer := retry.NewPacer()
		d := outage(t, pacer)
		before := d.attempts.Load()
		d.up.Store(true)
		require.NoError(t, s.call(t.Context(), succeed, pacer))
		time.Sleep(450 * time.Millisecond)
		assert.InDelta(t, 4, d.attempts.Load()-before, 2, "the backlog leaves, but gradually")
		time.Sleep(10 * time.Second)
		assert.EqualValues(t, 100, d.attempts.Load()-before)
	})
}

func TestNobodySeesAnOutermostWithHealth(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var seen []error
		err := s.call(t.Context(), play(retry.WithHealth(errFlaky, retry.Healthy), retry.WithHealth(retry.Stop(errUnreachable), retry.Failing)).run,
			retry.If(func(err error) bool { seen = append(seen, err); return true }))
		assert.Same(t, errUnreachable, err)
		assert.Equal(t, []error{errFlaky}, seen)
	})
	assert.NoError(t, retry.WithHealth(nil, retry.Failing))
}

func TestCallsThatDoTheirOwnWaitingAreNeverHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := retry.NewPacer()
		outage(t, pacer)

		decided := retry.NewLoop(t.Context(), pacer, retry.NewBudget(0, 0))
		_, stop := decided.Decide(errUnreachable)
		assert.ErrorIs(t, stop, retry.ErrBudget, "nothing would charge the budget later")

		start, resumed := time.Now(), retry.Resume(t.Context(), retry.State{Attempts: 1}, pacer, retry.Fixed(time.Second))
		for range resumed.Attempts() {
			resumed.Report(errUnreachable)
		}
		assert.Equal(t, 4*time.Second, time.Since(start))
		assert.ErrorContains(t, resumed.Err(), "after 6 attempts: ")
	})
}

func TestMustRetryKeepsARetryFromBeingDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := retry.NewPacer()
		busyOutage(t, pacer)
		for _, must := range []bool{false, true} {
			loop := retry.NewLoop(t.Context(), pacer, retry.NoJitter())
			loop.Next()
			_, _ = loop.Decide(errUnreachable)
			require.True(t, loop.MayDrop())
			if must {
				loop.MustRetry()
			}
			_, ok := loop.Next()
			if assert.Equal(t, must, ok); ok {
				_, _ = loop.Decide(errUnreachable)
			}
			assert.ErrorIs(t, loop.Err(), retry.ErrMaxRetries)
		}
	})
}

// busyOutage is an outage in which first attempts keep failing, so that no held
// call has to make a probe.
func busyOutage(t *testing.T, pacer retry.Option) *dependency {
	d := outage(t, pacer)
	go func() {
		for tick := time.Tick(5 * time.Millisecond); ; {
			select {
			case <-tick:
				_ = retry.Do(t.Context(), d.attempt, pacer, retry.MaxRetries(0))
			case <-t.Context().Done():
				return
			}
		}
	}()
	return d
}

func TestADroppedCallIsNotRetriedByAnOuterDefaultCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := retry.NewPacer()
		busyOutage(t, pacer)
		var mine dependency
		err := retry.Do(t.Context(), func(ctx context.Context) error { return retry.Do(ctx, mine.attempt, pacer, retry.NoJitter()) })
		assert.EqualError(t, err, "retry: max retries reached after 1 attempt, held for 3s: unreachable")
		assert.EqualValues(t, 1, mine.attempts.Load())
	})
}

func TestABudgetIsChargedWhenAHeldRetryGoesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer, budget := retry.NewPacer(), retry.NewBudget(0, 1)
		d := busyOutage(t, pacer)
		together(5, func() { assert.ErrorIs(t, retry.Do(t.Context(), d.attempt, pacer, budget), retry.ErrMaxRetries) })

		time.AfterFunc(time.Second, func() { d.up.Store(true) })
		var refused atomic.Int32
		together(5, func() {
			if errors.Is(retry.Do(t.Context(), d.attempt, pacer, budget, retry.MaxElapsed(time.Minute)), retry.ErrBudget) {
				refused.Add(1)
			}
		})
		assert.EqualValues(t, 4, refused.Load())
	})
}

func TestNoHedgeStartsWhileRetriesAreHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := retry.NewPacer()
		hedged := func() int32 {
			var attempts atomic.Int32
			_, _ = retry.Hedge(t.Context(), 10*time.Millisecond, func(ctx context.Context) (int, error) {
				attempts.Add(1)
				<-withDeadline(t, ctx, time.Second).Done()
				return 0, retry.Permanent(errUnreachable)
			}, pacer)
			return attempts.Load()
		}
		assert.EqualValues(t, 3, hedged())
		outage(t, pacer)
		assert.EqualValues(t, 1, hedged())
	})
}

// In light traffic few calls are retrying at any moment, so the pacer must know
// of those that are still in their own wait.
func TestAHedgedCallIsPacedLikeAnyOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 600
		var d dependency
		var running sync.WaitGroup
		pacer := retry.NewPacer()
		for i := range uint64(calls) {
			running.Go(func() {
				_, _ = retry.Hedge(t.Context(), time.Second, func(ctx context.Context) (int, error) {
					time.Sleep(10 * time.Millisecond)
					return 0, d.attempt(ctx)
				}, pacer, retry.MaxRetries(8), retry.Seed(i))
			})
			time.Sleep(100 * time.Millisecond)
		}
		running.Wait()
		assert.Less(t, d.attempts.Load(), int64(2*calls))
	})
}

func TestALoopIsPacedThoughItsFirstAttemptWasMadeWithoutIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := retry.NewPacer()
		busyOutage(t, pacer)
		start, loop := time.Now(), retry.NewLoop(t.Context(), pacer, retry.MaxElapsed(time.Minute))
		_, stop := loop.Decide(errUnreachable)
		require.NoError(t, stop)
		require.False(t, loop.MayDrop())
		_, ok := loop.Next()
		assert.True(t, ok, "MayDrop promised a retry")
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestAFirstAttemptWhoseTimeRunsOutInTheQueueIsMadeAnyway(t *testing.T) {
	for name, c := range map[string]struct {
		limit    retry.Option
		deadline time.Duration
		waits    time.Duration
	}{
		"MaxElapsed":    {retry.MaxElapsed(2 * time.Second), 0, 2 * time.Second},
		"MaxRetryAfter": {retry.MaxRetryAfter(3 * time.Second), 0, 3 * time.Second},
		"a deadline":    {nil, 10 * time.Second, 9 * time.Second},
	} {
		virtually(t, name, func(t *testing.T) {
			all := retry.MustPolicy(retry.NewPacer(), retry.PaceAll())
			for range 100 {
				go func() {
					_ = all.Do(t.Context(), func(context.Context) error { return retry.After(errUnreachable, time.Second) })
				}()
			}
			time.Sleep(10 * time.Second)
			ctx, start := t.Context(), time.Now()
			if c.deadline > 0 {
				ctx = withDeadline(t, ctx, c.deadline)
			}
			assert.NoError(t, retry.Do(ctx, succeed, all, c.limit, retry.MaxRetries(0)))
			assert.Equal(t, c.waits, time.Since(start))
		})
	}
}

// A retry that stays connected reports no success, and fails only in the next outage.
func TestConnectionsComeBackFromASecondOutage(t *testing.T) {
	for name, c := range map[string]struct {
		firstOutage, served time.Duration
		deadRoute           bool // it keeps the pacer from forgetting the first outage
	}{
		"after 40 s":                         {firstOutage: 2 * time.Second, served: 40 * time.Second},
		"the same where no retry had failed": {firstOutage: time.Nanosecond, served: 40 * time.Second},
		"after an hour":                      {firstOutage: 2 * time.Second, served: time.Hour},
		"the same beside a dead route":       {firstOutage: 2 * time.Second, served: time.Hour, deadRoute: true},
	} {
		virtually(t, name, func(t *testing.T) {
			const secondOutage = 20 * time.Second
			policy := retry.MustPolicy(retry.NewPacer(), retry.MaxRetries(30), retry.Exponential(100*time.Millisecond, 5*time.Second))
			var connected atomic.Int32
			start := time.Now()
			connect := func(ctx context.Context) error {
				switch now := time.Since(start); {
				case now >= c.served+secondOutage:
					connected.Add(1)
					<-ctx.Done()
				case c.firstOutage <= now && now < c.served:
					time.Sleep(c.served - now)
				}
				return errUnreachable
			}
			for range 300 {
				go func() { _ = policy.Do(t.Context(), connect) }()
			}
			if c.deadRoute {
				go func() { _ = retry.Do(t.Context(), new(dependency).attempt, policy, retry.Forever()) }()
			}
			time.Sleep(c.served + secondOutage + 30*time.Second)
			assert.EqualValues(t, 300, connected.Load())
		})
	}
}

// A failure that takes 2 s shows only how things stood 2 s ago.
func TestSlowFailuresDoNotCostACallItsLastAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		limit    retry.Option
		deadline time.Duration
	}{
		"MaxElapsed": {retry.MaxElapsed(30 * time.Second), time.Hour},
		"a deadline": {retry.Forever(), 34 * time.Second},
	} {
		virtually(t, name, func(t *testing.T) {
			pacer, start := retry.NewPacer(), time.Now()
			var failed atomic.Int32
			together(200, func() {
				err := retry.Do(withDeadline(t, t.Context(), c.deadline), func(context.Context) error {
					up := time.Since(start) >= 28*time.Second
					if time.Sleep(2 * time.Second); !up {
						return errUnreachable
					}
					return nil
				}, pacer, c.limit, retry.Fixed(100*time.Millisecond))
				if err != nil {
					failed.Add(1)
				}
			})
			assert.Zero(t, failed.Load())
		})
	}
}

func TestACallThatIsCancelledAfterAHoldSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := retry.NewPacer()
		outage(t, pacer)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		err := retry.Do(ctx, new(dependency).attempt, pacer, retry.MaxElapsed(10*time.Minute),
			retry.Backoff(func(n int) time.Duration { return time.Duration(n-1) * time.Hour }),
			retry.OnRetry(func(_ context.Context, e retry.Event) {
				if e.Held > 0 {
					time.AfterFunc(time.Millisecond, cancel)
				}
			}))
		assert.ErrorIs(t, err, context.Canceled)
	})
}
