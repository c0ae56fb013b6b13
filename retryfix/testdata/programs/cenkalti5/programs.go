package cenkalti5

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"example.com/fixtures/world"
)

func defaults(ctx context.Context, w *world.World) error {
	return w.Result(backoff.Retry(ctx, w.Get))
}

func triesFromVariable(ctx context.Context, w *world.World) error {
	return w.Result(backoff.Retry(ctx, w.Get, backoff.WithBackOff(backoff.NewConstantBackOff(w.Delay)), backoff.WithMaxTries(w.Count)))
}

func zeroTriesIsNoLimit(ctx context.Context, w *world.World) error {
	return w.Result(backoff.Retry(ctx, w.Get, backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(0), backoff.WithMaxElapsedTime(0)))
}

func timeLimit(ctx context.Context, w *world.World) error {
	b := backoff.NewExponentialBackOff()
	b.RandomizationFactor = 0
	b.InitialInterval = w.Delay
	b.MaxInterval = w.Cap
	return w.Result(backoff.Retry(ctx, w.Get, backoff.WithBackOff(b), backoff.WithMaxElapsedTime(w.Limit), backoff.WithNotify(w.Notify)))
}

func negativeTimeIsNoLimit(ctx context.Context, w *world.World) error {
	return w.Result(backoff.Retry(ctx, w.Get, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxElapsedTime(-w.Delay)))
}

func literalWithNoCap(ctx context.Context, w *world.World) error {
	return w.Result(backoff.Retry(ctx, w.Get, backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2})))
}

func literalWithNoMultiplier(ctx context.Context, w *world.World) error {
	b := backoff.ExponentialBackOff{InitialInterval: w.Delay, MaxInterval: time.Minute}
	return w.Result(backoff.Retry(ctx, w.Get, backoff.WithBackOff(&b)))
}

func listOfOptions(ctx context.Context, w *world.World) error {
	options := []backoff.RetryOption{backoff.WithBackOff(backoff.NewConstantBackOff(time.Second))}
	options = append(options, backoff.WithMaxTries(4))
	operation := func() (int, error) {
		n, err := w.Get()
		if errors.Is(err, world.ErrFatal) {
			return n, backoff.Permanent(err)
		}
		return n, err
	}
	return w.Result(backoff.Retry(ctx, operation, options...))
}

func schedule() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 3, MaxInterval: 5 * time.Second}
}

func scheduleFromHelper(ctx context.Context, w *world.World) error {
	return w.Result(backoff.Retry[int](ctx, w.Get, backoff.WithBackOff(schedule()), backoff.WithMaxTries(7)))
}
