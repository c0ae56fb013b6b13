// River's SQLite driver does not compile where an int has 32 bits.

//go:build !(386 || arm || mips || mipsle)

// Webhook enqueues an event under a key, and delivers it with retries that outlive
// the process. Interrupt it and run it again, and it goes on where it stopped.
//
//	go run .                                  # webhook.db, and a flaky receiver of its own
//	go run . -db postgres://localhost/app     # PostgreSQL
//	go run . -url https://example.com/hook -key order-2
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	_ "modernc.org/sqlite"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retryriver"
)

// Webhook is a job's args.
type Webhook struct {
	Body string `json:"body"`
}

// Kind names the job for River.
func (Webhook) Kind() string { return "webhook" }

// A plain client, because the queue does the retrying. It follows no redirect,
// which could turn the POST into a GET whose 200 passes for a delivery.
var httpClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A receiver is the URL to which webhooks go.
type receiver string

// send makes one attempt.
func (url receiver) send(ctx context.Context, job *river.Job[Webhook]) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, string(url), strings.NewReader(job.Args.Body))
	if err != nil {
		return retry.Permanent(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", strconv.Quote(retryriver.IdempotencyKey(job)))
	resp, err := httpClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := retryhttp.CheckStatus(resp); err != nil {
		return err // with the Retry-After header as its hint
	}
	switch {
	case resp.StatusCode == http.StatusConflict:
		return errors.New("the receiver is still at work on an earlier attempt")
	case resp.StatusCode >= 300:
		return retry.Permanent(fmt.Errorf("the receiver answered %s", resp.Status))
	}
	return nil
}

// deliver enqueues one webhook, and works the queue until that job has ended.
func deliver[Tx any](ctx context.Context, driver riverdriver.Driver[Tx], to receiver, key string) error {
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}

	worker, err := retryriver.NewWorker(to.send,
		retry.MaxRetries(30),           // the retry limit
		retry.MaxElapsed(24*time.Hour), // the validity
		retry.AttemptTimeout(10*time.Second),
		retry.OnRetry(func(_ context.Context, e retry.Event) {
			fmt.Printf("attempt %d failed: %v; waiting %v\n", e.Attempt, e.Err, e.Delay.Round(time.Millisecond))
		}))
	if err != nil {
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, worker)
	client, err := river.NewClient(driver, &river.Config{
		Workers:              workers,
		Queues:               map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}},
		RescueStuckJobsAfter: 2 * time.Minute,
	})
	if err != nil {
		return err
	}

	inserted, err := client.Insert(ctx, retryriver.Keyed(key, Webhook{Body: `{"event":"order.paid"}`}), nil)
	if err != nil {
		return err
	}
	if inserted.UniqueSkippedAsDuplicate {
		fmt.Printf("%s is already job %d\n", key, inserted.Job.ID)
	}

	if err := client.Start(ctx); err != nil {
		return err
	}
	row, err := retry.Until(ctx,
		func(ctx context.Context) (*rivertype.JobRow, error) { return client.JobGet(ctx, inserted.Job.ID) },
		func(row *rivertype.JobRow) bool { return row.FinalizedAt != nil },
		retry.Forever(), retry.Fixed(100*time.Millisecond), retry.If(retry.IsTransient))
	if err := errors.Join(err, client.Stop(context.WithoutCancel(ctx))); err != nil {
		return err
	}
	if row.State != rivertype.JobStateCompleted {
		return fmt.Errorf("%s was %s: %+v", key, row.State, row.Errors)
	}
	fmt.Println(key, "was delivered")
	return nil
}

// flaky returns a handler that refuses its first two requests.
func flaky() http.HandlerFunc {
	var requests atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("received Idempotency-Key", r.Header.Get("Idempotency-Key"))
		if requests.Add(1) <= 2 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
}

func run(database, url, key string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if url == "" {
		server := httptest.NewServer(flaky())
		defer server.Close()
		url = server.URL
	}

	if strings.Contains(database, "://") {
		pool, err := pgxpool.New(ctx, database)
		if err != nil {
			return err
		}
		defer pool.Close()
		return deliver(ctx, riverpgxv5.New(pool), receiver(url), key)
	}
	db, err := sql.Open("sqlite", database+"?_pragma=journal_mode(WAL)&_pragma=busy_timeout(5000)&_txlock=immediate")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	return deliver(ctx, riversqlite.New(db), receiver(url), key)
}

func main() {
	database := flag.String("db", "webhook.db", "an SQLite file, or a PostgreSQL URL")
	url := flag.String("url", "", "where to send the webhook (default: a flaky receiver in this process)")
	key := flag.String("key", "order-1", "the key under which duplicates are dropped")
	flag.Parse()
	if err := run(*database, *url, *key); err != nil {
		log.Fatal(err)
	}
}
