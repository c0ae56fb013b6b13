package retry_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestTheZeroAndNilPolicyGiveTheDefaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, policy := range []*retry.Policy{nil, {}} {
			requireGaveUp(t, policy.Do(t.Context(), fail), retry.ErrMaxRetries, 6, errFlaky)
			assert.LessOrEqual(t, policy.Delay(1), 100*ms)
			assert.NoError(t, policy.Sleep(t.Context(), 5))
			assert.ErrorIs(t, policy.Sleep(t.Context(), 6), retry.ErrMaxRetries)
			assert.Zero(t, policy.AttemptTimeout())
			assert.False(t, policy.NamesLimit())
		}
	})
}

func TestAPolicyIsNotChangedByWhatIsLaidOverIt(t *testing.T) {
	base := retry.MustPolicy(retry.Fixed(sec), retry.MaxRetries(2), retry.If(always))
	assert.Empty(t, decidedWaits(9, errFlaky, retry.MustPolicy(base, retry.If(never), retry.Fixed(day))))
	assert.Equal(t, times{day}, decidedWaits(9, errFlaky, base, retry.MaxRetries(1), retry.Fixed(day)))
	assert.Equal(t, times{sec, sec}, decidedWaits(9, errFlaky, base))
}

func TestAPolicyTellsAnAdapterItsLimits(t *testing.T) {
	assert.Equal(t, sec, retry.MustPolicy(retry.AttemptTimeout(sec)).AttemptTimeout())
	for _, opt := range (options{retry.MaxRetries(0), retry.MaxRetries(5), retry.Forever(), retry.MaxElapsed(sec), retry.MaxElapsed(-1)}) {
		assert.True(t, retry.MustPolicy(opt).NamesLimit())
	}
	assert.False(t, retry.MustPolicy(retry.MaxElapsed(0), retry.MaxRetriesIf(1, always), retry.AttemptTimeout(sec)).NamesLimit())
}

func TestDelayTakesALowAttemptAsTheFirst(t *testing.T) {
	policy := retry.MustPolicy(retry.Linear(sec, day), retry.NoJitter())
	assert.Equal(t, times{sec, sec, sec}, times{policy.Delay(-9), policy.Delay(0), policy.Delay(1)})
}

func TestSleepKnowsOnlyTheCountAndTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events []retry.Event
		policy := retry.MustPolicy(doubling, retry.NoJitter(), retry.MaxRetries(3),
			retry.If(never), retry.MaxRetriesIf(0, always), retry.OnRetry(record(&events)), retry.OnDone(record(&events)),
			retry.Logger(timelessLogger(failingWriter{t})))
		sleep := func(ctx context.Context, attempt int, want time.Duration) error {
			began := time.Now()
			err := policy.Sleep(ctx, attempt)
			assert.Equal(t, want, time.Since(began), "attempt %d", attempt)
			return err
		}
		assert.NoError(t, sleep(t.Context(), 1, sec))
		assert.NoError(t, sleep(t.Context(), 3, 4*sec))
		requireGaveUp(t, sleep(t.Context(), 4, 0), retry.ErrMaxRetries, 4, nil)
		requireGaveUp(t, sleep(cancelledAt(t, -1), 4, 0), context.Canceled, 4, nil)
		requireGaveUp(t, sleep(withDeadline(t, t.Context(), 2*sec), 2, 0), context.DeadlineExceeded, 2, nil)
		assert.ErrorIs(t, sleep(cancelledAt(t, sec), 3, sec), errCause)
		assert.ErrorIs(t, sleep(t.Context(), 0, 0), retry.ErrInvalid)
		assert.Empty(t, events)
	})
}

// failingWriter fails the test if anything is written.
type failingWriter struct{ t *testing.T }

func (w failingWriter) Write(p []byte) (int, error) {
	w.t.Errorf("unexpected output: %s", p)
	return len(p), nil
}

func TestSleepPointsToLoopForWhatNeedsACallsState(t *testing.T) {
	for _, opt := range (options{retry.MaxElapsed(day), retry.MaxElapsed(-1), retry.NewBudget(1, 1)}) {
		err := retry.MustPolicy(opt).Sleep(t.Context(), 1)
		assert.ErrorIs(t, err, retry.ErrInvalid)
		assert.ErrorContains(t, err, "Loop")
	}
}

// A countingContext never ends, and counts the contexts derived from it. Each
// holds its timer until it is released.
type countingContext struct {
	context.Context
	done          chan struct{}
	made, pending atomic.Int64
}

func (c *countingContext) Done() <-chan struct{} { return c.done }

func (c *countingContext) AfterFunc(func()) (stop func() bool) {
	c.made.Add(1)
	c.pending.Add(1)
	return func() bool { return c.pending.Add(-1) >= 0 }
}

func TestAPolicySharedBy10000GoroutinesLeavesNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
		const callers = 10_000
		var retries, calls atomic.Int64
		policy := retry.MustPolicy(retry.Name("shared"), retry.DecorrelatedJitter(), retry.AttemptTimeout(day),
			retry.MaxElapsed(day), retry.If(always), retry.MaxRetriesIf(2, always), retry.NewBudget(2, 0),
			retry.OnRetry(func(context.Context, retry.Event) { retries.Add(1) }),
			retry.OnDone(func(context.Context, retry.Event) { calls.Add(1) }))
		ctx := &countingContext{Context: context.Background(), done: make(chan struct{})}

		var wg sync.WaitGroup
		for i := range callers {
			wg.Go(func() { assert.NoError(t, styles[i%len(styles)].call(ctx, play(errFlaky, errOther, nil).run, policy)) })
		}
		wg.Wait()

		assert.EqualValues(t, callers, calls.Load())
		assert.EqualValues(t, 2*callers, retries.Load())
		require.Greater(t, ctx.made.Load(), int64(callers))
		assert.Zero(t, ctx.pending.Load())
	})
}

func TestNamesSchedule(t *testing.T) {
	for _, schedule := range []retry.Option{
		retry.Exponential(sec, sec), retry.Linear(sec, sec), retry.Fixed(0),
		retry.Backoff(func(int) time.Duration { return 0 }),
	} {
		assert.True(t, retry.MustPolicy(retry.MustPolicy(schedule)).NamesSchedule())
	}
	assert.False(t, retry.MustPolicy(retry.Factor(3), retry.NoJitter(), retry.MaxRetries(1)).NamesSchedule())
	assert.False(t, (*retry.Policy)(nil).NamesSchedule())
}
