package migrating

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
)

func cenkaltiWith(opts ...backoff.RetryOption) side {
	return func(ctx context.Context, fetch fetcher) (string, error) {
		return backoff.Retry(ctx, func() (string, error) { return fetch(ctx) }, opts...)
	}
}

func TestCenkaltiCountAndSchedule(t *testing.T) {
	alike(t, func(ctx context.Context, fetch fetcher) (string, error) {
		schedule := &backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 1.5, MaxInterval: 3 * time.Second}
		page, err := backoff.Retry(ctx, func() (string, error) {
			page, err := fetch(ctx)
			if errors.Is(err, errNotFound) {
				return "", backoff.Permanent(err)
			}
			return page, err
		}, backoff.WithBackOff(schedule), backoff.WithMaxTries(5))
		return page, err
	}, func(ctx context.Context, fetch fetcher) (string, error) {
		page, err := retry.Retry(ctx, fetch,
			retry.If(retry.Not(retry.Is(errNotFound))),
			retry.Exponential(time.Second, 3*time.Second), retry.Factor(1.5), retry.NoJitter(),
			retry.MaxRetries(4))
		return page, err
	})
}

func TestCenkaltiConstantAndZero(t *testing.T) {
	alike(t, cenkaltiWith(backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxTries(3)),
		with(retry.Fixed(time.Second), retry.MaxRetries(2)))
	alike(t, cenkaltiWith(backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(0)), with(retry.Fixed(0), retry.Forever()))
}

func TestCenkaltiDefaults(t *testing.T) {
	policy := retry.MustPolicy(
		retry.Exponential(750*time.Millisecond, 90*time.Second), retry.Factor(1.5), retry.Jitter(2.0/3),
		retry.MaxElapsed(15*time.Minute))
	for _, call := range []side{cenkaltiWith(), with(policy)} {
		got := down.run(t, call)
		assert.InDelta(t, 15*time.Minute, got.took, float64(90*time.Second))
		middle := 500 * time.Millisecond
		for _, wait := range got.waits[:len(got.waits)-1] { // our last is cut short
			assert.InDelta(t, middle, wait, float64(middle/2+time.Microsecond))
			middle = min(middle*3/2, time.Minute)
		}
	}
}

func TestCenkaltiStopsBeforeTheElapsedLimitAndWeAtIt(t *testing.T) {
	const wait, limit = 4 * time.Second, 10 * time.Second
	theirs := down.run(t, cenkaltiWith(backoff.WithBackOff(backoff.NewConstantBackOff(wait)), backoff.WithMaxElapsedTime(limit)))
	ours := down.run(t, with(retry.Fixed(wait), retry.MaxElapsed(limit)))
	assert.Equal(t, []time.Duration{wait, wait}, theirs.waits)
	assert.Equal(t, []time.Duration{wait, wait, 2 * time.Second}, ours.waits)
	assert.ErrorIs(t, theirs.err, backoff.ErrMaxElapsedTime)
	assert.ErrorIs(t, ours.err, retry.ErrMaxElapsed)
}

func TestCenkaltiKeepsItsElapsedLimitBesideACount(t *testing.T) {
	theirs := down.run(t, cenkaltiWith(backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Minute)), backoff.WithMaxTries(5)))
	assert.Equal(t, 2, theirs.attempts)
	assert.Equal(t, 5, down.run(t, with(retry.Fixed(10*time.Minute), retry.MaxRetries(4))).attempts)
}

func TestCenkaltiHintReplacesTheWaitAndOursIsAFloor(t *testing.T) {
	const s = time.Second
	schedule := &backoff.ExponentialBackOff{InitialInterval: 2 * s, Multiplier: 2}
	theirs := script{errBusy, backoff.RetryAfter(s, errBusy), errBusy}.run(t, cenkaltiWith(backoff.WithBackOff(schedule)))
	ours := script{errBusy, retry.After(errBusy, s), errBusy}.run(t, with(retry.Exponential(2*s, time.Hour), retry.NoJitter()))
	assert.Equal(t, []time.Duration{2 * s, s, 2 * s}, theirs.waits)
	assert.Equal(t, []time.Duration{2 * s, 4 * s, 8 * s}, ours.waits)

	assert.Equal(t, 2, script{backoff.RetryAfter(6*time.Minute, errBusy)}.run(t, cenkaltiWith()).attempts)
	assert.ErrorIs(t, script{retry.After(errBusy, 6*time.Minute)}.run(t, with()).err, retry.ErrMaxRetryAfter)
}

func TestCenkaltiWrapsAPermanentErrorAndStopDoesNot(t *testing.T) {
	theirs := script{backoff.Permanent(errNotFound)}.run(t, cenkaltiWith())
	assert.Equal(t, &backoff.RetryError{LastErr: errNotFound, Cause: backoff.ErrPermanent}, theirs.err)
	assert.Same(t, errNotFound, script{retry.Stop(errNotFound)}.run(t, with()).err)
}

func TestCenkaltiGivingUp(t *testing.T) {
	got := down.run(t, cenkaltiWith(backoff.WithMaxTries(2)))
	assert.Equal(t, &backoff.RetryError{LastErr: errBusy, Cause: backoff.ErrExhausted}, got.err)
	assert.Equal(t, "partial", got.value)
	assert.Equal(t, 1, down.run(t, within(0, cenkaltiWith())).attempts)
}

func TestCenkaltiNotifyIsOnRetry(t *testing.T) {
	var theirs, ours []time.Duration
	down.run(t, cenkaltiWith(backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxTries(3),
		backoff.WithNotify(func(_ error, wait time.Duration) { theirs = append(theirs, wait) })))
	down.run(t, with(retry.Fixed(time.Second), retry.MaxRetries(2),
		retry.OnRetry(func(_ context.Context, e retry.Event) { ours = append(ours, e.Delay) })))
	assert.Len(t, theirs, 2)
	assert.Equal(t, theirs, ours)
}
