package reasons

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/avast/retry-go/v4"
	"github.com/cenkalti/backoff/v4"
	ours "github.com/retry/retry"
)

func work() error { return nil }

func compares() bool {
	err := backoff.Retry(work, &backoff.ZeroBackOff{}) // want `a comparison at results.go:\d+ relies on the bare last error`
	return err == io.EOF
}

func switches() {
	switch backoff.Retry(work, &backoff.ZeroBackOff{}) { // want `a comparison at`
	case nil, io.EOF:
	}
}

func asserts() bool {
	err := backoff.Retry(work, &backoff.ZeroBackOff{}) // want `a type assertion at`
	_, ok := err.(*fs.PathError)
	return ok
}

func isMissing(err error) bool { return os.IsNotExist(err) }

func handsToHelper() bool {
	return isMissing(backoff.Retry(work, &backoff.ZeroBackOff{})) // want `IsNotExist at`
}

func returns() (n int, err error) {
	err = backoff.Retry(work, &backoff.ZeroBackOff{}) // want `a comparison at`
	return
}

func callerCompares() bool {
	_, err := returns()
	return err != io.EOF
}

func comparesText() bool {
	err := backoff.Retry(work, &backoff.ZeroBackOff{}) // want `a test of the error's text`
	return err != nil && err.Error() == "EOF"
}

func comparesAnotherError() bool {
	err := backoff.Retry(work, &backoff.ZeroBackOff{}) // want `can be rewritten`
	if err != nil {
		return errors.Is(err, io.EOF)
	}
	err = work()
	return err == io.EOF
}

func asksTheContext(parent context.Context) bool {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	err := retry.Do(work, retry.Context(ctx)) // want `parent.Err\(\) at results.go:\d+ expects the call to last until the deadline`
	return err != nil && parent.Err() != nil
}

func insideDefaultCall(ctx context.Context) error {
	return ours.Do(ctx, func(context.Context) error {
		return backoff.Retry(work, &backoff.ZeroBackOff{}) // want `would no longer retry it once it gives up`
	})
}

func insideCallWithLimit(ctx context.Context) error {
	return ours.Do(ctx, func(context.Context) error {
		return backoff.Retry(work, &backoff.ZeroBackOff{}) // want `can be rewritten`
	}, ours.MaxRetries(2))
}

func outerConditionCompares() error {
	return retry.Do(func() error { // want `can be rewritten`
		return backoff.Retry(work, &backoff.ZeroBackOff{}) // want `a comparison at`
	}, retry.RetryIf(func(err error) bool { return err == io.EOF }))
}

func searchesEveryAttempt() bool {
	return errors.Is(retry.Do(work), io.EOF) // want `keeping that takes another statement`
}

func wantsTheList() bool {
	var list retry.Error
	return errors.As(retry.Do(work), &list) // want `looks for avast's list of errors`
}

func comparesInField() bool {
	result := struct{ err error }{err: backoff.Retry(work, &backoff.ZeroBackOff{})} // want `a comparison at`
	return result.err == io.EOF
}

func comparesInList(errs []error) bool {
	errs = append(errs, backoff.Retry(work, &backoff.ZeroBackOff{})) // want `a comparison at`
	return errs[0] == io.EOF
}

func comparesFromChannel(done chan error) bool {
	done <- backoff.Retry(work, &backoff.ZeroBackOff{}) // want `a comparison at`
	return <-done == io.EOF
}

func comparesSavedText() bool {
	text := backoff.Retry(work, &backoff.ZeroBackOff{}).Error() // want `a test of the error's text`
	return text == "EOF"
}

func wrapsAndUnwraps() bool {
	return errors.Unwrap(fmt.Errorf("load: %w", backoff.Retry(work, &backoff.ZeroBackOff{}))) == io.EOF // want `Unwrap at`
}

func comparesItsOwnWrapper() bool {
	return fmt.Errorf("load: %w", backoff.Retry(work, &backoff.ZeroBackOff{})) == io.EOF // want `can be rewritten`
}

func argumentsFromCall(pair func() (backoff.BackOff, context.Context)) error {
	return backoff.Retry(work, backoff.WithContext(pair())) // want `are the results of another call`
}
