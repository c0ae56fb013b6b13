package dropped

import (
	"context"

	"github.com/cenkalti/backoff/v5"
)

func aContextThatCannotEnd(fetch func() (int, error)) {
	ctx := context.Background()
	_, _ = backoff.Retry(ctx, fetch) // want `can be rewritten`
}

func onlyTheValue(ctx context.Context, fetch func() (int, error)) error {
	_, err := backoff.Retry(ctx, fetch) // want `can be rewritten`
	return err
}
