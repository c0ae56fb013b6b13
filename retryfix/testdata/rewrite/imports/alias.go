package imports

import (
	"time"

	retry "github.com/cenkalti/backoff/v4"
)

type config struct{ wait time.Duration }

func aliased(c *config, send func() error) error {
	b := retry.NewConstantBackOff(c.wait)
	op := func() error { return send() }
	return retry.Retry(op, b) // want `can be rewritten`
}
