package retry_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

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
	for name, err := range map[string]error{
		"Do":           retry.Do(ctx, nil),
		"Policy.Do":    retry.MustPolicy().Do(ctx, nil),
		"Retry":        errOf(retry.Retry[int](ctx, nil)),
		"Until":        errOf(retry.Until(ctx, nil, func(int) bool { return true })),
		"Until's done": errOf(retry.Until(ctx, withValue(succeed), nil)),
		"Wrap":         errOf(retry.Wrap[int, int](nil)(ctx, 0)),
		"Hedge":        errOf(retry.Hedge[int](ctx, sec, nil)),
	} {
		assert.ErrorIs(t, err, retry.ErrInvalid, name)
		assert.ErrorContains(t, err, "function", name)
	}
}
