package retry_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestAttemptsAreNumberedFromOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var numbers []int
		loop := retry.NewLoop(t.Context(), retry.MaxRetries(2))
		for n := range loop.Attempts() {
			numbers = append(numbers, n)
			loop.Report(map[bool]error{true: progress, false: errFlaky}[n == 2])
		}
		assert.Equal(t, []int{1, 2, 3, 4}, numbers, "Progress does not restart them")
	})
}

// Each use ends the call, and none may pass for success unless it was one.
func TestHoweverALoopIsUsedItEndsOnceAndLosesNoError(t *testing.T) {
	each := func(body func(l *retry.Loop, n int) (more bool)) func(*retry.Loop) {
		return func(l *retry.Loop) {
			for n := range l.Attempts() {
				if !body(l, n) || n > 9 {
					break
				}
			}
		}
	}
	invalid := []error{retry.ErrInvalid}
	for name, c := range map[string]struct {
		use      func(*retry.Loop)
		attempts int
		took     time.Duration
		want     []error // Err is the only one, or matches all of several and ErrInvalid
	}{
		"break after success":   {each(func(l *retry.Loop, _ int) bool { l.Report(nil); return false }), 1, 0, []error{nil}},
		"break after a failure": {each(func(l *retry.Loop, n int) bool { l.Report(errFlaky); return n < 2 }), 2, sec, flaky},
		"break after Decide":    {each(func(l *retry.Loop, _ int) bool { _, _ = l.Decide(errFlaky); return false }), 1, 0, flaky},
		"break after the end":   {each(func(l *retry.Loop, _ int) bool { _, _ = l.Decide(permanent); return false }), 1, 0, []error{permanent}},
		"Decide for Report": {each(func(l *retry.Loop, n int) bool {
			_, _ = l.Decide([]error{errFlaky, errFlaky, nil}[n-1])
			return true
		}), 3, 2 * sec, []error{nil}},
		"no Report":             {each(func(*retry.Loop, int) bool { return true }), 1, 0, invalid},
		"break without Report":  {each(func(*retry.Loop, int) bool { return false }), 1, 0, invalid},
		"no Report for a retry": {each(func(l *retry.Loop, n int) bool { return n == 2 || func() bool { l.Report(errFlaky); return true }() }), 2, sec, invalid},
		"Next without outcome":  {func(l *retry.Loop) { l.Next(); l.Next() }, 1, 0, invalid},
		"failure, then success": {each(func(l *retry.Loop, _ int) bool { l.Report(errFlaky); l.Report(nil); return true }), 1, 0, []error{retry.ErrInvalid, errFlaky}},
		"success, then failure": {each(func(l *retry.Loop, _ int) bool { l.Report(nil); l.Report(errFlaky); return true }), 1, 0, []error{retry.ErrInvalid, errFlaky}},
		"Decide, then Report": {each(func(l *retry.Loop, _ int) bool {
			_, _ = l.Decide(errFlaky)
			l.Report(errOther)
			return true
		}), 1, 0, []error{retry.ErrInvalid, errFlaky, errOther}},
	} {
		virtually(t, name, func(t *testing.T) {
			var done []retry.Event
			began := time.Now()
			loop := retry.NewLoop(t.Context(), retry.Fixed(sec), retry.OnDone(record(&done)))
			c.use(loop)
			for range loop.Attempts() {
				t.Fatal("an attempt after the end")
			}

			err := loop.Err()
			if c.want[0] != retry.ErrInvalid { //nolint:errorlint // a marker in the table
				requireIdentical(t, c.want[0], err)
			}
			for _, want := range c.want {
				assert.ErrorIs(t, err, want)
			}
			assert.Equal(t, []retry.Event{{Attempt: c.attempts, Err: err, Elapsed: c.took}}, done)
			assert.Equal(t, c.took, time.Since(began))
		})
	}
}

func TestErrIsTheLatestOutcomeWhileTheCallGoesOn(t *testing.T) {
	loop := retry.NewLoop(t.Context(), retry.Fixed(0))
	require.NoError(t, loop.Err())
	for n := range loop.Attempts() {
		assert.ErrorIs(t, loop.Err(), retry.ErrInvalid, "before Report")
		outcome := []error{errFlaky, errOther, nil}[n-1]
		loop.Report(outcome)
		requireIdentical(t, outcome, loop.Err())
	}
	assert.Equal(t, 3, loop.State().Attempts)
}

func TestDecideDoesNotSleepAndKeepsItsVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		loop := retry.NewLoop(t.Context(), retry.Fixed(day), retry.MaxRetries(1))
		wait, stop := loop.Decide(errFlaky)
		assert.Equal(t, day, wait)
		assert.NoError(t, stop)

		_, gaveUp := loop.Decide(errOther)
		requireGaveUp(t, gaveUp, retry.ErrMaxRetries, 2, errOther)
		for _, late := range []error{nil, errFlaky} {
			wait, stop = loop.Decide(late)
			assert.Zero(t, wait)
			requireIdentical(t, gaveUp, stop)
		}
		assert.Zero(t, time.Since(began))
	})
}

func TestAFailureAfterSuccessDoesNotPassForSuccess(t *testing.T) {
	loop := retry.NewLoop(t.Context())
	for range 2 {
		wait, stop := loop.Decide(nil)
		assert.Zero(t, wait)
		assert.NoError(t, stop)
	}
	_, stop := loop.Decide(errFlaky)
	assert.ErrorIs(t, stop, retry.ErrInvalid)
	assert.ErrorIs(t, stop, errFlaky)
}

func TestASuccessStaysOneWhenTheContextEndsLater(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	loop := retry.NewLoop(ctx)
	loop.Report(nil)
	cancel()
	assert.NoError(t, loop.Err())
}

func TestALoopCutShortByItsContextRunsOnDoneThoughErrIsNeverRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done []retry.Event
		loop := retry.NewLoop(cancelledAt(t, sec), retry.Fixed(day), retry.OnDone(record(&done)))
		for range loop.Attempts() {
			loop.Report(errFlaky)
		}
		require.Len(t, done, 1)
		requireGaveUp(t, done[0].Err, context.Canceled, 1, errFlaky)
	})
}

func TestDecideGivesWhatAHookLeftOfTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, times{0, 0, sec}, decidedWaits(3, errFlaky, doubling, retry.NoJitter(), slowHook(3*sec)))
	})
}

func TestNextSleepsWhatIsLeftOfTheWait(t *testing.T) {
	for busy, want := range map[time.Duration]time.Duration{0: 5 * sec, 2 * sec: 5 * sec, 9 * sec: 9 * sec} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			loop := retry.NewLoop(t.Context(), retry.Fixed(5*sec))
			_, stop := loop.Decide(errFlaky)
			require.NoError(t, stop)
			time.Sleep(busy)

			n, ok := loop.Next()
			assert.True(t, ok)
			assert.Equal(t, 2, n)
			assert.Equal(t, want, time.Since(began))
		})
	}
}

func TestTheZeroLoopMakesNoAttemptAndSaysWhy(t *testing.T) {
	var loop retry.Loop
	for range loop.Attempts() {
		t.Fatal("an attempt")
	}
	for _, outcome := range []error{nil, errFlaky} {
		_, stop := loop.Decide(outcome)
		assert.ErrorIs(t, stop, retry.ErrInvalid)
	}
	assert.ErrorContains(t, loop.Err(), "NewLoop")
	assert.NotContains(t, loop.Err().Error(), "outcome")
	assert.Zero(t, loop.State())
	assert.Zero(t, loop.AttemptTimeout())
}

func TestDecideStopsALoopWithInvalidOptions(t *testing.T) {
	for _, outcome := range []error{nil, errFlaky} {
		_, stop := retry.NewLoop(t.Context(), retry.MaxRetries(-1)).Decide(outcome)
		assert.ErrorContains(t, stop, "MaxRetries(-1)")
	}
}

func TestAReportedSuccessEndsTheCallWithoutAttempts(t *testing.T) {
	var events []retry.Event
	loop := retry.NewLoop(t.Context(), retry.OnDone(record(&events)))
	loop.Next()
	loop.Report(nil)
	assert.NoError(t, loop.Err())
	assert.NoError(t, loop.Err())
	assert.Len(t, events, 1)
}
