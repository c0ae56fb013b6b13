package bench

import (
	"context"
	"io"
	"log/slog"
	"math"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/timeout"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retry/retry"
)

// hookedPeers are the peers that have a hook for retries, each calling hook.
// What a peer does not pass to its hook is left zero.
func hookedPeers(hook func(attempt int, err error, wait time.Duration)) []contender {
	return []contender{
		reusedCenkalti(endless, 0, cenkalti.WithNotify(func(err error, wait time.Duration) { hook(0, err, wait) })),
		reusedAvast(endless, 0, avast.OnRetry(func(n uint, err error) { hook(int(n)+1, err, 0) })),
		reusedFailsafe(failsafeExecutor(endless, failsafeBuilder[any](0).
			OnRetryScheduled(func(e failsafe.ExecutionScheduledEvent[any]) { hook(e.Attempts(), e.LastError(), e.Delay) }))),
	}
}

func hooked() []contender {
	return append(hookedPeers(func(int, error, time.Duration) {}),
		reusedRetry(endless, 0, retry.OnRetry(func(context.Context, retry.Event) {})))
}

func BenchmarkOnRetrySuccess(b *testing.B)       { workload{}.compare(b, hooked()...) }
func BenchmarkOnRetryThreeFailures(b *testing.B) { workload{failures: 3}.compare(b, hooked()...) }

func BenchmarkOnDone(b *testing.B) {
	workload{}.compare(b,
		reusedRetry(endless, 0, retry.OnDone(func(context.Context, retry.Event) {})),
		reusedFailsafe(failsafeExecutor(endless, failsafeBuilder[any](0)).OnDone(func(failsafe.ExecutionDoneEvent[any]) {})),
	)
}

// No peer takes a logger, so each writes the same record from its hook.
func BenchmarkLogger(b *testing.B) {
	logger := slog.New(slog.NewJSONHandler(io.Discard, nil))
	peers := hookedPeers(func(attempt int, err error, wait time.Duration) {
		logger.LogAttrs(endless, slog.LevelInfo, "retrying",
			slog.String("name", "work"), slog.Int("attempt", attempt), slog.Any("error", err), slog.Duration("delay", wait))
	})
	workload{failures: 3}.compare(b, append(peers, reusedRetry(endless, 0, retry.Name("work"), retry.Logger(logger)))...)
}

// budgeted are the libraries that have a budget, each with one too large to
// refuse a retry.
func budgeted() []contender {
	return []contender{
		reusedRetry(endless, 0, retry.NewBudget(retriesAllowed, math.MaxInt32)),
		reusedAvast(endless, 0, avast.WithFixedTokenBucketThrottle(avast.FixedTokenBucketThrottleConfig{MaxCapacity: math.MaxInt64})),
		reusedFailsafe(failsafeExecutor(endless, failsafeBuilder[any](0).WithBudget(budget.NewBuilder().WithMaxRate(1).Build()))),
	}
}

func BenchmarkBudgetSuccess(b *testing.B)         { workload{}.compare(b, budgeted()...) }
func BenchmarkBudgetThreeFailures(b *testing.B)   { workload{failures: 3}.compare(b, budgeted()...) }
func BenchmarkParallelBudgetSuccess(b *testing.B) { workload{}.compareParallel(b, budgeted()...) }

func BenchmarkMaxElapsed(b *testing.B) {
	workload{}.compare(b,
		reusedRetry(endless, 0, retry.MaxElapsed(time.Minute)),
		reusedCenkalti(endless, 0, cenkalti.WithMaxElapsedTime(time.Minute)),
		contender{"sethvargo", func(op *operation) func() error {
			fn, constant := op.markedValue, sethvargoWait(0)
			return func() error {
				_, err := sethvargo.DoValue(endless, sethvargo.WithMaxDuration(time.Minute, constant), fn)
				return err
			}
		}},
		reusedFailsafe(failsafeExecutor(endless, failsafeBuilder[any](0).WithMaxDuration(time.Minute))),
	)
}

// Only failsafe has such a limit. Under eapache, the fastest of the others, the
// function makes its own context.
func BenchmarkAttemptTimeout(b *testing.B) {
	workload{}.compare(b,
		reusedRetry(endless, 0, retry.AttemptTimeout(time.Minute)),
		contender{"eapache", func(op *operation) func() error {
			retrier := eapacheRetrier(0)
			fn := func(ctx context.Context, _ int) error {
				ctx, cancel := context.WithTimeout(ctx, time.Minute)
				defer cancel()
				return op.withContext(ctx)
			}
			return func() error { return retrier.RunFn(endless, fn) }
		}},
		reusedFailsafe(failsafeExecutor(endless, failsafeBuilder[any](0)).Compose(timeout.New[any](time.Minute))),
	)
}

// paced are the libraries that can slow their calls to a failing dependency.
func paced() []contender {
	return []contender{
		reusedRetry(endless, 0, retry.NewPacer()),
		reusedFailsafe(failsafeExecutor(endless, failsafeBuilder[any](0)).Compose(adaptivethrottler.NewBuilder[any]().Build())),
	}
}

func BenchmarkPacerSuccess(b *testing.B)         { workload{}.compare(b, paced()...) }
func BenchmarkParallelPacerSuccess(b *testing.B) { workload{}.compareParallel(b, paced()...) }

func BenchmarkPacerThreeFailures(b *testing.B) {
	workload{failures: 3}.compare(b, reusedRetry(endless, 0, retry.NewPacer()))
}
