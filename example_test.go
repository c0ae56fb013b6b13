package retry_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/retry/retry"
)

func ExampleDo() {
	attempts := 0
	err := retry.Do(context.Background(), func(context.Context) error {
		attempts++
		return errors.New("connection refused")
	}, retry.MaxRetries(2), retry.Exponential(time.Millisecond, time.Second))

	fmt.Println(err)
	fmt.Println(attempts, errors.Is(err, retry.ErrMaxRetries))
	// Output:
	// retry: max retries reached after 3 attempts: connection refused
	// 3 true
}

func ExampleRetry() {
	attempts := 0
	price, err := retry.Retry(context.Background(), func(context.Context) (int, error) {
		if attempts++; attempts == 1 {
			return 0, errors.New("service unavailable")
		}
		return 42, nil
	})
	fmt.Println(price, err)
	// Output: 42 <nil>
}

func ExampleUntil() {
	progress := 0
	poll := func(context.Context) (int, error) {
		progress += 25
		return progress, nil
	}
	percent, err := retry.Until(context.Background(), poll, func(percent int) bool { return percent == 100 },
		retry.Fixed(time.Millisecond), retry.MaxElapsed(time.Minute))
	fmt.Println(percent, err)
	// Output: 100 <nil>
}

func ExampleWrap() {
	busy := true
	lookUp := func(_ context.Context, id int) (string, error) {
		if busy {
			busy = false
			return "", errors.New("busy")
		}
		return fmt.Sprint("user ", id), nil
	}

	lookUp = retry.Wrap(lookUp, retry.Fixed(time.Millisecond))
	fmt.Println(lookUp(context.Background(), 7))
	// Output: user 7 <nil>
}

func ExampleHedge() {
	replicas := make(chan string, 3)
	replicas <- "stalled"
	replicas <- "healthy"
	replicas <- "healthy"

	answer, err := retry.Hedge(context.Background(), 5*time.Millisecond, func(ctx context.Context) (string, error) {
		replica := <-replicas
		if replica == "stalled" {
			<-ctx.Done()
			return "", ctx.Err()
		}
		return "from a " + replica + " replica", nil
	})
	fmt.Println(answer, err)
	// Output: from a healthy replica <nil>
}

func ExampleHedgeOpen() {
	ctx := context.Background()
	openReplica := func(context.Context) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("rows")), nil }
	read := func() ([]byte, error) {
		body, release, err := retry.HedgeOpen(ctx, 50*time.Millisecond, openReplica, func(loser io.ReadCloser) { loser.Close() })
		defer release()
		if err != nil {
			return nil, err
		}
		defer body.Close()
		return io.ReadAll(body)
	}
	data, err := read()
	fmt.Println(string(data), err)
	// Output: rows <nil>
}

func ExampleSeq() {
	ctx := context.Background()
	type user struct{ ID int }
	requests := 0
	listUsers := func(_ context.Context, afterID int) ([]user, error) {
		if requests++; requests == 2 {
			return nil, io.ErrUnexpectedEOF
		}
		return []user{{1}, {2}, {3}}[afterID:min(3, afterID+2)], nil
	}

	users := retry.Seq(ctx, func(ctx context.Context, last *user) iter.Seq2[user, error] {
		return func(yield func(user, error) bool) {
			afterID := 0
			if last != nil {
				afterID = last.ID
			}
			for {
				page, err := listUsers(ctx, afterID)
				if err != nil {
					yield(user{}, err)
				}
				if err != nil || len(page) == 0 {
					return
				}
				for _, u := range page {
					if afterID = u.ID; !yield(u, nil) {
						return
					}
				}
			}
		}
	})
	for u, err := range users {
		if err != nil {
			log.Fatal(err) // the call has given up
		}
		fmt.Println(u.ID)
	}
	// Output:
	// 1
	// 2
	// 3
}

func ExampleStop() {
	err := retry.Do(context.Background(), func(context.Context) error { return retry.Stop(fs.ErrNotExist) })
	fmt.Println(os.IsNotExist(err)) // it does not unwrap
	// Output: true
}

func ExamplePolicy_Do() {
	policy := retry.MustPolicy(
		retry.Name("save"),
		retry.Exponential(time.Millisecond, time.Second), retry.NoJitter(), retry.MaxRetries(2),
		retry.OnRetry(func(_ context.Context, e retry.Event) {
			fmt.Printf("%s: attempt %d: %v; waiting %v\n", e.Name, e.Attempt, e.Err, e.Delay)
		}))

	fmt.Println(policy.Do(context.Background(), func(context.Context) error { return errors.New("disk busy") }))
	// Output:
	// save: attempt 1: disk busy; waiting 1ms
	// save: attempt 2: disk busy; waiting 2ms
	// retry: max retries reached after 3 attempts: disk busy
}

func ExamplePolicy_Delay() {
	policy := retry.MustPolicy(retry.Exponential(500*time.Millisecond, 1500*time.Millisecond), retry.Factor(1.5), retry.NoJitter())
	fmt.Println(policy.Delay(1), policy.Delay(2), policy.Delay(3), policy.Delay(4))
	// Output: 500ms 750ms 1.125s 1.5s
}

func ExamplePolicy_Sleep() {
	policy := retry.MustPolicy(retry.Linear(time.Millisecond, time.Second), retry.MaxRetries(1))
	for attempt := 1; ; attempt++ {
		fmt.Println("attempt", attempt, "failed")
		if err := policy.Sleep(context.Background(), attempt); err != nil {
			fmt.Println(err)
			break
		}
	}
	// Output:
	// attempt 1 failed
	// attempt 2 failed
	// retry: max retries reached after 2 attempts
}

func ExampleLoop_Attempts() {
	locate := func(_ context.Context, attempt int) (host string, port int, secure bool, err error) {
		if attempt < 3 {
			return "", 0, false, errors.New("no leader")
		}
		return "db-2", 5432, true, nil
	}

	loop := retry.NewLoop(context.Background(), retry.Fixed(time.Millisecond))
	for attempt, ctx := range loop.Attempts() {
		host, port, secure, err := locate(ctx, attempt)
		if loop.Report(err); err == nil {
			fmt.Println(host, port, secure)
		}
	}
	fmt.Println(loop.Err())
	// Output:
	// db-2 5432 true
	// <nil>
}

func ExampleLoop_Decide() {
	ctx := context.Background()
	flush := func() error { return errors.New("collector down") }

	loop := retry.NewLoop(ctx, retry.Linear(time.Millisecond, time.Second), retry.NoJitter(), retry.MaxRetries(2))
	timer := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			fmt.Println(loop.Err())
			return
		case <-timer.C:
			err := flush()
			wait, stop := loop.Decide(err)
			if err == nil || stop != nil {
				fmt.Println(stop)
				return
			}
			fmt.Println("again in", wait)
			timer.Reset(wait)
		}
	}
	// Output:
	// again in 1ms
	// again in 2ms
	// retry: max retries reached after 3 attempts: collector down
}

func ExampleLoop_Next() {
	loop := retry.NewLoop(context.Background(), retry.Fixed(time.Millisecond), retry.MaxRetries(1))
	for attempt, ok := loop.Next(); ok; attempt, ok = loop.Next() {
		if _, stop := loop.Decide(errors.New("status 503")); stop == nil {
			fmt.Println("discard the response to attempt", attempt)
		} else {
			fmt.Println("keep the response to attempt", attempt)
		}
	}
	// Output:
	// discard the response to attempt 1
	// keep the response to attempt 2
}

func ExampleResume() {
	policy := retry.MustPolicy(retry.Exponential(time.Minute, time.Hour), retry.NoJitter(), retry.MaxRetries(2))

	var stored retry.State // with the job, between its attempts
	for {
		loop := retry.Resume(context.Background(), stored, policy)
		wait, stop := loop.Decide(errors.New("mailbox full"))
		if stop != nil {
			fmt.Println(stop)
			break
		}
		stored = loop.State()
		fmt.Println("schedule the job in", wait)
	}
	// Output:
	// schedule the job in 1m0s
	// schedule the job in 2m0s
	// retry: max retries reached after 3 attempts: mailbox full
}

func ExampleNewBudget() {
	policy := retry.MustPolicy(retry.NewBudget(0.1, 10), retry.Fixed(0))

	attempts := 0
	for range 100 {
		_ = policy.Do(context.Background(), func(context.Context) error {
			attempts++
			return errors.New("down")
		})
	}
	fmt.Println(attempts, "attempts, not 600")
	// Output: 120 attempts, not 600
}

func ExampleIf() {
	err := retry.Do(context.Background(), func(context.Context) error {
		fmt.Println("opening")
		return fs.ErrNotExist
	}, retry.If(retry.IsTransient))
	fmt.Println(err)
	// Output:
	// opening
	// file does not exist
}

func ExamplePermanent() {
	errDeclined := errors.New("card declined")
	err := retry.Do(context.Background(), func(context.Context) error {
		fmt.Println("charging")
		return retry.Permanent(errDeclined)
	})
	fmt.Println(errors.Is(err, errDeclined))
	// Output:
	// charging
	// true
}

func ExampleAfter() {
	loop := retry.NewLoop(context.Background(), retry.NoJitter())
	fmt.Println(loop.Decide(retry.After(errors.New("throttled"), time.Minute)))
	fmt.Println(loop.Decide(retry.After(errors.New("throttled"), 24*time.Hour)))
	// Output:
	// 1m0s <nil>
	// 0s retry: hint too long to wait for after 2 attempts: throttled
}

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
		connected := time.Now()
		err = retry.Transient(c.consume(ctx, messages)) // a Permanent mark must not stop the consumer
		if time.Since(connected) >= 30*time.Second {
			return retry.Progress(err) // it has been up for a while, so the schedule restarts
		}
		return err
	}, retry.Forever(), retry.Exponential(10*time.Millisecond, 30*time.Second))
}

func (c consumer) consume(ctx context.Context, messages subscription) error {
	for message := range messages {
		err := retry.Do(ctx, func(ctx context.Context) error { return c.handle(ctx, message) })
		if err != nil && ctx.Err() == nil {
			err = c.setAside(ctx, message, err)
		}
		if err != nil {
			return err
		}
	}
	return io.ErrUnexpectedEOF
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

func ExampleParsePolicy() {
	policy, err := retry.ParsePolicy("retries=8 delay=200ms max-delay=10s jitter=none")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(policy.Delay(1), policy.Delay(2), policy.Delay(8))

	_, err = retry.ParsePolicy("max-elapsed=60")
	fmt.Println(err)
	// Output:
	// 200ms 400ms 10s
	// retry: invalid policy text: max-elapsed="60": want a duration with a unit, such as 200ms or 2m
}

func ExamplePolicy_UnmarshalText() {
	flags := flag.NewFlagSet("worker", flag.ExitOnError)

	defaults := retry.MustPolicy(retry.If(retry.IsTransient), retry.Exponential(time.Second, time.Minute))
	policy := new(retry.Policy)
	flags.TextVar(policy, "retry", defaults, "how to retry the ledger")

	_ = flags.Parse([]string{"-retry", "retries=2 delay=5s"})
	fmt.Println(policy)
	// Output: retries=2 backoff=exponential delay=5s max-delay=1m0s
}

func ExamplePolicy_UnmarshalJSON() {
	file := []byte(`{"retry": {"retries": 8, "max_elapsed": "2m"}}`)

	config := struct {
		Retry retry.Policy `json:"retry"`
	}{*retry.MustPolicy(retry.If(retry.IsTransient))}
	if err := json.Unmarshal(file, &config); err != nil {
		log.Fatal(err)
	}

	fmt.Println(&config.Retry)
	// Output: retries=8 max-elapsed=2m0s
}
