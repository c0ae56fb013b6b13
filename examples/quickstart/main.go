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
	price, err := retry.Retry(context.Background(), fetchPrice, // func(context.Context) (int, error)
		retry.If(retry.Is(errUnavailable)), // any other error comes back at once
		retry.MaxElapsed(10*time.Second),   // or MaxRetries(n)
		retry.OnRetry(report))
	if err != nil {
		log.Fatal(err) // errors.Is finds why it gave up, and the last failure
	}
	fmt.Println("price:", price)
}

func report(_ context.Context, e retry.Event) {
	fmt.Printf("attempt %d: %v; waiting %v\n", e.Attempt, e.Err, e.Delay.Round(time.Millisecond))
}

var (
	errUnavailable = errors.New("service unavailable")
	attempts       int
)

// fetchPrice stands for a service that fails three times, then answers.
func fetchPrice(context.Context) (int, error) {
	if attempts++; attempts <= 3 {
		return 0, errUnavailable
	}
	return 42, nil
}
