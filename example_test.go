package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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
