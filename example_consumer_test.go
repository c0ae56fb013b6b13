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

// A consumer handles the messages of one subscription after another.
type consumer struct {
	subscribe func(context.Context) (subscription, error)
	handle    func(ctx context.Context, message string) error
	setAside  func(ctx context.Context, message string, cause error) error // to a dead-letter queue
}

// run handles messages until ctx ends, or subscribing fails for good.
func (c consumer) run(ctx context.Context) error {
	return retry.Do(ctx, func(ctx context.Context) error {
		messages, err := c.subscribe(ctx)
		if err != nil {
			return err
		}
		lost := io.ErrUnexpectedEOF
		for message := range messages {
			err := retry.Do(ctx, func(ctx context.Context) error { return c.handle(ctx, message) })
			if err != nil && ctx.Err() == nil {
				err = c.setAside(ctx, message, err)
			}
			if err != nil {
				return retry.Transient(err) // a Permanent mark must not stop the consumer
			}
			lost = retry.Progress(io.ErrUnexpectedEOF) // it has served, so the schedule restarts
		}
		return lost
	}, retry.Forever(), retry.Exponential(10*time.Millisecond, 30*time.Second))
}

// A consumer reconnects for as long as it runs, and outlives a bad message.
func Example_reconnectingConsumer() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	connections := [][]string{{"a", "b"}, nil, {"garbled", "last"}}
	err := consumer{
		subscribe: func(context.Context) (subscription, error) {
			messages := connections[0]
			if connections = connections[1:]; messages == nil {
				fmt.Println("refused")
				return nil, errors.New("connection refused")
			}
			fmt.Println("connected")
			return slices.Values(messages), nil
		},
		handle: func(_ context.Context, message string) error {
			switch message {
			case "garbled":
				return retry.Permanent(errors.New("cannot parse"))
			case "last":
				stop()
			}
			fmt.Println("  handled", message)
			return nil
		},
		setAside: func(_ context.Context, message string, cause error) error {
			fmt.Printf("  set aside %s: %v\n", message, cause)
			return nil
		},
	}.run(ctx)
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// connected
	//   handled a
	//   handled b
	// refused
	// connected
	//   set aside garbled: cannot parse
	//   handled last
	// true
}
