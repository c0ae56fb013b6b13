// Quickstart retries a flaky function that has a typed result.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/retry/retry"
)

func main() {
	price, err := retry.Retry(context.Background(), fetchPrice,
		retry.OnRetry(func(_ context.Context, e retry.Event) {
			fmt.Printf("attempt %d: %v; waiting %v\n", e.Attempt, e.Err, e.Delay.Round(time.Millisecond))
		}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("price:", price)
}

var attempts int

// fetchPrice stands for a service that fails three times, then answers.
func fetchPrice(context.Context) (int, error) {
	if attempts++; attempts <= 3 {
		return 0, errors.New("service unavailable")
	}
	return 42, nil
}
