// This program succeeds only after an installed retryfix has rewritten it.
package main

import (
	"io"
	"log"
	"strings"

	"github.com/cenkalti/backoff/v4"
)

func main() {
	attempts := 0
	err := backoff.Retry(func() error {
		attempts++
		return io.EOF
	}, backoff.WithMaxRetries(&backoff.ZeroBackOff{}, 2))
	if attempts != 3 || !strings.Contains(err.Error(), "max retries reached") {
		log.Fatalf("the call gave %v after %d attempts", err, attempts)
	}
}
