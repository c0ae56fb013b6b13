// Package leftover still needs avast's package after the rewrite.
package leftover

import (
	"context"

	"github.com/avast/retry-go/v4"
)

func moves(ctx context.Context, op func() error) error {
	return retry.Do(op, retry.Context(ctx), retry.Attempts(2)) // want `can be rewritten`
}

func stays(op func() error, timer retry.Timer) error {
	return retry.Do(op, retry.WithTimer(timer)) // want `a timer of its own`
}
