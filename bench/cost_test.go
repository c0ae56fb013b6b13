package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	eapache "github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retry/retry"
)

// endless is a context that cannot end, unlike a benchmark's own.
var endless = context.Background()

// Each call names a count and a capped exponential schedule.
func BenchmarkSuccessOptionsAtCall(b *testing.B) {
	const base, limit = 100 * time.Millisecond, 30 * time.Second
	ctx := endless
	workload{}.compare(b,
		bareCall(ctx),
		contender{"retry", func(op *operation) func() error {
			fn := op.withContext
			return func() error {
				return retry.Do(ctx, fn, retry.MaxRetries(retriesAllowed), retry.Exponential(base, limit))
			}
		}},
		contender{"cenkalti", func(op *operation) func() error {
			fn := op.value
			return func() error {
				_, err := cenkalti.Retry(ctx, fn, cenkalti.WithMaxTries(retriesAllowed+1),
					cenkalti.WithBackOff(&cenkalti.ExponentialBackOff{InitialInterval: base, Multiplier: 2, MaxInterval: limit}))
				return err
			}
		}},
		contender{"avast", func(op *operation) func() error {
			fn := op.value
			return func() error {
				_, err := avast.NewWithData[int](avast.Context(ctx), avast.Attempts(retriesAllowed+1), avast.Delay(base), avast.MaxDelay(limit)).Do(fn)
				return err
			}
		}},
		contender{"sethvargo", func(op *operation) func() error {
			fn := op.markedValue
			return func() error {
				// Five retries never reach the cap, so its wrapper is spared.
				_, err := sethvargo.DoValue(ctx, sethvargo.WithMaxRetries(retriesAllowed, sethvargo.NewExponential(base)), fn)
				return err
			}
		}},
		contender{"eapache", func(op *operation) func() error {
			fn := op.numbered
			return func() error {
				return eapache.New(eapache.LimitedExponentialBackoff(retriesAllowed, base, limit), nil).RunFn(ctx, fn)
			}
		}},
		contender{"failsafe", func(op *operation) func() error {
			fn := op.plain
			return func() error {
				return failsafe.With(retrypolicy.NewBuilder[any]().WithMaxRetries(retriesAllowed).WithBackoff(base, limit).Build()).Run(fn)
			}
		}},
	)
}

func BenchmarkSuccessReusedPolicy(b *testing.B) {
	workload{}.compare(b, append(reused(endless, time.Second), bareCall(endless))...)
}

func BenchmarkThreeFailures(b *testing.B) {
	workload{failures: 3}.compare(b, reused(endless, 0)...)
}

// A firedTimer never waits.
type firedTimer chan time.Time

func (t firedTimer) After(time.Duration) <-chan time.Time { return t }

// Most of a peer's cost in BenchmarkThreeFailures is a timer set to zero. avast
// alone lets the caller replace it.
func BenchmarkThreeFailuresTimerReplaced(b *testing.B) {
	fired := make(firedTimer)
	close(fired)
	workload{failures: 3}.compare(b, reusedRetry(endless, 0), reusedAvast(endless, 0, avast.WithTimer(fired)))
}

func BenchmarkFiveTimers(b *testing.B) {
	workload{failures: 5}.compare(b, waiters(endless, time.Nanosecond)...)
}

func BenchmarkFiveTimersCancelable(b *testing.B) {
	workload{failures: 5}.compare(b, waiters(b.Context(), time.Nanosecond)...)
}

func BenchmarkGivingUp(b *testing.B) {
	workload{failures: retriesAllowed + 1, givesUp: true}.compare(b, reused(endless, 0)...)
}

func distantDeadline(b *testing.B) context.Context {
	ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
	b.Cleanup(cancel)
	return ctx
}

func BenchmarkDeadlineSuccess(b *testing.B) {
	workload{}.compare(b, reused(distantDeadline(b), 0)...)
}

func BenchmarkDeadlineThreeFailures(b *testing.B) {
	workload{failures: 3}.compare(b, reused(distantDeadline(b), 0)...)
}

func BenchmarkWrappedErrors(b *testing.B) {
	err := errAttempt
	for layer := range 20 {
		err = fmt.Errorf("layer %d: %w", layer, err)
	}
	workload{failures: 3, err: err}.compare(b, reused(endless, 0)...)
}

func BenchmarkParallelSuccess(b *testing.B) {
	workload{}.compareParallel(b, reused(endless, 0)...)
}

func BenchmarkParallelThreeFailures(b *testing.B) {
	workload{failures: 3}.compareParallel(b, reused(endless, 0)...)
}
