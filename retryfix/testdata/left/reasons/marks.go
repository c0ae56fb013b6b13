package reasons

import (
	"context"
	"errors"
	"io"

	"github.com/avast/retry-go/v4"
	"github.com/cenkalti/backoff/v4"
	backoff5 "github.com/cenkalti/backoff/v5"

	"example.com/fixtures/left/marker"
)

var errBroken = errors.New("broken")

func markInAnotherPackage() error {
	return backoff.Retry(func() error { return marker.Fetch() }, &backoff.ZeroBackOff{}) // want `marker.Fetch may return a Permanent mark`
}

func fatal() error { return backoff.Permanent(io.EOF) }

func sharesMarkWithCallThatStays(b backoff.BackOff) {
	_ = backoff.Retry(fatal, b)                      // want `what b holds is decided elsewhere`
	_ = backoff.Retry(fatal, &backoff.ZeroBackOff{}) // want `it shares a mark with the call at marks.go:\d+`
}

func inspected() error { return backoff.Permanent(io.EOF) }

func looksForMark() bool {
	var permanent *backoff.PermanentError
	return errors.As(inspected(), &permanent)
}

func markIsLookedFor() error {
	return backoff.Retry(inspected, &backoff.ZeroBackOff{}) // want `its marks may be needed by the PermanentError`
}

func hint(ctx context.Context) (int, error) {
	return backoff5.Retry(ctx, func() (int, error) { return 0, backoff5.RetryAfter(1) }) // want `replaces the wait and restarts the schedule`
}

func markOfAnotherLibrary() error {
	return retry.Do(func() error { return backoff.Permanent(io.EOF) }) // want `is of another library`
}

func conditionOverridesMark() error {
	return retry.Do(func() error { return retry.Unrecoverable(io.EOF) }, retry.RetryIf(isMissing)) // want `its RetryIf overrides the mark`
}

func marksNil() error {
	return retry.Do(func() error { return retry.Unrecoverable(nil) }) // want `makes an error of nil`
}

func markEndsTwoCalls() error {
	return retry.Do(func() error { // want `ends an inner call and this one too`
		return retry.Do(func() error { return retry.Unrecoverable(io.EOF) }, retry.Attempts(0)) // want `it shares a mark`
	})
}
