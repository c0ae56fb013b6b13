// Package wrapper retries functions that the package caller marks.
package wrapper

import "github.com/cenkalti/backoff/v4"

func Retry(op func() error) error {
	return backoff.Retry(op, &backoff.ZeroBackOff{}) // want `other packages supply its function, and .*/caller makes marks`
}

type Sender interface{ Send() error }

func Deliver(s Sender) error {
	return backoff.Retry(s.Send, &backoff.ZeroBackOff{}) // want `it calls Send through an interface, and .*/caller has such a method`
}
