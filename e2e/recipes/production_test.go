// Package recipes runs the snippets of docs/production.md.
package recipes

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sony/gobreaker/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

var errDown = errors.New("down")

func Example_nested() {
	ctx, attempts := context.Background(), 0
	query := func(context.Context) error {
		attempts++
		return errDown
	}

	policy := retry.MustPolicy(retry.MaxRetries(2), retry.If(retry.Not(retry.GaveUp)))
	err := policy.Do(ctx, func(ctx context.Context) error {
		return policy.Do(ctx, query) // 3 attempts in all, not 9
	})

	fmt.Println(attempts, err)
	// Output: 3 retry: max retries reached after 3 attempts: down
}

func TestNestedDefaultCallsDoNotMultiply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		require.Error(t, retry.Do(t.Context(), func(ctx context.Context) error {
			return retry.Do(ctx, func(context.Context) error {
				attempts++
				return errDown
			})
		}))
		require.Equal(t, 6, attempts)
	})
}

var ledger = retry.MustPolicy(retry.Name("ledger"), retry.MaxElapsed(time.Minute), retry.NewPacer())

// attemptsOf makes 200 calls at once, which must all succeed, and counts their attempts.
func attemptsOf(t *testing.T, policy *retry.Policy, answer func(sinceStart time.Duration) error) int32 {
	var attempts atomic.Int32
	var calls sync.WaitGroup
	start := time.Now()
	for range 200 {
		calls.Go(func() {
			assert.NoError(t, policy.Do(t.Context(), func(context.Context) error {
				attempts.Add(1)
				return answer(time.Since(start))
			}))
		})
	}
	calls.Wait()
	return attempts.Load()
}

func TestAPacerCarriesCallsThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := attemptsOf(t, ledger, func(sinceStart time.Duration) error {
			if sinceStart < 20*time.Second {
				return errDown
			}
			return nil
		})
		require.Less(t, attempts, int32(700))
	})
}

var search = retry.MustPolicy(retry.NewPacer(), retry.PaceAll(), retry.MaxElapsed(10*time.Minute))

func TestPaceAllKeepsToALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var served [600]atomic.Int32 // in each second
		attempts := attemptsOf(t, search, func(sinceStart time.Duration) error {
			if served[sinceStart/time.Second].Add(1) > 5 {
				return retry.After(errDown, time.Second)
			}
			return nil
		})
		require.Less(t, attempts, int32(500))
	})
}

var prices = retry.MustPolicy(retry.Name("prices"), retry.NewBudget(0.1, 10))

func TestABudgetBoundsTheLoadOnADeadDependency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		for range 1000 {
			require.Error(t, retry.Do(t.Context(), func(context.Context) error {
				attempts++
				return errDown
			}, prices, retry.Fixed(0)))
		}
		require.LessOrEqual(t, attempts, 1110)
	})
}

func TestAHedgeOvertakesASlowAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, start := t.Context(), time.Now()
		budget := retry.NewBudget(0.1, 10)
		var attempts atomic.Int32
		readProfile := func(ctx context.Context) (string, error) {
			if attempts.Add(1) == 1 {
				<-ctx.Done()
				return "", ctx.Err()
			}
			return "profile", nil
		}

		profile, err := retry.Hedge(ctx, 50*time.Millisecond, readProfile, budget)

		require.NoError(t, err)
		require.Equal(t, "profile", profile)
		require.Equal(t, 50*time.Millisecond, time.Since(start))
	})
}

func TestAnOpenBreakerEndsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, attempts := t.Context(), 0
		fetchPrice := func(context.Context) (int, error) {
			attempts++
			return 0, errDown
		}

		breaker := gobreaker.NewCircuitBreaker[int](gobreaker.Settings{Name: "prices"})
		price, err := retry.Retry(ctx, func(ctx context.Context) (int, error) {
			return breaker.Execute(func() (int, error) { return fetchPrice(ctx) })
		}, retry.MaxRetries(10), retry.If(retry.Not(retry.Is(gobreaker.ErrOpenState, gobreaker.ErrTooManyRequests))))

		require.Zero(t, price)
		require.Equal(t, gobreaker.ErrOpenState, err)
		require.Equal(t, 6, attempts, "it opens after more than 5 failures in a row")
	})
}

func TestGivesUpAfterAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := retry.Do(t.Context(), func(context.Context) error { return errDown }, retry.MaxElapsed(time.Minute))

		require.ErrorIs(t, err, retry.ErrMaxElapsed)
		require.Equal(t, time.Minute, time.Since(start))
	})
}
