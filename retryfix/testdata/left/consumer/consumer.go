package consumer

import (
	"github.com/cenkalti/backoff/v4"

	"example.com/fixtures/left/shared"
)

func load() error {
	return backoff.Retry(shared.Load, &backoff.ZeroBackOff{}) // want `shared.Load may return a Permanent mark`
}
