package retry_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
)

// numbered returns a function whose value is the attempt's number.
func numbered(errs ...error) func(context.Context) (int, error) {
	fn := play(errs...)
	return func(ctx context.Context) (int, error) {
		err := fn.run(ctx)
		return len(fn.starts), err
	}
}

func TestATypedCallReturnsTheLastAttemptsValue(t *testing.T) {
	type typed = func(context.Context) (int, error)
	opts := options{retry.Fixed(sec), retry.MaxRetries(2)}
	for name, call := range map[string]func(context.Context, typed) (int, error){
		"Retry": func(ctx context.Context, fn typed) (int, error) { return retry.Retry(ctx, fn, opts...) },
		"Hedge": func(ctx context.Context, fn typed) (int, error) { return retry.Hedge(ctx, day, fn, opts...) },
		"Until": func(ctx context.Context, fn typed) (int, error) {
			return retry.Until(ctx, fn, func(int) bool { return true }, opts...)
		},
		"Wrap": func(ctx context.Context, fn typed) (int, error) {
			return retry.Wrap(func(ctx context.Context, fn typed) (int, error) { return fn(ctx) }, opts...)(ctx, fn)
		},
	} {
		virtually(t, name, func(t *testing.T) {
			check := func(ctx context.Context, fn typed, want int, wantErr error) {
				got, err := call(ctx, fn)
				assert.Equal(t, want, got)
				assert.ErrorIs(t, err, wantErr)
			}
			check(t.Context(), numbered(errFlaky, nil), 2, nil)
			check(t.Context(), numbered(errFlaky, permanent), 2, permanent)
			check(t.Context(), numbered(errFlaky), 3, retry.ErrMaxRetries)
			check(cancelledAt(t, 1500*ms), numbered(errFlaky), 2, errCause)
			check(cancelledAt(t, -1), numbered(nil), 0, errCause)
		})
	}
}

func TestUntilPollsForAValueThatIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked []int
		var conditionSaw []error
		var events []retry.Event
		value, err := retry.Until(t.Context(), numbered(nil, errFlaky, nil),
			func(n int) bool { asked = append(asked, n); return n == 4 },
			retry.If(func(err error) bool { conditionSaw = append(conditionSaw, err); return true }),
			retry.OnRetry(record(&events)), retry.Fixed(sec))

		assert.NoError(t, err)
		assert.Equal(t, 4, value)
		assert.Equal(t, []int{1, 3, 4}, asked, "done never sees the value of a failure")
		assert.Equal(t, []error{errFlaky}, conditionSaw, "If never sees ErrNotDone")
		assert.Equal(t, retry.Event{Attempt: 3, Err: retry.ErrNotDone, Delay: sec, Elapsed: 2 * sec}, events[2])
	})
}

func TestAnUntilThatGivesUpIsAFailureThatAnOuterIfSees(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		poll := numbered(nil)
		value, err := retry.Retry(t.Context(), func(ctx context.Context) (int, error) {
			return retry.Until(ctx, poll, func(int) bool { return false })
		}, retry.If(never))
		requireGaveUp(t, err, retry.ErrMaxRetries, 6, retry.ErrNotDone)
		assert.Equal(t, 6, value)
	})
}

func TestAWrappedFunctionKeepsItsOptionsAndItsCallsApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts [200]int
		opts := options{retry.MaxRetries(3)}
		double := retry.Wrap(func(_ context.Context, n int) (int, error) {
			if attempts[n]++; attempts[n] <= n%4 {
				return -1, errFlaky
			}
			return 2 * n, nil
		}, opts...)
		opts[0] = retry.MaxRetries(0)

		var wg sync.WaitGroup
		for n := range attempts {
			wg.Go(func() {
				got, err := double(t.Context(), n)
				assert.NoError(t, err)
				assert.Equal(t, 2*n, got)
				assert.Equal(t, n%4+1, attempts[n])
			})
		}
		wg.Wait()
	})
}
