package retry_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry"
)

// sum adds durations that are not negative, and saturates.
func sum(ds ...time.Duration) (total time.Duration) {
	for _, d := range ds {
		total += min(d, longest-total)
	}
	return total
}

// drawJitter returns a jitter, and the range of its wait for a delay of s.
func drawJitter(t *rapid.T, s schedule) (retry.Option, func(d, previous time.Duration) (least, most time.Duration)) {
	full := func(d, _ time.Duration) (_, _ time.Duration) { return 0, d }
	none := func(d, _ time.Duration) (_, _ time.Duration) { return d, d }
	switch rapid.SampledFrom([]string{"default", "none", "full", "fraction", "added", "decorrelated"}).Draw(t, "jitter") {
	case "default":
		if s.grows {
			return nil, full
		}
		return nil, none
	case "none":
		return retry.NoJitter(), none
	case "full":
		return retry.FullJitter(), full
	case "fraction":
		fraction := rapid.Float64Range(0, 1).Draw(t, "fraction")
		return retry.Jitter(fraction), func(d, _ time.Duration) (_, _ time.Duration) {
			return time.Duration(float64(d) * max(0, 1-fraction-1e-15)), d
		}
	case "added":
		j := durations(0).Draw(t, "j")
		return retry.AddedJitter(j), func(d, _ time.Duration) (_, _ time.Duration) {
			if s.grows {
				j = min(j, s.max)
				d = min(d, s.max-j)
			}
			return d, sum(d, max(0, j-1))
		}
	default:
		if !s.grows {
			return retry.DecorrelatedJitter(), full
		}
		return retry.DecorrelatedJitter(), func(_, previous time.Duration) (_, _ time.Duration) {
			return s.base, min(s.max, sum(previous, previous, previous))
		}
	}
}

func TestAWaitIsWithinItsStatedRange(t *testing.T) {
	properly(t, func(t *rapid.T) {
		s := drawSchedule(t)
		jitter, bounds := drawJitter(t, s)
		plain, policy := s.with(retry.NoJitter()), s.with(jitter, retry.Forever(), retry.Seed(rapid.Uint64().Draw(t, "seed")))
		check := func(n int, previous, wait time.Duration) {
			if least, most := bounds(plain.Delay(n), previous); wait < least || wait > most || wait > s.max {
				t.Fatalf("the wait after attempt %d is %d, outside [%d, %d]", n, wait, least, most)
			}
		}

		n := attemptNumbers.Draw(t, "attempt")
		check(n, plain.Delay(n), policy.Delay(n))

		waits, previous := decidedWaits(12, errFlaky, policy), s.base
		require.Len(t, waits, 12)
		for i, wait := range waits {
			check(i+1, previous, wait)
			previous = wait
		}
	})
}

func TestAHintedWaitIsAtLeastTheHintAndAtMostATenthMore(t *testing.T) {
	properly(t, func(t *rapid.T) {
		s, h := drawSchedule(t), durations(0).Draw(t, "hint")
		jitter, bounds := drawJitter(t, s)
		waits := decidedWaits(1, hint(h), s.with(jitter, retry.MaxRetryAfter(0), retry.Seed(rapid.Uint64().Draw(t, "seed"))))
		least, most := bounds(s.base, s.base)
		require.Len(t, waits, 1)
		require.GreaterOrEqual(t, waits[0], max(h, least))
		require.LessOrEqual(t, waits[0], max(sum(h, h/10), most))
	})
}

// requireUniform checks that waits have the range, mean, spread and quartiles
// of a uniform distribution.
func requireUniform(t *testing.T, least, most time.Duration, waits times) {
	t.Helper()
	width := float64(most - least)
	require.GreaterOrEqual(t, slices.Min(waits), least)
	require.LessOrEqual(t, slices.Max(waits), most)
	require.InDelta(t, float64(least)+width/2, mean(waits), width*0.03, "mean")
	require.InEpsilon(t, width/math.Sqrt(12), deviation(waits), 0.05, "standard deviation")
	for _, p := range []int{25, 75} {
		require.InDelta(t, float64(least)+width*float64(p)/100, float64(percentile(waits, p)), width*0.045, "percentile %d", p)
	}
}

const draws = 4000 // makes each margin of requireUniform six standard errors or more

func TestEachJitterHasTheMeanAndSpreadOfItsFormula(t *testing.T) {
	capped := retry.Exponential(sec, 20*sec)
	custom := retry.Backoff(func(int) time.Duration { return time.Hour })
	for name, c := range map[string]struct {
		opts        options
		attempt     int
		least, most time.Duration
	}{
		"Exponential's default":      {options{capped}, 4, 0, 8 * sec},
		"Linear's default":           {options{retry.Linear(sec, day)}, 3, 0, 3 * sec},
		"full at the cap":            {options{capped, retry.FullJitter()}, 99, 0, 20 * sec},
		"full under Fixed":           {options{retry.Fixed(sec), retry.FullJitter()}, 1, 0, sec},
		"equal":                      {options{capped, retry.Jitter(0.5)}, 4, 4 * sec, 8 * sec},
		"a fraction at the cap":      {options{capped, retry.Jitter(0.2)}, 99, 16 * sec, 20 * sec},
		"the whole fraction":         {options{custom, retry.Jitter(1)}, 1, 0, time.Hour},
		"added":                      {options{capped, retry.AddedJitter(3 * sec)}, 2, 2 * sec, 5*sec - 1},
		"added at the cap":           {options{capped, retry.AddedJitter(3 * sec)}, 99, 17 * sec, 20*sec - 1},
		"added above the cap":        {options{capped, retry.AddedJitter(day)}, 1, 0, 20*sec - 1},
		"added under Fixed":          {options{retry.Fixed(day), retry.AddedJitter(day)}, 1, day, 2*day - 1},
		"added under Backoff":        {options{capped, custom, retry.AddedJitter(day)}, 1, time.Hour, day + time.Hour - 1},
		"decorrelated at first":      {options{capped, retry.DecorrelatedJitter()}, 1, sec, 3 * sec},
		"decorrelated by Delay":      {options{capped, retry.DecorrelatedJitter()}, 3, sec, 12 * sec},
		"decorrelated at the cap":    {options{capped, retry.DecorrelatedJitter()}, 99, sec, 20 * sec},
		"decorrelated under Fixed":   {options{retry.Fixed(sec), retry.DecorrelatedJitter()}, 5, 0, sec},
		"decorrelated under Backoff": {options{custom, retry.DecorrelatedJitter()}, 5, 0, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			policy, waits := retry.MustPolicy(c.opts...), make(times, draws)
			for seed := range waits {
				waits[seed] = retry.MustPolicy(policy, retry.Seed(uint64(seed))).Delay(c.attempt)
			}
			requireUniform(t, c.least, c.most, waits)
		})
	}
}

func TestTheWaitsOfOneCallAreIndependent(t *testing.T) {
	for _, seed := range (options{nil, retry.Seed(0), retry.Seed(1)}) {
		requireUniform(t, 0, sec, decidedWaits(draws, errFlaky, retry.Fixed(sec), retry.FullJitter(), retry.Forever(), seed))
	}
}

func TestDecorrelatedJitterFollowsThePreviousWait(t *testing.T) {
	var shares times // of the second wait's range, scaled to a second
	for seed := range uint64(draws) {
		waits := decidedWaits(2, errFlaky, doubling, retry.DecorrelatedJitter(), retry.Seed(seed))
		shares = append(shares, time.Duration(float64(waits[1]-sec)/float64(3*waits[0]-sec)*float64(sec)))
	}
	requireUniform(t, 0, sec, shares)
}

func TestASeedGivesTheSameWaitsInEveryCall(t *testing.T) {
	policy := retry.MustPolicy(retry.Seed(7))
	want := times{policy.Delay(1), policy.Delay(2), policy.Delay(3), policy.Delay(4), policy.Delay(5)}
	inEveryStyle(t, func(t *testing.T, s style) {
		for range 2 {
			fn := play(errFlaky)
			require.Error(t, s.call(t.Context(), fn.run, policy))
			assert.Equal(t, want, fn.waits())
		}
	})
	assert.NotEqual(t, want, decidedWaits(5, errFlaky, retry.Seed(8)))
	assert.NotEqual(t, decidedWaits(5, errFlaky), decidedWaits(5, errFlaky), "without a seed")
}
