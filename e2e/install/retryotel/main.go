// This program uses retryotel, as an installed dependency.
package main

import (
	"context"
	"errors"
	"io"
	"log"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
)

func main() {
	err := retry.Do(context.Background(), func(context.Context) error { return io.EOF }, retry.Fixed(0), retryotel.Instrument(nil))
	if !errors.Is(err, retry.ErrMaxRetries) {
		log.Fatalf("the call gave %v", err)
	}
}
