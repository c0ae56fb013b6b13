package migrating

import (
	"context"
	"errors"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
)

func avastWith(opts ...avast.Option) side {
	return func(ctx context.Context, fetch fetcher) (string, error) {
		return avast.NewWithData[string](append(opts, avast.Context(ctx))...).Do(func() (string, error) { return fetch(ctx) })
	}
}

var avastFixed = avast.DelayType(avast.FixedDelay) // 100 ms

func TestAvastCountAndSchedule(t *testing.T) {
	alike(t, func(ctx context.Context, fetch fetcher) (string, error) {
		page, err := avast.NewWithData[string](
			avast.Context(ctx),
			avast.RetryIf(func(err error) bool { return errors.Is(err, errBusy) }),
			avast.DelayType(avast.BackOffDelay), avast.Delay(time.Second), avast.MaxDelay(5*time.Second),
			avast.Attempts(5),
		).Do(func() (string, error) { return fetch(ctx) })
		return page, err
	}, func(ctx context.Context, fetch fetcher) (string, error) {
		page, err := retry.Retry(ctx, fetch,
			retry.If(retry.Is(errBusy)),
			retry.Exponential(time.Second, 5*time.Second), retry.NoJitter(),
			retry.MaxRetries(4))
		return page, err
	})
}

func TestAvastCounts(t *testing.T) {
	fixed := retry.Fixed(100 * time.Millisecond)
	alike(t, avastWith(avastFixed, avast.Attempts(0)), with(fixed, retry.Forever()))
	alike(t, avastWith(avastFixed, avast.UntilSucceeded()), with(fixed, retry.Forever()))
	alike(t, avastWith(avastFixed, avast.Attempts(1)), with(fixed, retry.MaxRetries(0)))
	alike(t, avastWith(avastFixed, avast.AttemptsForError(2, errBusy)),
		with(fixed, retry.MaxRetries(9), retry.MaxRetriesIf(1, retry.Is(errBusy))))
}

func TestAvastDefaults(t *testing.T) {
	policy := retry.MustPolicy(
		retry.Exponential(100*time.Millisecond, time.Minute), retry.AddedJitter(100*time.Millisecond),
		retry.MaxRetries(9))
	for _, call := range []side{avastWith(), with(policy)} {
		got := down.run(t, call)
		assert.Equal(t, 10, got.attempts)
		for i, wait := range got.waits {
			assert.Equal(t, 100*time.Millisecond<<i, wait.Truncate(100*time.Millisecond))
		}
	}
}

func TestAvastReturnsEveryErrorAndNoValue(t *testing.T) {
	failures := script{errNotFound, errBusy}
	theirs := failures.run(t, avastWith(avast.Attempts(2)))
	assert.Equal(t, avast.Error{errNotFound, errBusy}, theirs.err)
	assert.Empty(t, theirs.value)
	assert.Same(t, errBusy, failures.run(t, avastWith(avast.Attempts(2), avast.LastErrorOnly(true))).err)

	ours := failures.run(t, with(retry.MaxRetries(1)))
	assert.ErrorIs(t, ours.err, errBusy)
	assert.NotErrorIs(t, ours.err, errNotFound)
}

func TestAvastRetryIfOverridesItsMarkAndOursDoesNot(t *testing.T) {
	always := func(error) bool { return true }
	theirs, ours := script{avast.Unrecoverable(errNotFound)}, script{retry.Stop(errNotFound)}
	assert.Equal(t, 1, theirs.run(t, avastWith()).attempts)
	assert.Equal(t, 2, theirs.run(t, avastWith(avast.RetryIf(always))).attempts)
	assert.Equal(t, 1, ours.run(t, with(retry.If(always))).attempts)
}

func TestAvastHookCountsFromZeroAndFollowsTheLastAttempt(t *testing.T) {
	var theirs, ours []int
	down.run(t, avastWith(avast.Attempts(3), avast.OnRetry(func(n uint, _ error) { theirs = append(theirs, int(n)) })))
	down.run(t, with(retry.MaxRetries(2), retry.OnRetry(func(_ context.Context, e retry.Event) { ours = append(ours, e.Attempt) })))
	assert.Equal(t, []int{0, 1, 2}, theirs)
	assert.Equal(t, []int{1, 2}, ours)
}
