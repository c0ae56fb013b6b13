package migrating

import (
	"context"
	"errors"
	"testing"
	"time"

	sethvargo "github.com/sethvargo/go-retry"
	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
)

// sethvargoWith marks every error. It makes its backoff anew for each call.
func sethvargoWith(backoff func() sethvargo.Backoff) side {
	return func(ctx context.Context, fetch fetcher) (string, error) {
		return sethvargo.DoValue(ctx, backoff(), func(ctx context.Context) (string, error) {
			page, err := fetch(ctx)
			return page, sethvargo.RetryableError(err)
		})
	}
}

func everySecond() sethvargo.Backoff { return sethvargo.NewConstant(time.Second) }

func TestSethvargoCountAndSchedule(t *testing.T) {
	alike(t, func(ctx context.Context, fetch fetcher) (string, error) {
		schedule := sethvargo.WithCappedDuration(5*time.Second, sethvargo.NewExponential(time.Second))
		page, err := sethvargo.DoValue(ctx, sethvargo.WithMaxRetries(4, schedule), func(ctx context.Context) (string, error) {
			page, err := fetch(ctx)
			if errors.Is(err, errBusy) {
				return "", sethvargo.RetryableError(err)
			}
			return page, err
		})
		return page, err
	}, func(ctx context.Context, fetch fetcher) (string, error) {
		page, err := retry.Retry(ctx, fetch,
			retry.If(retry.Is(errBusy)),
			retry.Exponential(time.Second, 5*time.Second), retry.NoJitter(),
			retry.MaxRetries(4))
		return page, err
	})
}

func TestSethvargoLimits(t *testing.T) {
	const limit = 2500 * time.Millisecond
	fixed := retry.Fixed(time.Second)
	alike(t, sethvargoWith(everySecond), with(fixed, retry.Forever()))
	alike(t, sethvargoWith(func() sethvargo.Backoff { return sethvargo.WithMaxRetries(0, everySecond()) }), with(fixed, retry.MaxRetries(0)))
	alike(t, sethvargoWith(func() sethvargo.Backoff { return sethvargo.WithMaxDuration(limit, everySecond()) }), with(fixed, retry.MaxElapsed(limit)))
}

func TestSethvargoFibonacci(t *testing.T) {
	fibonacci := retry.Backoff(func(attempt int) time.Duration {
		wait, next := time.Second, 2*time.Second
		for ; attempt > 1 && wait < time.Minute; attempt-- {
			wait, next = next, wait+next
		}
		return min(wait, time.Minute)
	})
	alike(t, sethvargoWith(func() sethvargo.Backoff {
		return sethvargo.WithCappedDuration(time.Minute, sethvargo.NewFibonacci(time.Second))
	}), with(fibonacci, retry.Forever()))
}

func TestSethvargoRetriesOnlyMarkedErrorsAndWeAll(t *testing.T) {
	theirs := busy(1).run(t, func(ctx context.Context, fetch fetcher) (string, error) {
		return sethvargo.DoValue(ctx, everySecond(), fetch)
	})
	assert.Equal(t, 1, theirs.attempts)
	assert.Equal(t, 2, busy(1).run(t, with()).attempts)
}

func TestSethvargoReturnsOneBareErrorAndNoValue(t *testing.T) {
	got := down.run(t, sethvargoWith(func() sethvargo.Backoff { return sethvargo.WithMaxRetries(1, everySecond()) }))
	assert.Same(t, errBusy, got.err)
	assert.Empty(t, got.value)
	assert.Equal(t, context.DeadlineExceeded, down.run(t, within(time.Millisecond, sethvargoWith(everySecond))).err)
}
