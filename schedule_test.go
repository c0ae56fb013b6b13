package retry_test

import (
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry"
)

func TestSchedulesGiveTheirStatedWaits(t *testing.T) {
	for name, c := range map[string]struct {
		opts options
		want times
		last time.Duration // after the highest attempt
	}{
		"Exponential":          {options{retry.Exponential(sec, 5*sec)}, times{sec, 2 * sec, 4 * sec, 5 * sec}, 5 * sec},
		"Exponential, odd cap": {options{retry.Exponential(1, 5)}, times{1, 2, 4, 5}, 5},
		"Exponential, no cap":  {options{retry.Exponential(longest/3, longest)}, times{longest / 3, longest / 3 * 2, longest}, longest},
		"Factor(10)":           {options{retry.Exponential(ms, longest), retry.Factor(10)}, times{ms, 10 * ms, 100 * ms}, longest},
		"Factor(1)":            {options{doubling, retry.Factor(1)}, times{sec, sec}, sec},
		"the largest factor":   {options{doubling, retry.Factor(math.MaxFloat64)}, times{sec, time.Hour}, time.Hour},
		"Linear":               {options{retry.Linear(2*sec, 7*sec)}, times{2 * sec, 4 * sec, 6 * sec, 7 * sec}, 7 * sec},
		"Linear, no cap":       {options{retry.Linear(longest/2, longest)}, times{longest / 2, longest - 1, longest}, longest},
		"Fixed":                {options{retry.Fixed(day)}, times{day, day}, day},
		"Fixed(0)":             {options{retry.Fixed(0)}, times{0, 0}, 0},
		"Backoff":              {options{retry.Backoff(func(n int) time.Duration { return time.Duration(3-min(n, 9)) * day })}, times{2 * day, day, 0, 0}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			policy := retry.MustPolicy(append(c.opts, retry.NoJitter())...)
			assert.Equal(t, c.want, decidedWaits(len(c.want), errFlaky, policy))
			for i, want := range c.want {
				assert.Equal(t, want, policy.Delay(i+1))
			}
			assert.Equal(t, c.last, policy.Delay(math.MaxInt))
		})
	}
}

// A schedule is a drawn schedule, with its formula in arithmetic that cannot overflow.
type schedule struct {
	opts      options
	grows     bool
	base, max time.Duration
	exact     func(n int) *big.Float
}

func durations(least time.Duration) *rapid.Generator[time.Duration] {
	return rapid.Map(rapid.OneOf(rapid.Int64Min(int64(least)), rapid.Int64Range(max(int64(least), math.MaxInt64-9), math.MaxInt64)),
		func(n int64) time.Duration { return time.Duration(n) })
}

var attemptNumbers = rapid.OneOf(rapid.IntRange(1, 70), rapid.IntMin(1))

func wide(d time.Duration) *big.Float { return new(big.Float).SetPrec(200).SetInt64(int64(d)) }

func drawSchedule(t *rapid.T) schedule {
	base := durations(1).Draw(t, "base")
	s := schedule{base: base, max: longest, exact: func(int) *big.Float { return wide(base) }}
	kind := rapid.SampledFrom([]string{"Exponential", "Linear", "Fixed", "Backoff"}).Draw(t, "schedule")
	if s.grows = kind == "Exponential" || kind == "Linear"; s.grows {
		s.max = durations(base).Draw(t, "max")
	}
	switch kind {
	case "Exponential":
		factor := rapid.OneOf(rapid.Just(2.0), rapid.Float64Range(1.000001, 4), rapid.Float64Range(2, math.MaxFloat64)).Draw(t, "factor")
		s.opts = options{retry.Exponential(base, s.max), retry.Factor(factor)}
		s.exact = func(n int) *big.Float {
			d, power := wide(base), new(big.Float).SetPrec(200).SetFloat64(factor)
			for steps := n - 1; steps > 0; steps /= 2 {
				if steps%2 == 1 {
					d.Mul(d, power)
				}
				power.Mul(power, power)
			}
			return d
		}
	case "Linear":
		s.opts = options{retry.Linear(base, s.max)}
		s.exact = func(n int) *big.Float { return new(big.Float).Mul(wide(base), wide(time.Duration(n))) }
	case "Fixed":
		s.opts = options{retry.Fixed(base)}
	case "Backoff":
		s.opts = options{retry.Backoff(func(int) time.Duration { return base })}
	}
	return s
}

func (s schedule) with(opts ...retry.Option) *retry.Policy {
	return retry.MustPolicy(append(opts, s.opts...)...)
}

// properly checks a property on many more cases than rapid would by default.
func properly(t *testing.T, property func(*rapid.T)) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			property(t)
		}
	})
}

func TestAScheduleFollowsItsFormula(t *testing.T) {
	properly(t, func(t *rapid.T) {
		s, n := drawSchedule(t), attemptNumbers.Draw(t, "attempt")
		want, _ := s.exact(n).Float64()
		want = min(want, float64(s.max))
		got := s.with(retry.NoJitter()).Delay(n)
		require.InDelta(t, want, float64(got), 0.5+want*1e-7)
		require.True(t, s.base <= got && got <= s.max, "%d is outside [base, max]", got)
	})
}

func TestAScheduleWithoutJitterNeverShrinks(t *testing.T) {
	properly(t, func(t *rapid.T) {
		policy := drawSchedule(t).with(retry.NoJitter())
		if rapid.Bool().Draw(t, "barely grows") {
			policy = retry.MustPolicy(policy, retry.Factor(1+rapid.Float64Range(0, 1e-9).Draw(t, "growth")))
		}
		n, m := attemptNumbers.Draw(t, "attempt"), attemptNumbers.Draw(t, "another")
		require.LessOrEqual(t, policy.Delay(min(n, m)), policy.Delay(max(n, m)))
		require.LessOrEqual(t, policy.Delay(n-1), policy.Delay(n))
	})
}
