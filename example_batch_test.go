package retry_test

import (
	"context"
	"fmt"
	"time"

	"github.com/retry/retry"
)

// sendAll sends items, and then only those that failed. With an error, it
// returns the ones that were never accepted.
func sendAll(ctx context.Context, items []string, send func(context.Context, []string) (failed []string)) ([]string, error) {
	err := retry.Do(ctx, func(ctx context.Context) error {
		sent := len(items)
		if items = send(ctx, items); len(items) == 0 {
			return nil
		}
		err := fmt.Errorf("%d of %d items failed", len(items), sent)
		if len(items) < sent {
			return retry.Progress(err) // the count is for attempts that achieve nothing
		}
		return err
	}, retry.MaxRetries(2), retry.Exponential(5*time.Millisecond, time.Second))
	return items, err
}

// A batch is retried for as long as it shrinks.
func Example_batch() {
	send := func(_ context.Context, items []string) (failed []string) {
		fmt.Println("sending", items)
		if items[0] == "oversized" {
			return items
		}
		return items[min(2, len(items)):] // throttled after two
	}
	fmt.Println(sendAll(context.Background(), []string{"a", "b", "c", "d", "e", "f", "oversized"}, send))
	// Output:
	// sending [a b c d e f oversized]
	// sending [c d e f oversized]
	// sending [e f oversized]
	// sending [oversized]
	// sending [oversized]
	// [oversized] retry: max retries reached after 5 attempts: 1 of 1 items failed
}
