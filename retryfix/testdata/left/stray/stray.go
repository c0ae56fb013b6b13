// Package stray has marks that no call is seen to return.
package stray

import (
	"context"
	"errors"
	"io"

	"github.com/avast/retry-go/v4"
	"github.com/cenkalti/backoff/v4"
	backoff5 "github.com/cenkalti/backoff/v5"
)

type reader struct{}

func (reader) Read([]byte) (int, error) { return 0, backoff.Permanent(io.ErrNoProgress) }

func markComesThroughOtherCode() error {
	return backoff.Retry(func() error { // want `cannot tell where the mark at stray.go:\d+ goes`
		_, err := io.ReadAll(reader{})
		return err
	}, &backoff.ZeroBackOff{})
}

var unused = retry.Unrecoverable(io.EOF) //retryfix:ignore it reaches no call

func markIsIgnored(work func() error) error {
	return retry.Do(work) // want `can be rewritten`
}

func targetIsNoMark(ctx context.Context, work func() (int, error)) bool {
	if _, err := backoff5.Retry(ctx, work); err != nil { // want `can be rewritten`
		return false
	}
	target := &backoff5.PermanentError{}
	return errors.As(io.EOF, &target)
}
