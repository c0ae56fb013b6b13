package retry_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retry/retry"
)

// waitForDatabase finds a database that comes up within a minute. The last wait
// is shortened, so that an attempt is made at the very end.
func waitForDatabase(ctx context.Context, ping func(context.Context) error) error {
	return retry.Do(ctx, ping,
		retry.MaxElapsed(time.Minute),
		retry.Exponential(50*time.Millisecond, 2*time.Second),
		retry.AttemptTimeout(5*time.Second))
}

// MaxElapsed takes the place of the default count, which is spent in seconds.
func Example_waitForDatabase() {
	pings := 0
	err := waitForDatabase(context.Background(), func(context.Context) error {
		if pings++; pings < 3 {
			return errors.New("the database system is starting up")
		}
		return nil
	})
	fmt.Println(pings, err)
	// Output: 3 <nil>
}
