// This program uses retryriver, as an installed dependency.
package main

import (
	"context"
	"log"
	"time"

	"github.com/riverqueue/river"

	"github.com/retry/retry"
	"github.com/retry/retry/retryriver"
)

type email struct{}

func (email) Kind() string { return "email" }

func main() {
	worker, err := retryriver.NewWorker(func(context.Context, *river.Job[email]) error { return nil }, retry.AttemptTimeout(time.Second))
	if err != nil {
		log.Fatal(err)
	}
	river.AddWorker(river.NewWorkers(), worker)
	if timeout := worker.Timeout(nil); timeout != time.Second {
		log.Fatalf("the worker's timeout is %v", timeout)
	}
}
