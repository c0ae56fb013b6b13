package reasons

import (
	"context"

	"github.com/cenkalti/backoff/v4"
	backoff5 "github.com/cenkalti/backoff/v5"
)

// With no attempt, this would return neither a page nor an error.
func keepsItsOwnError(ctx context.Context, fetch func() (*string, error)) (page *string, err error) {
	_, _ = backoff5.Retry(ctx, func() (*string, error) { // want `its error is dropped`
		page, err = fetch()
		return page, err
	})
	return page, err
}

func keepsOnlyTheValue(ctx context.Context, fetch func() (int, error)) int {
	var status, _ = backoff5.Retry(ctx, fetch) // want `its error is dropped`
	return status
}

func cleansUp(ctx context.Context, release func() error) {
	defer backoff.Retry(release, backoff.WithContext(&backoff.ZeroBackOff{}, ctx)) // want `its error is dropped`
	backoff.Retry(release, backoff.WithContext(&backoff.ZeroBackOff{}, ctx))       // want `its error is dropped`
}
