package cenkalti4

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/fixtures/world"
)

func defaults(_ context.Context, w *world.World) error {
	return backoff.Retry(w.Try, backoff.NewExponentialBackOff())
}

func constant(ctx context.Context, w *world.World) error {
	return backoff.Retry(func() error {
		if ctx.Value("trace") != nil {
			w.Log("traced")
		}
		return w.Try()
	}, backoff.WithContext(backoff.WithMaxRetries(backoff.NewConstantBackOff(time.Second), 3), ctx))
}

func contextInsideCount(ctx context.Context, w *world.World) error {
	return backoff.Retry(w.Try, backoff.WithMaxRetries(backoff.WithContext(&backoff.ConstantBackOff{Interval: w.Any}, ctx), uint64(w.Count)))
}

func negativeCountIsNoLimit(_ context.Context, w *world.World) error {
	return backoff.Retry(w.Try, backoff.WithMaxRetries(&backoff.ZeroBackOff{}, uint64(w.Signed)))
}

func noRetries(_ context.Context, w *world.World) error {
	return backoff.Retry(w.Try, backoff.WithMaxRetries(new(backoff.ZeroBackOff), 0))
}

func stopAtOnce(_ context.Context, w *world.World) error {
	return backoff.Retry(w.Try, &backoff.StopBackOff{})
}

func severalStatements(ctx context.Context, w *world.World) error {
	b := backoff.NewExponentialBackOff()
	b.InitialInterval = w.Delay
	b.MaxInterval = w.Cap
	b.Multiplier = 2
	b.RandomizationFactor = 0
	b.MaxElapsedTime = w.Limit
	b.Reset()
	return backoff.RetryNotify(w.Try, backoff.WithContext(b, ctx), func(err error, wait time.Duration) {
		w.Notify(err, wait)
	})
}

func constructorOptions(ctx context.Context, w *world.World) error {
	b := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(200*time.Millisecond),
		backoff.WithMaxInterval(2*time.Second),
		backoff.WithRandomizationFactor(0),
		backoff.WithMaxElapsedTime(0),
	)
	return w.Result(backoff.RetryNotifyWithData(w.Get, backoff.WithContext(b, ctx), w.Notify))
}

func capBelowDelay(_ context.Context, w *world.World) error {
	b := backoff.NewExponentialBackOff(backoff.WithMaxInterval(100*time.Millisecond), backoff.WithRandomizationFactor(0))
	return backoff.Retry(w.Try, b)
}

func unknownCap(_ context.Context, w *world.World) error {
	b := backoff.NewExponentialBackOff(backoff.WithInitialInterval(w.Delay), backoff.WithMaxInterval(w.Any), backoff.WithRandomizationFactor(0))
	return backoff.Retry(w.Try, b)
}

func jitterFromVariables(_ context.Context, w *world.World) error {
	b := backoff.NewExponentialBackOff(backoff.WithInitialInterval(w.Delay), backoff.WithMaxInterval(w.Cap))
	return backoff.Retry(w.Try, b)
}

const firstDelay = 40 * time.Millisecond

func narrowJitter(_ context.Context, w *world.World) error {
	b := &backoff.ExponentialBackOff{
		InitialInterval:     firstDelay,
		RandomizationFactor: 0.2,
		Multiplier:          backoff.DefaultMultiplier,
		MaxInterval:         time.Second,
		Clock:               backoff.SystemClock,
	}
	return backoff.Retry(w.Try, backoff.WithMaxRetries(b, 10))
}

func wrappedStepByStep(ctx context.Context, w *world.World) error {
	var b backoff.BackOff = backoff.NewConstantBackOff(w.Delay)
	b = backoff.WithMaxRetries(b, 4)
	b = backoff.WithContext(b, ctx)
	operation := func() error { return w.Try() }
	return backoff.Retry(operation, b)
}

func settingsUnderConditions(ctx context.Context, w *world.World) error {
	exp := backoff.NewExponentialBackOff()
	exp.RandomizationFactor = 0
	if w.Flag {
		exp.MaxInterval = 2 * time.Second
	}
	var b backoff.BackOff = exp
	if w.Signed > 0 {
		b = backoff.WithMaxRetries(b, uint64(w.Signed))
	}
	w.Log(exp.MaxInterval)
	return backoff.Retry(w.Try, backoff.WithContext(b, ctx))
}

func attemptReadsSetting(_ context.Context, w *world.World) error {
	b := backoff.NewConstantBackOff(w.Delay)
	return backoff.Retry(func() error {
		w.Log(b.Interval)
		return w.Try()
	}, b)
}

func settingChangesAfterwards(_ context.Context, w *world.World) error {
	delay := w.Delay
	b := backoff.NewConstantBackOff(delay)
	delay += time.Hour
	w.Log(delay)
	return backoff.Retry(w.Try, backoff.WithMaxRetries(b, 3))
}

func logged(w *world.World, d time.Duration) time.Duration {
	w.Log("computed", d)
	return d
}

func settingIsComputedOnce(_ context.Context, w *world.World) error {
	b := backoff.WithMaxRetries(backoff.NewConstantBackOff(logged(w, w.Delay)), 2)
	if err := backoff.Retry(w.Try, b); err != nil {
		return backoff.Retry(w.Try, b)
	}
	return nil
}

func classify(err error) error {
	if errors.Is(err, world.ErrFatal) {
		return backoff.Permanent(err)
	}
	return err
}

type trier interface{ try() error }

type client struct{ w *world.World }

func (c client) try() error { return classify(c.w.Try()) }

func markBehindInterface(ctx context.Context, w *world.World) error {
	var t trier = client{w}
	return backoff.Retry(t.try, backoff.WithContext(backoff.NewConstantBackOff(time.Second), ctx))
}

func wrappedMark(_ context.Context, w *world.World) error {
	return backoff.Retry(func() error {
		if err := classify(w.Try()); err != nil {
			return fmt.Errorf("trying: %w", err)
		}
		return nil
	}, backoff.NewConstantBackOff(time.Second))
}

func comparesMarkedError(_ context.Context, w *world.World) error {
	err := backoff.Retry(func() error {
		err := w.Try()
		if err == world.ErrFatal {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithMaxRetries(&backoff.ZeroBackOff{}, 5))
	w.Log(err == world.ErrFatal)
	return err
}

func nestedCalls(_ context.Context, w *world.World) error {
	return backoff.Retry(func() error {
		return backoff.Retry(func() error { return classify(w.Try()) }, backoff.WithMaxRetries(backoff.NewConstantBackOff(time.Millisecond), 1))
	}, backoff.WithMaxRetries(backoff.NewConstantBackOff(time.Second), 2))
}

func withRetries(op func() error, notify backoff.Notify) error {
	return backoff.RetryNotify(op, backoff.WithMaxRetries(backoff.NewConstantBackOff(time.Second), 5), notify)
}

func throughWrapper(_ context.Context, w *world.World) error {
	op := func() error { return classify(w.Try()) }
	if w.Flag {
		return withRetries(op, nil)
	}
	return withRetries(op, w.Notify)
}

func newSchedule(ctx context.Context, limit time.Duration) backoff.BackOff {
	b := backoff.NewExponentialBackOff()
	b.RandomizationFactor = 0
	b.MaxElapsedTime = limit
	return backoff.WithContext(b, ctx)
}

func scheduleFromHelper(ctx context.Context, w *world.World) error {
	return backoff.Retry(w.Try, newSchedule(ctx, w.Limit))
}

func helperAndCount(ctx context.Context, w *world.World) error {
	return backoff.Retry(w.Try, backoff.WithMaxRetries(newSchedule(ctx, w.Limit), uint64(w.Count)))
}

func makeOperation(w *world.World) func() error {
	w.Log("made")
	return w.Try
}

func operationIsComputedOnce(_ context.Context, w *world.World) error {
	return backoff.Retry(makeOperation(w), backoff.WithMaxRetries(&backoff.ZeroBackOff{}, 4))
}

func hookChangesItsParameter(_ context.Context, w *world.World) error {
	return backoff.RetryNotify(w.Try, backoff.NewConstantBackOff(time.Second), func(e error, wait time.Duration) {
		wait *= 2
		w.Notify(e, wait)
	})
}

func markThrough(err *error) {
	if errors.Is(*err, world.ErrFatal) {
		*err = backoff.Permanent(*err)
	}
}

func markThroughPointer(_ context.Context, w *world.World) error {
	return backoff.Retry(func() (err error) {
		defer markThrough(&err)
		return w.Try()
	}, &backoff.ZeroBackOff{})
}

func sendMarked(w *world.World, done chan<- error) { done <- backoff.Permanent(w.Try()) }

func markThroughChannel(_ context.Context, w *world.World) error {
	return backoff.Retry(func() error {
		done := make(chan error)
		go sendMarked(w, done)
		return <-done
	}, &backoff.ZeroBackOff{})
}

type config struct{ wait time.Duration }

func (c *config) reload() { *c = config{time.Hour} }

func settingsChangeOutOfSight(_ context.Context, w *world.World) error {
	c, hosts := &config{time.Second}, map[string]bool{"a": true, "b": true}
	b := backoff.WithMaxRetries(backoff.NewConstantBackOff(c.wait), uint64(len(hosts)))
	c.reload()
	clear(hosts)
	return backoff.Retry(w.Try, b)
}

func operationIsReplaced(_ context.Context, w *world.World) error {
	job := &struct{ try func() error }{w.Try}
	return backoff.RetryNotify(job.try, &backoff.ZeroBackOff{}, func(error, time.Duration) {
		job.try = func() error { return nil }
	})
}

func innerCallHasVariable(_ context.Context, w *world.World) error {
	return backoff.Retry(func() error {
		inner := backoff.WithMaxRetries(&backoff.ZeroBackOff{}, 1)
		return backoff.Retry(w.Try, inner)
	}, backoff.WithMaxRetries(backoff.NewConstantBackOff(time.Second), 2))
}
