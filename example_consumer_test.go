package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/retry/retry"
)

// A subscription yields messages until its connection is lost.
type subscription = iter.Seq[string]

// consume handles messages until ctx ends.
func consume(ctx context.Context, subscribe func(context.Context) (subscription, error), handle func(context.Context, string) error) error {
	return retry.Do(ctx, func(ctx context.Context) error {
		messages, err := subscribe(ctx)
		if err != nil {
			return err
		}
		lost := io.ErrUnexpectedEOF
		for message := range messages {
			// A connection that has served starts the schedule afresh.
			lost = retry.Progress(io.ErrUnexpectedEOF)

			err := retry.Do(ctx, func(ctx context.Context) error { return handle(ctx, message) })
			if err != nil {
				// The message is given up on. Without Transient, its Permanent
				// mark would stop the consumer too.
				return retry.Progress(retry.Transient(err))
			}
		}
		return lost
	}, retry.Forever(), retry.Exponential(10*time.Millisecond, 30*time.Second))
}

// A consumer reconnects for as long as it runs, and outlives a bad message.
func Example_reconnectingConsumer() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	connections := [][]string{{"a", "b"}, nil, {"garbled"}, {"c", "last"}}
	subscribe := func(context.Context) (subscription, error) {
		messages := connections[0]
		if connections = connections[1:]; messages == nil {
			fmt.Println("refused")
			return nil, errors.New("connection refused")
		}
		fmt.Println("connected")
		return slices.Values(messages), nil
	}
	err := consume(ctx, subscribe, func(_ context.Context, message string) error {
		fmt.Println("  message", message)
		switch message {
		case "garbled":
			return retry.Permanent(errors.New("cannot parse"))
		case "last":
			stop()
		}
		return nil
	})
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// connected
	//   message a
	//   message b
	// refused
	// connected
	//   message garbled
	// connected
	//   message c
	//   message last
	// true
}
