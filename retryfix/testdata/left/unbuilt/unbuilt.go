package unbuilt

import "github.com/cenkalti/backoff/v4"

func connect() error {
	return backoff.Retry(dial, &backoff.ZeroBackOff{}) // want `dial_plan9.go is not in this build`
}
