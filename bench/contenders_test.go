package bench

import (
	"context"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	eapache "github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retry/retry"
)

// retriesAllowed is the count in every contender's policy.
const retriesAllowed = 5

// reused gives each library a policy that is built once: five retries of any
// error, with a fixed wait. Whatever a peer does by default beyond that is
// switched off.
func reused(ctx context.Context, wait time.Duration) []contender {
	return append([]contender{reusedRetry(ctx, wait)}, reusedPeers(ctx, wait)...)
}

func reusedPeers(ctx context.Context, wait time.Duration) []contender {
	return []contender{
		reusedCenkalti(ctx, wait),
		reusedAvast(ctx, wait),
		reusedSethvargo(ctx, wait),
		reusedEapache(ctx, wait),
		reusedFailsafe(failsafeExecutor(ctx, failsafeBuilder[any](wait))),
	}
}

func retryPolicy(wait time.Duration, extra ...retry.Option) *retry.Policy {
	return retry.MustPolicy(append(extra, retry.MaxRetries(retriesAllowed), retry.Fixed(wait))...)
}

func reusedRetry(ctx context.Context, wait time.Duration, extra ...retry.Option) contender {
	policy := retryPolicy(wait, extra...)
	return contender{"retry", func(op *operation) func() error {
		fn := op.withContext
		return func() error { return policy.Do(ctx, fn) }
	}}
}

func cenkaltiOptions(wait time.Duration, extra ...cenkalti.RetryOption) []cenkalti.RetryOption {
	return append([]cenkalti.RetryOption{
		cenkalti.WithMaxTries(retriesAllowed + 1),
		cenkalti.WithBackOff(cenkalti.NewConstantBackOff(wait)),
		cenkalti.WithMaxElapsedTime(0), // spares two readings of the clock a retry
	}, extra...)
}

func reusedCenkalti(ctx context.Context, wait time.Duration, extra ...cenkalti.RetryOption) contender {
	opts := cenkaltiOptions(wait, extra...)
	return contender{"cenkalti", func(op *operation) func() error {
		fn := op.value
		return func() error {
			_, err := cenkalti.Retry(ctx, fn, opts...)
			return err
		}
	}}
}

// avastRetrier has a result type, since avast's Retrier without one goes
// through an extra closure.
func avastRetrier[T any](ctx context.Context, wait time.Duration, extra ...avast.Option) *avast.RetrierWithData[T] {
	return avast.NewWithData[T](append([]avast.Option{
		avast.Context(ctx),
		avast.Attempts(retriesAllowed + 1),
		avast.Delay(wait),
		avast.DelayType(avast.FixedDelay),
		avast.LastErrorOnly(true),                       // spares the list of errors
		avast.RetryIf(func(error) bool { return true }), // spares the search for Unrecoverable
	}, extra...)...)
}

func reusedAvast(ctx context.Context, wait time.Duration, extra ...avast.Option) contender {
	retrier := avastRetrier[int](ctx, wait, extra...)
	return contender{"avast", func(op *operation) func() error {
		fn := op.value
		return func() error {
			_, err := retrier.Do(fn)
			return err
		}
	}}
}

// sethvargoWait stands for NewConstant, which refuses a wait of zero. The count
// around it keeps state, so each call has to make its own.
func sethvargoWait(wait time.Duration) sethvargo.Backoff {
	return sethvargo.BackoffFunc(func() (time.Duration, bool) { return wait, false })
}

//go:noinline
func reusedSethvargo(ctx context.Context, wait time.Duration) contender {
	constant := sethvargoWait(wait)
	return contender{"sethvargo", func(op *operation) func() error {
		fn := op.markedValue
		return func() error {
			_, err := sethvargo.DoValue(ctx, sethvargo.WithMaxRetries(retriesAllowed, constant), fn)
			return err
		}
	}}
}

func eapacheRetrier(wait time.Duration) *eapache.Retrier {
	return eapache.New(eapache.ConstantBackoff(retriesAllowed, wait), nil)
}

func reusedEapache(ctx context.Context, wait time.Duration) contender {
	retrier := eapacheRetrier(wait)
	return contender{"eapache", func(op *operation) func() error {
		fn := op.numbered // Run and RunCtx wrap RunFn
		return func() error { return retrier.RunFn(ctx, fn) }
	}}
}

func failsafeBuilder[T any](wait time.Duration) retrypolicy.Builder[T] {
	return retrypolicy.NewBuilder[T]().WithMaxRetries(retriesAllowed).WithDelay(wait)
}

func failsafeExecutor[T any](ctx context.Context, builder retrypolicy.Builder[T]) failsafe.Executor[T] {
	return failsafe.With(builder.Build()).WithContext(ctx)
}

//go:noinline
func reusedFailsafe(executor failsafe.Executor[any]) contender {
	return contender{"failsafe", func(op *operation) func() error {
		fn := op.plain
		return func() error { return executor.Run(fn) }
	}}
}

// waiters are the libraries and, as the floor, a loop written by hand around one
// timer.
//
//go:noinline
func waiters(ctx context.Context, wait time.Duration) []contender {
	return append(reused(ctx, wait), contender{"bare", func(op *operation) func() error {
		return func() error {
			var timer *time.Timer
			for op.plain() != nil {
				if timer == nil {
					timer = time.NewTimer(wait)
				} else {
					timer.Reset(wait)
				}
				select {
				case <-timer.C:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		}
	}})
}
