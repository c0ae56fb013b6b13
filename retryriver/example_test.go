// River's SQLite driver does not compile where an int has 32 bits.

//go:build !(386 || arm || mips || mipsle)

package retryriver_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	_ "modernc.org/sqlite"

	"github.com/retry/retry"
	"github.com/retry/retry/retryriver"
)

type Payment struct {
	Cents int `json:"cents"`
}

func (Payment) Kind() string { return "payment" }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// openFile opens a temporary SQLite database whose file starts as image.
func openFile(image []byte) (db *sql.DB, path string, remove func()) {
	dir := must(os.MkdirTemp("", "queue"))
	path = filepath.Join(dir, "queue.db")
	check(os.WriteFile(path, image, 0o600))
	db = must(sql.Open("sqlite", path+"?_pragma=synchronous(OFF)"))
	db.SetMaxOpenConns(1)
	return db, path, func() { check(errors.Join(db.Close(), os.RemoveAll(dir))) }
}

var migrated = sync.OnceValue(func() []byte {
	db, path, remove := openFile(nil)
	defer remove()
	migrator := must(rivermigrate.New(riversqlite.New(db), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)}))
	must(migrator.Migrate(context.Background(), rivermigrate.DirectionUp, nil))
	must(db.Exec("CREATE TABLE ledger (cents integer)"))
	return must(os.ReadFile(path))
})

// openQueue returns a new SQLite database with River's tables and a ledger.
func openQueue() (db *sql.DB, remove func()) {
	db, _, remove = openFile(migrated())
	return db, remove
}

// workOne runs a client until a job has ended.
func workOne(db *sql.DB, workers *river.Workers) {
	client := must(river.NewClient(riversqlite.New(db), &river.Config{
		Workers:           workers,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1}},
		FetchPollInterval: 100 * time.Millisecond,
		Logger:            slog.New(slog.DiscardHandler),
	}))
	ended, unsubscribe := client.Subscribe(river.EventKindJobCompleted, river.EventKindJobCancelled)
	defer unsubscribe()
	check(client.Start(context.Background()))
	<-ended
	check(client.Stop(context.Background()))
}

func newClient(db *sql.DB) *river.Client[*sql.Tx] {
	return must(river.NewClient(riversqlite.New(db), &river.Config{}))
}

func charge(_ context.Context, job *river.Job[Payment]) error {
	fmt.Println("attempt", job.Attempt)
	if job.Attempt == 1 {
		return errors.New("the bank is busy")
	}
	return nil
}

func ExampleNewWorker() {
	db, remove := openQueue()
	defer remove()
	must(newClient(db).Insert(context.Background(), Payment{Cents: 500}, nil))

	workers := river.NewWorkers()
	worker, err := retryriver.NewWorker(charge,
		retry.MaxRetries(10),           // the retry limit
		retry.MaxElapsed(24*time.Hour), // the validity
	)
	check(err)
	river.AddWorker(workers, worker)

	workOne(db, workers)
	// Output:
	// attempt 1
	// attempt 2
}

// A job that has ended says why, and can be run again.
func Example_rerun() {
	ctx := context.Background()
	db, remove := openQueue()
	defer remove()
	client, workers := newClient(db), river.NewWorkers()
	river.AddWorker(workers, must(retryriver.NewWorker(charge, retry.MaxRetries(0))))
	must(client.Insert(ctx, Payment{Cents: 500}, nil))
	workOne(db, workers)

	ended, err := client.JobList(ctx, river.NewJobListParams().
		Kinds("payment").States(rivertype.JobStateCancelled, rivertype.JobStateDiscarded).First(100))
	check(err)
	for _, job := range ended.Jobs {
		for _, failure := range job.Errors {
			fmt.Println(job.ID, failure.Error)
		}
		_, err := client.JobRetry(ctx, job.ID)
		check(err)
	}

	workOne(db, workers)
	// Output:
	// attempt 1
	// 1 JobCancelError: retry: max retries reached after 1 attempt: the bank is busy
	// attempt 1
}

func ExampleKeyed() {
	ctx := context.Background()
	db, remove := openQueue()
	defer remove()
	client := newClient(db)

	for range 2 {
		result, err := client.Insert(ctx, retryriver.Keyed("order-1042", Payment{Cents: 500}), nil)
		check(err)
		fmt.Println(result.Job.ID, result.UniqueSkippedAsDuplicate)
	}
	// Output:
	// 1 false
	// 1 true
}

func ExampleIdempotencyKey() {
	db, remove := openQueue()
	defer remove()
	must(newClient(db).Insert(context.Background(), retryriver.Keyed("order-1042", Payment{Cents: 500}), nil))

	workers := river.NewWorkers()
	river.AddWorker(workers, must(retryriver.NewWorker(func(ctx context.Context, job *river.Job[Payment]) error {
		fmt.Println(retryriver.IdempotencyKey(job))
		return charge(ctx, job)
	}, retry.Fixed(0))))
	workOne(db, workers)
	// Output:
	// 461c19c6-3965-8002-bb04-a37b4e24ef06
	// attempt 1
	// 461c19c6-3965-8002-bb04-a37b4e24ef06
	// attempt 2
}

func ExampleCommit() {
	db, remove := openQueue()
	defer remove()
	must(newClient(db).Insert(context.Background(), Payment{Cents: 500}, nil))

	book := func(ctx context.Context, job *river.Job[Payment]) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if _, err := tx.ExecContext(ctx, "INSERT INTO ledger (cents) VALUES ($1)", job.Args.Cents); err != nil {
			return err
		}
		return retryriver.Commit(ctx, tx, job)
	}

	workers := river.NewWorkers()
	river.AddWorker(workers, must(retryriver.NewWorker(book)))
	workOne(db, workers)
	var total int
	check(db.QueryRow("SELECT sum(cents) FROM ledger").Scan(&total))
	fmt.Println(total)
	// Output: 500
}
