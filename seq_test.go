package retry_test

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

type opener = func(context.Context, *int) iter.Seq2[int, error]

// numbers is a source of 1 to n. It calls step before each, and fails if that does.
func numbers(n int, step func(ctx context.Context, i int) error) opener {
	return func(ctx context.Context, last *int) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			i := 1
			if last != nil {
				i = *last + 1
			}
			for ; i <= n; i++ {
				if err := step(ctx, i); err != nil {
					yield(-1, err)
					return
				} else if !yield(i, nil) {
					return
				}
			}
		}
	}
}

func noFailure(context.Context, int) error { return nil }

func first(seq iter.Seq2[int, error]) (int, error) {
	for item, err := range seq {
		return item, err
	}
	return 0, nil
}

// drain checks that seq counts up from 1, and that an error comes last.
func drain(t *testing.T, seq iter.Seq2[int, error]) (items int, last error) {
	t.Helper()
	for item, err := range seq {
		require.NoError(t, last, "something followed an error")
		if last = err; err != nil {
			require.Zero(t, item)
		} else if items++; item != items {
			t.Fatalf("item %d is %d", items, item)
		}
	}
	return items, last
}

func TestAListAndAFeedThatBreakAtRandomDeliverEachItemOnceAndInOrder(t *testing.T) {
	for name, page := range map[string]int{"a list fails between pages": 25, "a feed fails anywhere": 1} {
		virtually(t, name, func(t *testing.T) {
			random, failures := rand.New(rand.NewPCG(1, 2)), 0
			items, err := drain(t, retry.Seq(t.Context(), numbers(5000, func(_ context.Context, i int) error {
				if (i-1)%page == 0 && random.IntN(5) == 0 {
					failures++
					return errFlaky
				}
				return nil
			}), retry.MaxRetries(8)))
			assert.NoError(t, err)
			assert.Equal(t, 5000, items)
			assert.Greater(t, failures, 30, "an item restarts the count")
		})
	}
}

func TestSeqYieldsTheErrorThatEndsItOnceAndLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failAt4 := func(failure error) opener {
			return numbers(9, func(_ context.Context, i int) error {
				if i == 4 {
					return failure
				}
				return nil
			})
		}
		seq := retry.Seq(t.Context(), failAt4(errFlaky))
		for range 2 { // each range is a new call
			items, err := drain(t, seq)
			assert.Equal(t, 3, items)
			requireGaveUp(t, err, retry.ErrMaxRetries, 6, errFlaky)
		}
		_, err := drain(t, retry.Seq(t.Context(), failAt4(errOther), retry.If(never)))
		requireIdentical(t, errOther, err)
	})
}

func TestTenMillionItemsTakeConstantMemory(t *testing.T) {
	n := 10_000_000
	if testing.Short() || runtime.GOARCH == "wasm" {
		n = 100_000
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	items, err := drain(t, retry.Seq(t.Context(), numbers(n, noFailure)))
	runtime.ReadMemStats(&after)
	assert.NoError(t, err)
	assert.Equal(t, n, items)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(64<<10))
}

func TestAnItemAllocatesNothingUnderAttemptTimeout(t *testing.T) {
	allocations := func(n int) float64 {
		seq := retry.Seq(t.Context(), numbers(n, noFailure), retry.AttemptTimeout(day))
		return testing.AllocsPerRun(10, func() { _, _ = drain(t, seq) })
	}
	assert.InDelta(t, allocations(1), allocations(1000), 1)
}

func TestABreakOrAPanicInTheConsumerEndsTheSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var source context.Context
		var done []retry.Event
		seq := retry.Seq(t.Context(), numbers(9, func(ctx context.Context, _ int) error {
			source = ctx
			return nil
		}), retry.AttemptTimeout(sec), retry.OnDone(record(&done)))

		for _, err := range seq {
			require.NoError(t, err)
			break
		}
		assert.Equal(t, context.Canceled, source.Err())
		assert.Equal(t, []retry.Event{{Attempt: 1}}, done, "a break is success")

		assert.PanicsWithValue(t, errOther, func() {
			for _, err := range seq {
				require.NoError(t, err)
				panic(errOther)
			}
		})
		assert.Equal(t, context.Canceled, source.Err())
		assert.Len(t, done, 1)
	})
}

func TestTimeInTheConsumerCountsAgainstNoLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn, items := play(nil, nil, errFlaky, nil), 0
		for _, err := range retry.Seq(t.Context(), numbers(4, func(ctx context.Context, _ int) error {
			return errors.Join(fn.run(ctx), ctx.Err())
		}), retry.AttemptTimeout(sec), retry.MaxElapsed(sec)) {
			require.NoError(t, err)
			items++
			time.Sleep(day)
		}
		assert.Equal(t, 4, items)
		assert.Len(t, fn.starts, 5)
	})
}

// silentAfter returns a feed that has n items, and then waits for its context.
func silentAfter(n int, end func(context.Context) error) opener {
	return func(ctx context.Context, last *int) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			for item, err := range numbers(n, noFailure)(ctx, last) {
				time.Sleep(4 * sec)
				yield(item, err)
			}
			child, cancel := context.WithCancel(ctx)
			defer cancel()
			<-child.Done()
			if err := end(child); err != nil {
				yield(0, err)
			}
		}
	}
}

func TestASilentSourceIsAFailureHoweverItReturns(t *testing.T) {
	for name, end := range map[string]func(context.Context) error{
		"with its context's error": context.Context.Err,
		"with no error":            succeed,
	} {
		virtually(t, name, func(t *testing.T) {
			began := time.Now()
			items, err := drain(t, retry.Seq(t.Context(), silentAfter(3, end), retry.AttemptTimeout(5*sec), retry.Fixed(sec), retry.MaxRetries(1)))
			assert.Equal(t, 3, items)
			assert.ErrorIs(t, err, retry.ErrMaxRetries)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, (3*4+5+1+5)*sec, time.Since(began))

			items, err = drain(t, retry.Seq(cancelledAt(t, time.Minute), silentAfter(3, end)))
			assert.Equal(t, 3, items)
			assert.ErrorIs(t, err, errCause)
		})
	}
}

func TestASeqStopsRetryingAtItsNextItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn, retrying, spans := play(errFlaky, errFlaky, nil, errFlaky, nil), 0, 0
		for _, err := range retry.Seq(t.Context(), numbers(2, func(ctx context.Context, _ int) error { return fn.run(ctx) }),
			retry.OnFirstRetry(func(context.Context, retry.Event) func() {
				retrying, spans = retrying+1, spans+1
				return func() { retrying-- }
			})) {
			require.NoError(t, err)
			assert.Zero(t, retrying)
		}
		assert.Equal(t, 2, spans)
	})
}

func TestAnAttemptTimeoutIsNoCancellationToADerivedContext(t *testing.T) {
	type key struct{}
	inEveryStyle(t, func(t *testing.T, s style) {
		for _, derive := range []func(context.Context) context.Context{
			func(ctx context.Context) context.Context { return ctx },
			func(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, 1) },
		} {
			err := s.call(t.Context(), func(ctx context.Context) error {
				child, cancel := context.WithCancel(derive(ctx))
				defer cancel()
				<-child.Done()
				return child.Err()
			}, retry.AttemptTimeout(sec), retry.MaxRetries(1), retry.If(retry.Not(retry.Is(context.Canceled))))
			requireGaveUp(t, err, retry.ErrMaxRetries, 2, context.DeadlineExceeded)
			assert.NotErrorIs(t, err, context.Canceled, "callers take that for a shutdown")
		}
	})
}

func TestAFailureBeforeTheLatestItemIsNoPartOfTheError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := play(errFlaky, nil)
		items, err := drain(t, retry.Seq(cancelledAt(t, day), numbers(9, func(ctx context.Context, i int) error {
			if i == 3 {
				<-ctx.Done()
				return ctx.Err()
			}
			return fn.run(ctx)
		})))
		assert.Equal(t, 2, items)
		assert.ErrorIs(t, err, errCause)
		assert.NotErrorIs(t, err, errFlaky)
	})
}

func TestASourceThatJustReturnsIsNotBlamedForItsContextsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Minute, func() { cancel(permanent) }) // as an errgroup does
		_, err := drain(t, retry.Seq(ctx, silentAfter(1, succeed)))
		assert.ErrorIs(t, err, context.Canceled)
		assert.False(t, retry.IsPermanent(err))
	})
}
