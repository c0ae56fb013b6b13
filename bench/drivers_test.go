package bench

import (
	"context"
	"fmt"
	"iter"
	"testing"
	"time"

	cenkalti "github.com/cenkalti/backoff/v7"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retry/retry"
)

// BenchmarkSuccessReusedPolicy times Policy.Do; this is the function Do.
func BenchmarkDo(b *testing.B) {
	policy := retryPolicy(0)
	workload{}.compare(b,
		contender{"retry", func(op *operation) func() error {
			fn := op.withContext
			return func() error { return retry.Do(endless, fn, policy) }
		}},
		reusedAvast(endless, 0),
		reusedEapache(endless, 0),
	)
}

func BenchmarkRetry(b *testing.B)       { compareResults[int](b) }
func BenchmarkLargeResult(b *testing.B) { compareResults[[1024]byte](b) }

// compareResults times a successful call that stores a result of type T.
func compareResults[T any](b *testing.B) {
	source, result := new(T), new(T)
	plain := func(op *operation) func() (T, error) {
		return func() (T, error) { return *source, op.plain() }
	}
	withContext := func(op *operation) func(context.Context) (T, error) {
		return func(context.Context) (T, error) { return *source, op.plain() }
	}
	workload{}.compare(b,
		contender{"retry", func(op *operation) func() error {
			fn, policy := withContext(op), retryPolicy(0)
			return func() (err error) { *result, err = retry.Retry(endless, fn, policy); return err }
		}},
		contender{"cenkalti", func(op *operation) func() error {
			fn, opts := plain(op), cenkaltiOptions(0)
			return func() (err error) { *result, err = cenkalti.Retry(endless, fn, opts...); return err }
		}},
		contender{"avast", func(op *operation) func() error {
			fn, retrier := plain(op), avastRetrier[T](endless, 0)
			return func() (err error) { *result, err = retrier.Do(fn); return err }
		}},
		contender{"sethvargo", func(op *operation) func() error {
			fn, constant := withContext(op), sethvargoWait(0)
			return func() (err error) {
				*result, err = sethvargo.DoValue(endless, sethvargo.WithMaxRetries(retriesAllowed, constant), fn)
				return err
			}
		}},
		contender{"eapache", func(op *operation) func() error {
			// It has no results, so the function stores its own.
			fn := func(context.Context, int) error { *result = *source; return op.plain() }
			retrier := eapacheRetrier(0)
			return func() error { return retrier.RunFn(endless, fn) }
		}},
		contender{"failsafe", func(op *operation) func() error {
			fn, executor := plain(op), failsafeExecutor(endless, failsafeBuilder[T](0))
			return func() (err error) { *result, err = executor.Get(fn); return err }
		}},
	)
}

// Only failsafe judges a value. The others' function turns it into an error.
func BenchmarkUntil(b *testing.B) {
	workload{failures: 3}.compare(b,
		contender{"retry", func(op *operation) func() error {
			poll := func(context.Context) (bool, error) { return op.plain() == nil, nil }
			done, policy := func(ready bool) bool { return ready }, retryPolicy(0)
			return func() error {
				_, err := retry.Until(endless, poll, done, policy)
				return err
			}
		}},
		reusedCenkalti(endless, 0),
		reusedAvast(endless, 0),
		reusedSethvargo(endless, 0),
		reusedEapache(endless, 0),
		contender{"failsafe", func(op *operation) func() error {
			poll := func() (bool, error) { return op.plain() == nil, nil }
			executor := failsafeExecutor(endless, failsafeBuilder[bool](0).
				HandleIf(func(ready bool, err error) bool { return err != nil || !ready }))
			return func() error {
				_, err := executor.Get(poll)
				return err
			}
		}},
	)
}

// No peer has a decorator, so the two fastest get one written by hand.
func BenchmarkWrap(b *testing.B) {
	type lookup = func(context.Context, int) (int, error)
	decorated := func(lib string, wrap func(lookup) lookup) contender {
		return contender{lib, func(op *operation) func() error {
			fn := wrap(func(_ context.Context, key int) (int, error) { return key, op.plain() })
			return func() error {
				_, err := fn(endless, 1)
				return err
			}
		}}
	}
	workload{}.compare(b,
		decorated("retry", func(fn lookup) lookup { return retry.Wrap(fn, retryPolicy(0)) }),
		decorated("avast", func(fn lookup) lookup {
			retrier := avastRetrier[int](endless, 0)
			return func(ctx context.Context, key int) (int, error) {
				return retrier.Do(func() (int, error) { return fn(ctx, key) })
			}
		}),
		decorated("eapache", func(fn lookup) lookup {
			retrier := eapacheRetrier(0)
			return func(ctx context.Context, key int) (value int, err error) {
				err = retrier.RunFn(ctx, func(ctx context.Context, _ int) (err error) {
					value, err = fn(ctx, key)
					return err
				})
				return value, err
			}
		}),
	)
}

func BenchmarkLoopSuccess(b *testing.B)       { workload{}.compare(b, loops()...) }
func BenchmarkLoopThreeFailures(b *testing.B) { workload{failures: 3}.compare(b, loops()...) }

// loops sets a Loop beside the peers' closures, which are their fastest way to
// do the same work.
//
//go:noinline
func loops() []contender {
	return append(reusedPeers(endless, 0), contender{"retry", func(op *operation) func() error {
		policy := retryPolicy(0)
		return func() error {
			loop := retry.NewLoop(endless, policy)
			for _, ctx := range loop.Attempts() {
				loop.Report(op.withContext(ctx))
			}
			return loop.Err()
		}
	}})
}

// BenchmarkDelay times the arithmetic alone: a call's first five waits, on an
// exponential schedule with full jitter.
func BenchmarkDelay(b *testing.B) {
	const base, limit = 100 * time.Millisecond, 30 * time.Second
	var total time.Duration
	workload{}.compare(b,
		contender{"retry", func(op *operation) func() error {
			policy := retry.MustPolicy(retry.Exponential(base, limit))
			return func() error {
				for attempt := range retriesAllowed {
					total += policy.Delay(attempt + 1)
				}
				return op.plain()
			}
		}},
		contender{"cenkalti", func(op *operation) func() error {
			return func() error {
				schedule := cenkalti.ExponentialBackOff{InitialInterval: base / 2, RandomizationFactor: 1, Multiplier: 2, MaxInterval: limit / 2}
				for range retriesAllowed {
					total += schedule.NextBackOff()
				}
				return op.plain()
			}
		}},
		contender{"sethvargo", func(op *operation) func() error {
			return func() error {
				schedule := sethvargo.WithFullJitter(sethvargo.NewExponential(base))
				for range retriesAllowed {
					wait, _ := schedule.Next()
					total += wait
				}
				return op.plain()
			}
		}},
	)
}

// The first attempt succeeds long before a second is due.
func BenchmarkHedge(b *testing.B) {
	const after = time.Minute
	workload{}.compare(b,
		contender{"retry", func(op *operation) func() error {
			fn, policy := op.contextValue, retry.MustPolicy(retry.MaxRetries(2))
			return func() error {
				_, err := retry.Hedge(endless, after, fn, policy)
				return err
			}
		}},
		reusedFailsafe(failsafe.With(hedgepolicy.NewBuilderWithDelay[any](after).WithMaxHedges(2).Build())),
	)
}

// The first attempt succeeds long before a second is due.
func BenchmarkHedgeOpen(b *testing.B) {
	workload{}.compare(b, contender{"retry", func(op *operation) func() error {
		fn, policy := op.contextValue, retry.MustPolicy(retry.MaxRetries(2))
		return func() error {
			_, release, err := retry.HedgeOpen(endless, time.Minute, fn, func(int) {}, policy)
			release()
			return err
		}
	}})
}

// BenchmarkSeq reads a source that never fails. No peer retries a sequence.
func BenchmarkSeq(b *testing.B) {
	type opener = func(context.Context, *int) iter.Seq2[int, error]
	for _, items := range []int{10, 10_000} {
		reader := func(lib string, wrap func(opener) iter.Seq2[int, error]) contender {
			return contender{lib, func(op *operation) func() error {
				seq := wrap(func(context.Context, *int) iter.Seq2[int, error] {
					return func(yield func(int, error) bool) {
						for i := 0; i < items && yield(i, nil); {
							i++
						}
					}
				})
				return func() error {
					for _, err := range seq {
						if err != nil {
							return err
						}
					}
					return op.plain()
				}
			}}
		}
		b.Run(fmt.Sprint("items=", items), func(b *testing.B) {
			workload{}.compare(b,
				reader("bare", func(open opener) iter.Seq2[int, error] { return open(endless, nil) }),
				reader("retry", func(open opener) iter.Seq2[int, error] { return retry.Seq(endless, open) }))
		})
	}
}
