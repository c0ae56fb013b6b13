package comments

import (
	"context"
	"log"
	"time"

	"github.com/avast/retry-go/v4"
	"github.com/cenkalti/backoff/v4"
)

func statements(ctx context.Context, ping func(context.Context) error) error {
	// The database takes a while to start.
	b := backoff.NewExponentialBackOff()
	// Stay under the probe's period.
	b.MaxInterval = 2 * time.Second
	b.MaxElapsedTime = time.Minute // the pod is killed after that

	return backoff.RetryNotify(func() error { // want `can be rewritten`
		// A ping is enough.
		return ping(ctx)
	}, backoff.WithContext(b, ctx), func(err error, wait time.Duration) {
		log.Print(err, wait) // for the operator
	})
}

func arguments(ctx context.Context, send func() error) error {
	return retry.Do( // want `can be rewritten`
		send,
		// The server allows three.
		retry.Attempts(3),
		retry.Delay(time.Second), // its own timeout
		retry.DelayType(retry.FixedDelay),
		retry.LastErrorOnly(true), /* the others repeat it */
		retry.Context(ctx),
	)
}

// schedule is shared by the calls to the registry.
func schedule() backoff.BackOff {
	b := backoff.NewConstantBackOff(time.Second) // it asks for this
	return backoff.WithMaxRetries(b, 5)
}

func helper(pull func() error) error {
	return backoff.Retry(pull, schedule()) // want `can be rewritten`
}

func oddPlaces(send func() error) error {
	return retry.Do(retry.RetryableFunc( /* converted */ send), retry.RetryIf(func(err error) bool { // want `can be rewritten`
		return retry.IsRecoverable(err) && // the caller has gone
			err != context.Canceled
	}))
}

func afterTheDot(send func() error) error {
	return backoff.Retry(func() error { // want `can be rewritten`
		return backoff. // never twice
				Permanent(send())
	}, &backoff.ZeroBackOff{})
}

func afterTheBrace(send func() error) error { //nolint:unparam
	b := backoff.NewConstantBackOff(time.Second)

	return backoff.Retry(send, b) // want `can be rewritten`
}

func inACase(ready <-chan struct{}, send func() error) error {
	select {
	case <-ready:
		b := backoff.NewConstantBackOff(time.Second)

		return backoff.Retry(send, b) // want `can be rewritten`
	default:
		return nil
	}
}

func besideTheShape(send func() error) error {
	return retry.Do(send, // want `can be rewritten`
		retry.Attempts(3),
		retry.DelayType(retry.BackOffDelay), // each wait doubles
	)
}

func besideALiteral(send func() error) error {
	b := &backoff.ZeroBackOff{} // the lock is held only briefly

	return backoff.Retry(send, backoff.WithMaxRetries(b, 3)) // want `can be rewritten`
}
