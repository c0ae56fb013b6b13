package marks

import (
	"context"
	"errors"
	"fmt"
	"io"

	avast "github.com/avast/retry-go/v4"
	"github.com/cenkalti/backoff/v4"
	"github.com/retry/retry"

	"example.com/fixtures/checks/marks/wrapper"
	"example.com/fixtures/left/marker"
)

func direct(ctx context.Context) error {
	return retry.Do(ctx, func(context.Context) error {
		return fmt.Errorf("reading: %w", backoff.Permanent(io.EOF)) // want `does not know the Permanent mark of cenkalti/backoff/v4`
	})
}

func load(context.Context) (int, error) { return 0, avast.Unrecoverable(io.EOF) } // want `the Unrecoverable mark of avast/retry-go/v4`

func inAnotherFunction(ctx context.Context) (int, error) { return retry.Retry(ctx, load) }

func inAnotherPackage(ctx context.Context, policy *retry.Policy) error {
	return policy.Do(ctx, func(context.Context) error { return marker.Fetch() }) // want `Fetch may return a Permanent mark`
}

func throughWrapper() error {
	return wrapper.Retry(func() error { return &backoff.PermanentError{Err: io.EOF} }) // want `the PermanentError mark`
}

func reported(loop *retry.Loop) {
	err := backoff.Permanent(io.EOF) // want `the Permanent mark`
	loop.Report(err)
}

func takenOffByItsOwnLibrary(ctx context.Context) error {
	return retry.Do(ctx, func(context.Context) error {
		op := func() error { return backoff.Permanent(io.EOF) }
		return errors.Join(backoff.Retry(op, &backoff.ZeroBackOff{}), marker.Twice(marker.Fetch))
	})
}

func markedTwice(ctx context.Context) error {
	return retry.Do(ctx, func(context.Context) error { return retry.Stop(backoff.Permanent(io.EOF)) })
}

func testedByCondition(ctx context.Context) error {
	return retry.Do(ctx, func(context.Context) error { return avast.Unrecoverable(io.EOF) }, retry.If(avast.IsRecoverable))
}

func describe(err error) error {
	switch err := err.(type) {
	case nil:
		return nil
	default:
		return fmt.Errorf("loading: %w", err)
	}
}

func sharesOnlyAHelper(ctx context.Context) {
	_ = describe(backoff.Permanent(io.EOF))
	_ = retry.Do(ctx, func(context.Context) error { return describe(io.EOF) })
}
