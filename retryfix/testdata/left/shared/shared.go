// Package shared has a mark that the package consumer needs as well.
package shared

import (
	"io"

	"github.com/cenkalti/backoff/v4"
)

func Load() error { return backoff.Permanent(io.EOF) }

func own() error {
	return backoff.Retry(Load, &backoff.ZeroBackOff{}) // want `its marks also go through Load to .*/consumer`
}
