// Package marker makes marks for other packages' calls.
package marker

import (
	"io"

	"github.com/cenkalti/backoff/v4"
)

func Fetch() error { return fatal() }

func fatal() error { return backoff.Permanent(io.EOF) }

// Twice hands its function to the old library.
func Twice(op backoff.Operation) error {
	return backoff.Retry(op, backoff.WithMaxRetries(&backoff.ZeroBackOff{}, 1)) // want `Twice invites its callers to use marks`
}
