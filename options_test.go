package retry_test

import (
	"context"
	"iter"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// everySecond returns the starts of n attempts, a second apart.
func everySecond(n int) (starts times) {
	for i := range n {
		starts = append(starts, time.Duration(i)*sec)
	}
	return starts
}

func TestLimitsHoldInEveryStyle(t *testing.T) {
	isFlaky, isOther := retry.Is(errFlaky), retry.Is(errOther)
	manyKinds := append(slices.Repeat(options{retry.MaxRetriesIf(0, never)}, 9), retry.MaxRetriesIf(2, always))
	checkScenarios(t, []scenario{
		{name: "five retries by default", errs: flaky, starts: everySecond(6), end: 5 * sec, reason: retry.ErrMaxRetries},
		{name: "whatever the deadline", errs: flaky, deadline: day, starts: everySecond(6), end: 5 * sec, reason: retry.ErrMaxRetries},
		{name: "MaxRetries(0) runs once", opts: options{retry.MaxRetries(0)}, errs: flaky, starts: times{0}, reason: retry.ErrMaxRetries},
		{name: "MaxElapsed lifts the default count", opts: options{retry.MaxElapsed(9 * sec)}, errs: flaky, starts: everySecond(10), end: 9 * sec, reason: retry.ErrMaxElapsed},
		{name: "but not a given one", opts: options{retry.MaxRetries(2), retry.MaxElapsed(9 * sec)}, errs: flaky, starts: everySecond(3), end: 2 * sec, reason: retry.ErrMaxRetries},
		{name: "MaxElapsed(0) unsets the limit", opts: options{retry.MaxElapsed(sec), retry.MaxElapsed(0)}, errs: flaky, starts: everySecond(6), end: 5 * sec, reason: retry.ErrMaxRetries},
		{name: "MaxElapsed binds Forever", opts: options{retry.Forever(), retry.MaxElapsed(sec)}, errs: flaky, starts: everySecond(2), end: sec, reason: retry.ErrMaxElapsed},
		{name: "a kind is counted across other errors", opts: options{retry.MaxRetriesIf(1, isOther)}, errs: []error{errFlaky, errOther, errFlaky, errOther}, starts: everySecond(4), end: 3 * sec, reason: retry.ErrMaxRetries},
		{name: "each kind has its own count", opts: options{retry.MaxRetriesIf(1, isOther), retry.MaxRetriesIf(2, isFlaky)}, errs: []error{errOther, errFlaky}, starts: everySecond(4), end: 3 * sec, reason: retry.ErrMaxRetries},
		{name: "a kind cannot raise the call's count", opts: options{retry.MaxRetriesIf(9, always)}, errs: flaky, starts: everySecond(6), end: 5 * sec, reason: retry.ErrMaxRetries},
		{name: "the tenth kind counts too", opts: manyKinds, errs: flaky, starts: everySecond(3), end: 2 * sec, reason: retry.ErrMaxRetries},
		{name: "the first If must hold", opts: options{retry.If(never), retry.If(always)}, errs: flaky, starts: times{0}},
		{name: "and the last, in a policy too", opts: options{retry.MustPolicy(retry.If(always), retry.If(always)), retry.MustPolicy(retry.If(never))}, errs: flaky, starts: times{0}},
		{name: "nil and zero options name nothing", opts: options{retry.MaxRetries(1), noBudget, nil, (*retry.Policy)(nil), &retry.Policy{}, retry.MustPolicy(), (*retry.Budget)(nil)}, errs: flaky, starts: times{0}, reason: retry.ErrBudget},
	})
}

func TestTheDefaultsAreFiveRetriesFrom100msTo30sWithFullJitter(t *testing.T) {
	assert.Equal(t, times{100 * ms, 200 * ms, 400 * ms, 800 * ms, 1600 * ms}, decidedWaits(99, errFlaky, retry.NoJitter()))
	assert.Equal(t, times{25600 * ms, 30 * sec, 30 * sec}, decidedWaits(11, errFlaky, retry.NoJitter(), retry.Forever())[8:])

	for _, opts := range []options{nil, {nil}, {(*retry.Policy)(nil)}, {&retry.Policy{}}} {
		synctest.Test(t, func(t *testing.T) {
			var totals times
			for range 500 {
				began := time.Now()
				requireGaveUp(t, retry.Do(t.Context(), fail, opts...), retry.ErrMaxRetries, 6, errFlaky)
				totals = append(totals, time.Since(began))
			}
			assert.InEpsilon(t, float64(1550*ms), mean(totals), 0.1) // six standard errors
		})
	}
}

func TestForeverHasNoCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := play(append(slices.Repeat(flaky, 2000), nil)...)
		require.NoError(t, retry.Do(t.Context(), fn.run, retry.MaxRetries(1), retry.Forever()))
		assert.Len(t, fn.starts, 2001)
	})
}

func TestLaterOptionsWinAndAPolicySetsOnlyWhatItNames(t *testing.T) {
	squares := retry.Backoff(func(n int) time.Duration { return time.Duration(n*n) * sec })
	seeded := decidedWaits(4, errFlaky, doubling, retry.Seed(2))
	for name, c := range map[string]struct {
		opts options // laid over MaxRetries(3) and NoJitter
		want times
	}{
		"count":                    {options{doubling, retry.MaxRetries(1), retry.MaxRetries(2)}, times{sec, 2 * sec}},
		"Forever":                  {options{retry.Fixed(sec), retry.Forever()}, times{sec, sec, sec, sec}},
		"Linear over Exponential":  {options{doubling, retry.Linear(2*sec, 5*sec)}, times{2 * sec, 4 * sec, 5 * sec}},
		"Fixed over a lower cap":   {options{retry.Linear(ms, ms), retry.Fixed(day)}, times{day, day, day}},
		"a lower cap over Fixed":   {options{retry.Fixed(day), retry.Exponential(sec, 3*sec)}, times{sec, 2 * sec, 3 * sec}},
		"Backoff over Fixed":       {options{retry.Fixed(day), squares}, times{sec, 4 * sec, 9 * sec}},
		"Exponential over Backoff": {options{squares, doubling}, times{sec, 2 * sec, 4 * sec}},
		"Backoff, then a count":    {options{squares, retry.MaxRetries(2)}, times{sec, 4 * sec}},
		"Factor first":             {options{retry.Factor(3), doubling}, times{sec, 3 * sec, 9 * sec}},
		"Factor last":              {options{doubling, retry.Factor(5), retry.Factor(3)}, times{sec, 3 * sec, 9 * sec}},
		"Factor and Linear":        {options{retry.Linear(sec, day), retry.Factor(3)}, times{sec, 2 * sec, 3 * sec}},
		"jitter":                   {options{retry.AddedJitter(day), retry.NoJitter(), doubling}, times{sec, 2 * sec, 4 * sec}},
		"seed":                     {options{retry.Seed(1), retry.Seed(2), retry.FullJitter(), doubling}, seeded[:3]},
		"budget":                   {options{noBudget, retry.NewBudget(2, 0), doubling}, times{sec, 2 * sec}},
		"MaxElapsed":               {options{retry.MaxElapsed(ms), retry.MaxElapsed(3 * sec), doubling}, times{sec, 2 * sec, 3 * sec}},
	} {
		virtually(t, name, func(t *testing.T) {
			opts := append(options{retry.MaxRetries(3), retry.NoJitter()}, c.opts...)
			var apart options
			for _, opt := range opts {
				apart = append(apart, retry.MustPolicy(opt))
			}
			for _, form := range []options{opts, apart, {retry.MustPolicy(opts...)}, {retry.MustPolicy(apart...), nil}} {
				assert.Equal(t, c.want, decidedWaits(4, errFlaky, form...))
				time.Sleep(time.Minute) // for the budget
			}
		})
	}
}

func TestAPolicyPassesOnItsLimitsForHints(t *testing.T) {
	limit, other := retry.MustPolicy(retry.MaxRetryAfter(sec)), retry.MustPolicy(retry.NoJitter())
	assert.Empty(t, decidedWaits(1, hint(day), limit, other))
	assert.Equal(t, times{sec}, decidedWaits(1, hint(day), retry.MustPolicy(retry.Forever()), limit, other))
	assert.Equal(t, times{day}, decidedWaits(1, hint(day), other, retry.MaxElapsed(2*day)), "a policy's defaults are not passed on")
}

func TestAttemptTimeoutLimitsEachAttempt(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		fn := play(nil)
		err := s.call(t.Context(), func(ctx context.Context) error {
			_ = fn.run(ctx)
			<-ctx.Done()
			return ctx.Err()
		}, retry.MustPolicy(retry.AttemptTimeout(3*sec)), retry.MustPolicy(retry.Fixed(sec)), retry.MaxRetries(2))
		requireGaveUp(t, err, retry.ErrMaxRetries, 3, context.DeadlineExceeded)
		assert.Equal(t, times{0, 4 * sec, 8 * sec}, fn.starts)
	})
}

func TestAnAttemptsContextHasTheCallersValuesAndOnlyAGivenDeadline(t *testing.T) {
	type key struct{}
	inEveryStyle(t, func(t *testing.T, s style) {
		parent := context.WithValue(t.Context(), key{}, "value")
		for _, timeout := range (times{0, sec}) {
			var seen context.Context
			require.NoError(t, s.call(parent, func(ctx context.Context) error {
				seen = ctx
				return ctx.Err()
			}, retry.AttemptTimeout(day), retry.AttemptTimeout(timeout), retry.MaxElapsed(day)))

			assert.Equal(t, "value", seen.Value(key{}))
			_, limited := seen.Deadline()
			assert.Equal(t, timeout > 0 && s.name != "Seq" && s.name != "HedgeOpen", limited, "a timeout that can be stopped is no deadline")
			assert.Equal(t, timeout > 0 || s.hedged() || s.name == "Seq", seen.Err() != nil, "whether it ends with the attempt")
		}
	})
}

func TestASenselessOptionIsNamedAndNoAttemptIsMade(t *testing.T) {
	for _, c := range []struct {
		want string
		opt  retry.Option
	}{
		{"MaxRetries(-1)", retry.MaxRetries(-1)},
		{"MaxRetriesIf(-1, cond)", retry.MaxRetriesIf(-1, always)},
		{"MaxRetriesIf(1, nil)", retry.MaxRetriesIf(1, nil)},
		{"AttemptTimeout(-1s)", retry.AttemptTimeout(-sec)},
		{"MaxRetryAfter(-1s)", retry.MaxRetryAfter(-sec)},
		{"Exponential(0s, 1s)", retry.Exponential(0, sec)},
		{"Exponential(-1s, 1s)", retry.Exponential(-sec, sec)},
		{"Exponential(2s, 1s)", retry.Exponential(2*sec, sec)},
		{"Linear(0s, 1s)", retry.Linear(0, sec)},
		{"Linear(1s, 0s)", retry.Linear(sec, 0)},
		{"Fixed(-1ns)", retry.Fixed(-1)},
		{"Backoff(nil)", retry.Backoff(nil)},
		{"Factor(0.99)", retry.Factor(0.99)},
		{"Factor(NaN)", retry.Factor(math.NaN())},
		{"Factor(+Inf)", retry.Factor(math.Inf(1))},
		{" Jitter(-0.1)", retry.Jitter(-0.1)},
		{" Jitter(1.1)", retry.Jitter(1.1)},
		{" Jitter(NaN)", retry.Jitter(math.NaN())},
		{"AddedJitter(-1s)", retry.AddedJitter(-sec)},
		{" If(nil)", retry.If(nil)},
		{" If(nil)", retry.If(retry.Not(nil))},
		{" If(nil)", retry.If(retry.Any(always, nil))},
		{"OnRetry(nil)", retry.OnRetry(nil)},
		{"OnDone(nil)", retry.OnDone(nil)},
		{"OnFirstRetry(nil)", retry.OnFirstRetry(nil)},
		{"Logger(nil)", retry.Logger(nil)},
		{"NewBudget(-0.1, 1)", retry.NewBudget(-0.1, 1)},
		{"NewBudget(NaN, 1)", retry.NewBudget(math.NaN(), 1)},
		{"NewBudget(+Inf, 1)", retry.NewBudget(math.Inf(1), 1)},
		{"NewBudget(0.1, -1)", retry.NewBudget(0.1, -1)},
		{"NewBudget", &retry.Budget{}},
		{"embeds", struct{ retry.Option }{retry.Forever()}},
	} {
		t.Run(c.want, func(t *testing.T) {
			policy, err := retry.NewPolicy(c.opt)
			assert.Nil(t, policy)
			require.ErrorIs(t, err, retry.ErrInvalid)
			assert.ErrorContains(t, err, c.want)
			assert.PanicsWithError(t, err.Error(), func() { retry.MustPolicy(c.opt) })

			inEveryStyle(t, func(t *testing.T, s style) {
				var done []retry.Event
				overridden := options{retry.OnDone(record(&done)), c.opt, retry.MaxRetries(1), doubling, retry.NoJitter()}
				for _, opts := range []options{{c.opt}, overridden} {
					fn := play(nil)
					got := s.call(t.Context(), fn.run, opts...)
					assert.ErrorIs(t, got, retry.ErrInvalid)
					assert.EqualError(t, got, err.Error())
					assert.Empty(t, fn.starts)
				}
				assert.Empty(t, done)
			})
		})
	}
}

func TestANilContextIsAnError(t *testing.T) {
	var none context.Context
	inEveryStyle(t, func(t *testing.T, s style) {
		err := s.call(none, succeed)
		assert.ErrorIs(t, err, retry.ErrInvalid)
		assert.ErrorContains(t, err, "context")
	})
	assert.ErrorIs(t, retry.MustPolicy().Sleep(none, 1), retry.ErrInvalid)
	assert.ErrorIs(t, retry.Resume(none, retry.State{}).Err(), retry.ErrInvalid)
}

func TestANilFunctionIsAnError(t *testing.T) {
	ctx := t.Context()
	errOf := func(_ int, err error) error { return err }
	errOfOpen := func(_ int, release func(), err error) error { release(); return err }
	for name, err := range map[string]error{
		"Do":           retry.Do(ctx, nil),
		"Policy.Do":    retry.MustPolicy().Do(ctx, nil),
		"Retry":        errOf(retry.Retry[int](ctx, nil)),
		"Until":        errOf(retry.Until(ctx, nil, func(int) bool { return true })),
		"Until's done": errOf(retry.Until(ctx, withValue(succeed), nil)),
		"Wrap":         errOf(retry.Wrap[int, int](nil)(ctx, 0)),
		"HedgeOpen":    errOfOpen(retry.HedgeOpen(ctx, sec, nil, func(int) {})),
		"its discard":  errOfOpen(retry.HedgeOpen(ctx, sec, withValue(succeed), nil)),
		"Seq":          errOf(first(retry.Seq[int](ctx, nil))),
		"its sequence": errOf(first(retry.Seq(ctx, func(context.Context, *int) iter.Seq2[int, error] { return nil }))),
		"Hedge":        errOf(retry.Hedge[int](ctx, sec, nil)),
	} {
		assert.ErrorIs(t, err, retry.ErrInvalid, name)
		assert.ErrorContains(t, err, "function", name)
	}
}
