package avast4

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/avast/retry-go/v4"

	"example.com/fixtures/world"
)

func defaults(_ context.Context, w *world.World) error {
	return retry.Do(w.Try)
}

func fixedDelay(ctx context.Context, w *world.World) error {
	return retry.Do(w.Try, retry.Context(ctx), retry.Attempts(4), retry.Delay(w.Any), retry.DelayType(retry.FixedDelay), retry.LastErrorOnly(true))
}

func countFromVariable(ctx context.Context, w *world.World) error {
	return retry.Do(w.Try, retry.Context(ctx), retry.Attempts(w.Count), retry.Delay(w.Delay), retry.MaxDelay(w.Any), retry.DelayType(retry.FixedDelay))
}

func doubling(ctx context.Context, w *world.World) error {
	return retry.Do(
		func() error { return w.Try() },
		retry.Context(ctx),
		retry.Attempts(6),
		retry.Delay(w.Delay),
		retry.MaxDelay(w.Any),
		retry.DelayType(retry.BackOffDelay),
		retry.LastErrorOnly(true),
	)
}

func capBelowDelay(_ context.Context, w *world.World) error {
	return retry.Do(w.Try, retry.Delay(time.Minute), retry.MaxDelay(time.Second), retry.LastErrorOnly(true))
}

func searchesEveryAttempt(_ context.Context, w *world.World) error {
	err := retry.Do(w.Try, retry.Attempts(4), steady) // keeps the list
	w.Log(errors.Is(err, world.ErrSlow))
	return err
}

func searchesInCheck(_ context.Context, w *world.World) error {
	if n, err := retry.DoWithData(w.Get, retry.Attempts(4), steady); err != nil {
		w.Log(n, errors.Is(err, world.ErrSlow))
		return err
	}
	return nil
}

func load(w *world.World) error { return retry.Do(w.Try, retry.Attempts(4), steady) }

func callerSearches(_ context.Context, w *world.World) error {
	err := load(w)
	w.Log(errors.Is(err, world.ErrSlow))
	return err
}

func reusesErrorVariable(_ context.Context, w *world.World) (err error) {
	err = retry.Do(func() error {
		err = try(w)
		return err
	}, retry.Attempts(w.Count), steady, lastError)
	return err
}

func noCount(ctx context.Context, w *world.World) error {
	return retry.Do(w.Try, retry.Context(ctx), retry.Attempts(0), retry.DelayType(retry.BackOffDelay), retry.OnRetry(func(n uint, err error) {
		w.OnRetry(n, err)
	}))
}

func hookRunsAfterLastAttempt(ctx context.Context, w *world.World) error {
	if err := retry.Do(w.Try, retry.Context(ctx), retry.Attempts(3), retry.DelayType(retry.FixedDelay), retry.LastErrorOnly(true),
		retry.OnRetry(func(n uint, err error) { w.OnRetry(n, err) })); err != nil {
		return err
	}
	return nil
}

func nilCallbacks(_ context.Context, w *world.World) error {
	var hook retry.OnRetryFunc
	var retryable func(error) bool
	if w.Flag {
		hook, retryable = w.OnRetry, isRetryable
	}
	return retry.Do(w.Try, retry.OnRetry(hook), retry.RetryIf(retryable), retry.Attempts(5), retry.DelayType(retry.FixedDelay))
}

func isRetryable(err error) bool { return !errors.Is(err, world.ErrFatal) }

func try(w *world.World) error {
	err := w.Try()
	if errors.Is(err, world.ErrFatal) {
		return retry.Unrecoverable(err)
	}
	return err
}

func mark(ctx context.Context, w *world.World) error {
	return retry.Do(func() error { return try(w) }, retry.Context(ctx), retry.DelayType(retry.FixedDelay), retry.LastErrorOnly(true), retry.OnRetry(w.OnRetry))
}

func conditionThatKeepsMarks(_ context.Context, w *world.World) error {
	return retry.Do(func() error { return try(w) }, retry.DelayType(retry.FixedDelay), retry.LastErrorOnly(true),
		retry.RetryIf(func(err error) bool { return retry.IsRecoverable(err) && !errors.Is(err, world.ErrSlow) }))
}

func countForOneError(_ context.Context, w *world.World) error {
	return retry.Do(w.Try, retry.Attempts(8), retry.AttemptsForError(2, world.ErrSlow), retry.DelayType(retry.FixedDelay), retry.LastErrorOnly(true), retry.OnRetry(w.OnRetry))
}

func randomDelay(_ context.Context, w *world.World) error {
	return retry.Do(w.Try, retry.DelayType(retry.RandomDelay), retry.MaxJitter(time.Second), retry.LastErrorOnly(true))
}

func fixedAndRandom(_ context.Context, w *world.World) error {
	return retry.Do(w.Try, retry.Delay(time.Second), retry.DelayType(retry.CombineDelay(retry.FixedDelay, retry.RandomDelay)), retry.LastErrorOnly(true))
}

var (
	attempts   = uint(3)
	threeTimes = retry.Attempts(attempts)
	steady     = retry.DelayType(retry.FixedDelay)
	lastError  = retry.LastErrorOnly(true)
)

func sharedOptions(ctx context.Context, w *world.World) error {
	return retry.Do(w.Try, retry.Context(ctx), threeTimes, steady, lastError)
}

func get(w *world.World) (int, error) {
	return retry.DoWithData(w.Get, threeTimes, steady, lastError)
}

func returnedValueIsZeroOnError(_ context.Context, w *world.World) error {
	return w.Result(get(w))
}

func assignedValueIsZeroOnError(_ context.Context, w *world.World) error {
	n, err := retry.DoWithData(func() (int, error) { return w.Get() }, threeTimes, steady, lastError)
	return w.Result(n, err)
}

func valueIsUnusedOnError(_ context.Context, w *world.World) error {
	n, err := retry.DoWithData(w.Get, threeTimes, steady, lastError)
	if err != nil {
		return err
	}
	return w.Result(n, nil)
}

func options(ctx context.Context, w *world.World) []retry.Option {
	return []retry.Option{retry.Context(ctx), retry.Attempts(5), retry.Delay(w.Delay), steady, lastError, retry.OnRetry(w.OnRetry)}
}

func optionsFromHelper(ctx context.Context, w *world.World) error {
	return retry.Do(w.Try, options(ctx, w)...)
}

func nestedCalls(_ context.Context, w *world.World) error {
	return retry.Do(func() error {
		return retry.Do(func() error { return try(w) }, retry.Attempts(2), steady, lastError)
	}, threeTimes, retry.Delay(time.Second), steady, lastError)
}

func searchesWrappedErrors(_ context.Context, w *world.World) error {
	err := retry.Do(w.Try, retry.Attempts(3), retry.DelayType(retry.FixedDelay))
	if err != nil {
		w.Log(errors.Is(fmt.Errorf("load: %w", err), world.ErrSlow))
	}
	return err
}
