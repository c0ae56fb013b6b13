package retry_test

import (
	"context"
	"encoding/json"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry"
)

// callByResume makes each attempt in a new loop, as a scheduler does.
func callByResume(ctx context.Context, fn attempt, opts ...retry.Option) error {
	var state retry.State
	for {
		loop := retry.Resume(ctx, state, opts...)
		if _, ok := loop.Next(); !ok {
			return loop.Err()
		}
		err := fn(ctx)
		wait, stop := loop.Decide(err)
		if err == nil || stop != nil {
			return stop
		}
		state = loop.State()
		time.Sleep(wait)
	}
}

func TestACallResumedAtEveryAttemptGoesAsDoWould(t *testing.T) {
	outcomes := rapid.SampledFrom([]error{errFlaky, errOther, progress, hint(3 * sec), hint(day), permanent})
	choices := rapid.SampledFrom(options{
		retry.DecorrelatedJitter(), retry.Linear(sec, 9*sec), doubling, retry.Fixed(2 * sec),
		retry.Forever(), retry.MaxRetries(3), retry.MaxElapsed(9 * sec), retry.MaxElapsed(-1),
		retry.MaxRetriesIf(2, retry.Is(errOther)), retry.MaxRetriesIf(3, retry.Is(errFlaky)),
	})
	rapid.Check(t, func(t *rapid.T) {
		errs := append(rapid.SliceOfN(outcomes, 0, 15).Draw(t, "failures"), nil)
		opts := append(rapid.SliceOfN(choices, 0, 5).Draw(t, "options"), retry.Seed(rapid.Uint64().Draw(t, "seed")))
		rapid.SyncTest(t, func(t *rapid.T) {
			observe := func(call func(context.Context, attempt, ...retry.Option) error) (events []retry.Event, starts times) {
				fn := play(errs...)
				fn.takes = 300 * ms
				_ = call(context.Background(), fn.run, append(opts, retry.OnRetry(record(&events)), retry.OnDone(record(&events)))...)
				return events, fn.starts
			}
			wantEvents, wantStarts := observe(retry.Do)
			events, starts := observe(callByResume)
			require.Equal(t, wantStarts, starts)
			require.Equal(t, wantEvents, events)
		})
	})
}

func TestStateIsWhatTheCallHasUsedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := options{doubling, retry.NoJitter(), retry.MaxRetriesIf(9, retry.Is(errOther)), retry.MaxRetriesIf(9, always)}
		began := time.Now()
		resumed, timed := retry.Resume(t.Context(), retry.State{}, opts...), retry.NewLoop(t.Context(), append(opts, retry.MaxElapsed(day))...)
		untimed := retry.NewLoop(t.Context(), opts...)
		for _, err := range []error{errOther, progress, errOther} {
			time.Sleep(sec)
			for _, loop := range []*retry.Loop{resumed, timed, untimed} {
				_, stop := loop.Decide(err)
				require.NoError(t, stop)
			}
		}
		want := retry.State{Attempts: 3, Last: errOther, Retries: 2, Kinds: []int{1, 2}, Wait: 2 * sec}
		assert.Equal(t, want, untimed.State())
		want.Start, want.Since, want.Due = began, began.Add(2*sec), began.Add(5*sec)
		assert.Equal(t, want, timed.State())
		assert.Equal(t, want, resumed.State())
	})
}

func TestStateGivesTheWaitThatABudgetRefused(t *testing.T) {
	loop := retry.NewLoop(t.Context(), retry.NoJitter(), noBudget)
	_, stop := loop.Decide(hint(7 * sec))
	require.ErrorIs(t, stop, retry.ErrBudget)
	assert.Equal(t, 7*sec, loop.State().Wait)
}

func TestAResumedCallPastMaxElapsedMakesNoAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ago := func(d time.Duration) time.Time { return time.Now().Add(-d) }
		for name, c := range map[string]struct {
			state retry.State
			limit time.Duration
			runs  bool
		}{
			"at the limit":                  {retry.State{Start: ago(day)}, day, true},
			"past it":                       {retry.State{Start: ago(day + 1)}, day, false},
			"past it, after failures":       {retry.State{Start: ago(2 * day), Attempts: 3, Last: errFlaky}, day, false},
			"due at the limit, 5 s late":    {retry.State{Start: ago(day + 5*sec), Due: ago(5 * sec), Attempts: 1}, day, true},
			"due at the limit, later still": {retry.State{Start: ago(day + 6*sec), Due: ago(6 * sec), Attempts: 1}, day, false},
			"due past the limit":            {retry.State{Start: ago(day + 2*sec), Due: ago(sec), Attempts: 1}, day, false},
			"progress since":                {retry.State{Start: ago(2 * day), Since: ago(sec)}, day, true},
			"no limit":                      {retry.State{Start: ago(2 * day), Attempts: 1}, 0, true},
			"a negative limit":              {retry.State{Start: ago(day)}, -1, true},
			"its one attempt made":          {retry.State{Attempts: 1}, -1, false},
			"begun ages ago":                {retry.State{Start: time.Date(2, 1, 1, 0, 0, 0, 0, time.UTC)}, day, false},
			"begun ages from now":           {retry.State{Start: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}, day, true},
		} {
			loop := retry.Resume(t.Context(), c.state, retry.MaxElapsed(c.limit))
			n, ok := loop.Next()
			require.Equal(t, c.runs, ok, name)
			if !ok {
				requireGaveUp(t, loop.Err(), retry.ErrMaxElapsed, c.state.Attempts, c.state.Last)
				continue
			}
			assert.Equal(t, c.state.Attempts+1, n, name)
		}
	})
}

func TestANewLoopPastMaxElapsedStillMakesItsFirstAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop := retry.NewLoop(t.Context(), retry.MaxElapsed(sec))
		time.Sleep(day)
		_, ok := loop.Next()
		assert.True(t, ok)
	})
}

func TestAStartInTheFutureDoesNotLengthenAWaitPastMaxElapsed(t *testing.T) {
	wait, stop := retry.Resume(t.Context(), retry.State{Start: time.Now().Add(day)}, retry.MaxElapsed(sec), retry.Fixed(day)).Decide(errFlaky)
	assert.NoError(t, stop)
	assert.Equal(t, sec, wait)
}

func TestASpentBudgetPostponesAResumedCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, opts := range map[time.Duration]options{
			6 * sec:   {retry.Fixed(3 * sec)},
			1100 * ms: {retry.Fixed(100 * ms)},
			4 * sec:   {retry.Fixed(3 * sec), retry.MaxElapsed(4 * sec)},
			longest:   {retry.Fixed(longest - 1)},
		} {
			wait, stop := retry.Resume(t.Context(), retry.State{}, append(opts, noBudget)...).Decide(errFlaky)
			assert.NoError(t, stop)
			assert.Equal(t, want, wait)
		}
	})
}

func TestAResumedCallCountsOnceTowardsABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := play(errFlaky, errFlaky, errFlaky, nil)
		require.NoError(t, callByResume(t.Context(), fn.run, retry.Fixed(sec), retry.NewBudget(1, 0)))
		assert.Equal(t, times{sec, 2 * sec, 2 * sec}, fn.waits())
	})
}

func TestResumeRefusesASenselessState(t *testing.T) {
	for _, state := range []retry.State{{Attempts: -1}, {Retries: -1}, {Wait: -1}, {Kinds: []int{0, -1}}} {
		loop := retry.Resume(t.Context(), state)
		_, ok := loop.Next()
		assert.False(t, ok)
		assert.ErrorIs(t, loop.Err(), retry.ErrInvalid)
		assert.ErrorContains(t, loop.Err(), "State")
	}
}

func TestCountsSaturate(t *testing.T) {
	loop := retry.Resume(t.Context(), retry.State{Attempts: math.MaxInt, Retries: math.MaxInt}, retry.Forever(), doubling, retry.NoJitter())
	wait, stop := loop.Decide(errFlaky)
	assert.NoError(t, stop)
	assert.Equal(t, time.Hour, wait)
	assert.Equal(t, math.MaxInt, loop.State().Attempts)
}

func TestAStoredCountAloneCountsAgainstMaxRetries(t *testing.T) {
	_, stop := retry.Resume(t.Context(), retry.State{Attempts: 2}, retry.MaxRetries(3)).Decide(errFlaky)
	require.NoError(t, stop)
	_, stop = retry.Resume(t.Context(), retry.State{Attempts: 3}, retry.MaxRetries(3)).Decide(errFlaky)
	assert.ErrorIs(t, stop, retry.ErrMaxRetries)
}

func TestAStateCanBeStoredAsJSON(t *testing.T) {
	loop := retry.Resume(t.Context(), retry.State{}, retry.MaxRetries(1))
	_, stop := loop.Decide(errFlaky)
	require.NoError(t, stop)
	stored, err := json.Marshal(loop.State())
	require.NoError(t, err)

	var state retry.State
	require.NoError(t, json.Unmarshal(stored, &state))
	_, stop = retry.Resume(t.Context(), state, retry.MaxRetries(1)).Decide(errFlaky)
	assert.ErrorIs(t, stop, retry.ErrMaxRetries)
}

func TestTheLastRetryOfAStoredCallIsMadeThoughItIsPickedUpLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := options{retry.Fixed(day), retry.MaxElapsed(time.Hour)}
		loop := retry.Resume(t.Context(), retry.State{}, opts...)
		wait, _ := loop.Decide(errFlaky)
		state := loop.State()
		assert.Equal(t, time.Now().Add(time.Hour), state.Due)

		time.Sleep(wait + 2*sec)
		loop = retry.Resume(t.Context(), state, opts...)
		assert.Equal(t, state, loop.State())
		_, ok := loop.Next()
		require.True(t, ok)
		assert.Zero(t, loop.State().Due)
		_, stop := loop.Decide(errFlaky)
		requireGaveUp(t, stop, retry.ErrMaxElapsed, 2, errFlaky)
	})
}
