// Package names has taken the names that a rewrite would use.
package names

import (
	"net/url"

	"github.com/cenkalti/backoff/v4"
)

func retry(context string) (*url.URL, error) {
	parse := func() (*url.URL, error) { return url.Parse(context) }
	_, _ = parse()
	return backoff.RetryWithData(parse, backoff.NewExponentialBackOff()) // want `can be rewritten`
}
