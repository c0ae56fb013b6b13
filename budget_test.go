package retry_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry"
)

// storm makes parallel calls to a dead dependency, and returns the attempts made.
func storm(t *testing.T, s style, callers int, opts ...retry.Option) int {
	var attempts atomic.Int64
	var wg sync.WaitGroup
	for range callers {
		wg.Go(func() {
			err := s.call(t.Context(), func(context.Context) error {
				attempts.Add(1)
				return errFlaky
			}, opts...)
			assert.ErrorIs(t, err, errFlaky, "a first attempt is never refused")
		})
	}
	wg.Wait()
	return int(attempts.Load())
}

func TestABudgetStopsARetryStorm(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		assert.Equal(t, 6000, storm(t, s, 1000), "with a count alone")
		attempts := storm(t, s, 1000, retry.NewBudget(0.1, 10))
		assert.LessOrEqual(t, attempts, 1110)
		assert.Greater(t, attempts, 1100, "the budget is there to be used")
	})
}

func TestABudgetHoldsItsBoundUnderParallelUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 20 { // with no wait, so that all of them contend
			assert.Equal(t, 8+2000, storm(t, styles[0], 8, retry.NewBudget(0, 2000), retry.Fixed(0), retry.MaxRetries(2000)))
		}
	})
}

func TestABudgetSavesNothingUpWhileIdle(t *testing.T) {
	for _, idle := range (times{11 * sec, 16 * sec, time.Hour, 3200 * sec, 400 * day}) {
		virtually(t, idle.String(), func(t *testing.T) {
			policy := retry.MustPolicy(retry.NewBudget(0.1, 10), retry.Fixed(0))
			for range 2 {
				for range 1000 {
					require.NoError(t, policy.Do(t.Context(), succeed))
				}
				time.Sleep(idle)
				assert.Equal(t, 105+10+10, storm(t, styles[0], 100, policy)+storm(t, styles[0], 5, policy))
				time.Sleep(idle)
			}
		})
	}
}

func TestABudgetRefusesNextToNothingAtTwoPercentFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		policy := retry.MustPolicy(retry.NewBudget(0.1, 10))
		failures, refused := 0, 0
		for range 10_000 {
			time.Sleep(10 * ms)
			err := policy.Do(t.Context(), func(context.Context) error {
				if random.IntN(50) > 0 {
					return nil
				}
				failures++
				return errFlaky
			})
			if errors.Is(err, retry.ErrBudget) {
				refused++
			}
		}
		assert.InDelta(t, 200, failures, 50)
		assert.Zero(t, refused)
	})
}

func TestOnlyAGrantedRetrySpendsTheBudget(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		budget := retry.NewBudget(0, 2)
		for _, stop := range (options{retry.If(never), retry.MaxRetries(0), retry.MaxElapsed(-1), retry.Fixed(day)}) {
			require.Error(t, s.call(withDeadline(t, t.Context(), time.Hour), fail, budget, stop))
		}
		requireGaveUp(t, s.call(t.Context(), play(progress).run, budget, retry.Fixed(0)), retry.ErrBudget, 3, progress)
	})
}

func TestEverySuccessEarnsItsShareOfTheBudget(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		budget := retry.NewBudget(0.5, 0)
		for range 5 {
			require.NoError(t, s.call(t.Context(), succeed, budget))
		}
		requireGaveUp(t, s.call(t.Context(), fail, budget), retry.ErrBudget, 1+3, errFlaky)
	})
}

// The window moves in steps, so a refusal may go by calls up to half a second
// younger and retries up to half a second older. A grant has no such leeway.
func TestABudgetGrantsARetryOnlyWithinItsBoundOverTheLastTenSeconds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ratio, reserve := rapid.Float64Range(0, 2).Draw(t, "ratio"), rapid.IntRange(0, 5).Draw(t, "reserve")
		gaps := rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 1500), rapid.IntRange(9000, 17_000)), 40, 80).Draw(t, "gaps in ms")
		rapid.SyncTest(t, func(t *rapid.T) {
			policy := retry.MustPolicy(retry.NewBudget(ratio, reserve), retry.MaxRetries(9))
			var calls, retries []time.Time
			within := func(events []time.Time, span time.Duration) (n float64) {
				for _, at := range events {
					if time.Since(at) < span {
						n++
					}
				}
				return n
			}
			for _, gap := range gaps {
				time.Sleep(time.Duration(gap) * ms)
				loop := retry.NewLoop(context.Background(), policy)
				calls = append(calls, time.Now())
				for range gap % 4 {
					if _, stop := loop.Decide(errFlaky); stop != nil {
						require.Greater(t, within(retries, 10500*ms)+1, ratio*within(calls, 9500*ms)+float64(reserve), "refused")
						break
					}
					retries = append(retries, time.Now())
					require.LessOrEqual(t, within(retries, 10*sec), ratio*within(calls, 10*sec)+float64(reserve), "granted")
				}
			}
		})
	})
}
