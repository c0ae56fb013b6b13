// River's SQLite driver does not compile where an int has 32 bits.

//go:build !(386 || arm || mips || mipsle)

// Package rivertests tests retryriver on real queues, in SQLite and PostgreSQL.
package rivertests

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/retry/retry"
	"github.com/retry/retry/e2e/internal/servers"
	"github.com/retry/retry/retryriver"
)

// patience bounds every wait for something that must happen.
const patience = 2 * time.Minute

type task struct {
	N int `json:"n"`
}

func (task) Kind() string { return "task" }

type (
	job     = river.Job[task]
	handler = func(context.Context, *job) error
)

// client is a *river.Client, whatever its transaction type.
type client interface {
	Start(context.Context) error
	Stop(context.Context) error
	StopAndCancel(context.Context) error
	Insert(context.Context, river.JobArgs, *river.InsertOpts) (*rivertype.JobInsertResult, error)
	InsertMany(context.Context, []river.InsertManyParams) ([]*rivertype.JobInsertResult, error)
	JobGet(context.Context, int64) (*rivertype.JobRow, error)
	JobRetry(context.Context, int64) (*rivertype.JobRow, error)
	JobCancel(context.Context, int64) (*rivertype.JobRow, error)
	SubscribeConfig(*river.SubscribeConfig) (<-chan *river.Event, func())
}

// A database hides the difference between the two drivers.
type database struct {
	source    string
	db        *sql.DB
	close     func()
	migrate   func(context.Context) error
	newClient func(*river.Config) (client, error)
	// nudge tells the clients to look for jobs, as an insert does.
	nudge func(context.Context) error
	// apply writes the job's effect, calls between, and then calls retryriver.Commit.
	// It never rolls back itself.
	apply func(ctx context.Context, j *job, between func()) error
}

const insertEffect = "INSERT INTO effects (n) VALUES ($1)"

func openDatabase(source string) (*database, error) {
	if !strings.HasPrefix(source, "postgres") {
		db, err := sql.Open("sqlite", source+"?_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_pragma=busy_timeout(60000)&_pragma=foreign_keys(1)&_txlock=immediate")
		if err != nil {
			return nil, err
		}
		db.SetMaxOpenConns(1)
		d := databaseOf(source, db, riversqlite.New(db), func(ctx context.Context, n int) (*sql.Tx, error) {
			tx, err := db.BeginTx(ctx, nil)
			if err == nil {
				_, err = tx.ExecContext(ctx, insertEffect, n)
			}
			return tx, err
		})
		d.close = func() { db.Close() }
		return d, nil
	}
	pool, err := pgxpool.New(context.Background(), source)
	if err != nil {
		return nil, err
	}
	d := databaseOf(source, stdlib.OpenDBFromPool(pool), riverpgxv5.New(pool), func(ctx context.Context, n int) (pgx.Tx, error) {
		tx, err := pool.Begin(ctx)
		if err == nil {
			_, err = tx.Exec(ctx, insertEffect, n)
		}
		return tx, err
	})
	d.close = func() { d.db.Close(); pool.Close() }
	return d, nil
}

func databaseOf[Tx any](source string, db *sql.DB, driver riverdriver.Driver[Tx], write func(context.Context, int) (Tx, error)) *database {
	return &database{
		source: source,
		db:     db,
		migrate: func(ctx context.Context) error {
			migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
			if err == nil {
				_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
			}
			return err
		},
		newClient: func(config *river.Config) (client, error) { return river.NewClient(driver, config) },
		nudge: func(ctx context.Context) error {
			return driver.GetExecutor().NotifyMany(ctx, &riverdriver.NotifyManyParams{Topic: "river_insert", Payload: []string{`{"queue":"default"}`}})
		},
		apply: func(ctx context.Context, j *job, between func()) error {
			ctx = context.WithoutCancel(ctx) // so that only Commit can stop a late effect
			tx, err := write(ctx, j.Args.N)
			if err != nil {
				return err
			}
			between()
			return retryriver.Commit(ctx, tx, j)
		},
	}
}

// configFor returns the settings of a client that works jobs without delay and
// leaves the rescuing to the test.
func configFor(worker river.Worker[task]) *river.Config {
	workers := river.NewWorkers()
	river.AddWorker(workers, worker)
	return &river.Config{
		Workers:                workers,
		Queues:                 map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}},
		FetchCooldown:          time.Millisecond,
		FetchPollInterval:      2 * time.Second, // an empty poll is costly, so until nudges instead
		LeaderElectionDisabled: true,
		TestOnly:               true, // a leader starts its services without a random delay
		Logger:                 slog.New(slog.DiscardHandler),
	}
}

// A source provides a migrated database with no rows. Migrating costs more than
// most tests, so SQLite's are copies, and PostgreSQL's are emptied and used again.
type source func(testing.TB) string

func migrated(tb testing.TB, source string) string {
	d, err := openDatabase(source)
	require.NoError(tb, err)
	defer d.close()
	require.NoError(tb, d.migrate(tb.Context()))
	_, err = d.db.ExecContext(tb.Context(), "CREATE TABLE effects (n integer)") // no constraint, so that a repeat shows
	require.NoError(tb, err)
	return source
}

func sqlite(tb testing.TB) source {
	template, err := os.ReadFile(migrated(tb, filepath.Join(tb.TempDir(), "template.db")))
	require.NoError(tb, err)
	return func(tb testing.TB) string {
		path := filepath.Join(tb.TempDir(), "queue.db")
		require.NoError(tb, os.WriteFile(path, template, 0o600))
		return path
	}
}

func postgres(tb testing.TB) source {
	server := servers.Postgres(tb)
	var count atomic.Int64
	create := func(tb testing.TB) string {
		db, err := sql.Open("pgx", server.URL)
		require.NoError(tb, err)
		defer db.Close()
		schema := fmt.Sprint("queue", count.Add(1))
		_, err = db.ExecContext(tb.Context(), "CREATE SCHEMA "+schema)
		require.NoError(tb, err)
		u, err := url.Parse(server.URL)
		require.NoError(tb, err)
		query := u.Query()
		query.Set("search_path", schema)
		u.RawQuery = query.Encode()
		return migrated(tb, u.String())
	}
	spare := make(chan string, 100)
	return func(tb testing.TB) (source string) {
		select {
		case source = <-spare:
		default:
			source = create(tb)
		}
		tb.Cleanup(func() {
			db, err := sql.Open("pgx", source)
			require.NoError(tb, err)
			defer db.Close()
			_, err = db.ExecContext(context.WithoutCancel(tb.Context()), "TRUNCATE river_job, river_leader, effects RESTART IDENTITY")
			require.NoError(tb, err)
			spare <- source
		})
		return source
	}
}

var databases = map[string]func(testing.TB) source{"SQLite": sqlite, "PostgreSQL": postgres}

// A queue is one test's database, and what its workers have seen.
type queue struct {
	*database
	tb    testing.TB
	admin client // works no jobs

	mu       sync.Mutex
	attempts []int
	retries  []retry.Event
	done     []retry.Event
}

func newQueue(tb testing.TB, newSource source) *queue {
	d, err := openDatabase(newSource(tb))
	require.NoError(tb, err)
	tb.Cleanup(d.close)
	q := &queue{database: d, tb: tb}
	q.admin, err = d.newClient(&river.Config{})
	require.NoError(tb, err)
	return q
}

// worker returns a worker whose attempts and events the queue notes.
func (q *queue) worker(fn handler, opts ...retry.Option) *retryriver.Worker[task] {
	note := func(events *[]retry.Event) func(context.Context, retry.Event) {
		return func(_ context.Context, e retry.Event) {
			q.mu.Lock()
			defer q.mu.Unlock()
			*events = append(*events, e)
		}
	}
	worker, err := retryriver.NewWorker(func(ctx context.Context, j *job) error {
		q.mu.Lock()
		q.attempts = append(q.attempts, j.Attempt)
		q.mu.Unlock()
		return fn(ctx, j)
	}, append(opts, retry.OnRetry(note(&q.retries)), retry.OnDone(note(&q.done)))...)
	require.NoError(q.tb, err)
	return worker
}

func (q *queue) work(fn handler, opts ...retry.Option) client {
	return q.start(configFor(q.worker(fn, opts...)))
}

func (q *queue) start(config *river.Config) client {
	c, err := q.newClient(config)
	require.NoError(q.tb, err)
	return q.launch(q.tb.Context(), c)
}

func (q *queue) launch(ctx context.Context, c client) client {
	require.NoError(q.tb, c.Start(ctx))
	q.tb.Cleanup(func() { require.NoError(q.tb, c.StopAndCancel(context.WithoutCancel(ctx))) })
	return c
}

// seen returns the attempt numbers that handlers saw, and the events of OnRetry
// and OnDone.
func (q *queue) seen() (attempts []int, retries, done []retry.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.attempts, q.retries, q.done
}

func (q *queue) requireAttempts(want ...int) {
	q.tb.Helper()
	got, _, _ := q.seen()
	require.Equal(q.tb, want, got)
}

func (q *queue) exec(query string, args ...any) {
	q.tb.Helper()
	_, err := q.db.ExecContext(q.tb.Context(), query, args...)
	require.NoError(q.tb, err)
}

func (q *queue) count(query string) (n int) {
	q.tb.Helper()
	require.NoError(q.tb, q.db.QueryRowContext(q.tb.Context(), query).Scan(&n))
	return n
}

func (q *queue) insert(opts *river.InsertOpts) int64 {
	result, err := q.admin.Insert(q.tb.Context(), task{}, opts)
	require.NoError(q.tb, err)
	return result.Job.ID
}

// setTime sets a column of every job to the given time ago.
func (q *queue) setTime(column string, ago time.Duration) {
	text := time.Now().Add(-ago).UTC().Format("2006-01-02 15:04:05.000")
	if strings.HasPrefix(q.source, "postgres") {
		text += "Z"
	}
	q.exec("UPDATE river_job SET " + column + " = '" + text + "'")
}

// age makes every job look as if it had been in the queue for d.
func (q *queue) age(d time.Duration) {
	q.setTime("created_at", d)
	q.setTime("scheduled_at", d)
}

func (q *queue) rerun(id int64) {
	_, err := q.admin.JobRetry(q.tb.Context(), id)
	require.NoError(q.tb, err)
}

func (q *queue) cancel(id int64) {
	_, err := q.admin.JobCancel(q.tb.Context(), id)
	require.NoError(q.tb, err)
}

func (q *queue) row(id int64) *rivertype.JobRow {
	row, err := q.admin.JobGet(q.tb.Context(), id)
	require.NoError(q.tb, err)
	return row
}

func (q *queue) until(what string, cond func() bool) {
	q.tb.Helper()
	// It asks less often as time passes, so as not to starve a busy machine.
	for start := time.Now(); !cond(); time.Sleep(min(50*time.Millisecond+time.Since(start)/20, 250*time.Millisecond)) {
		require.Less(q.tb, time.Since(start), patience, "still waiting for %s", what)
		if q.count("SELECT count(*) FROM river_job WHERE state = 'available'") > 0 {
			require.NoError(q.tb, q.nudge(q.tb.Context()))
		}
	}
}

// await returns the job's row once it is in a state, and fails if it ends in another.
func (q *queue) await(id int64, state rivertype.JobState) (row *rivertype.JobRow) {
	q.tb.Helper()
	q.until(string(state), func() bool {
		row = q.row(id)
		return row.State == state || row.FinalizedAt != nil
	})
	require.Equal(q.tb, state, row.State, "%s %+v", row.Metadata, row.Errors)
	return row
}

// requireEnded awaits the end of a job's call, and checks why it ended.
func (q *queue) requireEnded(id int64, reason, message string) *rivertype.JobRow {
	q.tb.Helper()
	row := q.await(id, rivertype.JobStateCancelled)
	require.Equal(q.tb, reason, q.stored(row).Ended)
	require.Contains(q.tb, row.Errors[len(row.Errors)-1].Error, message)
	return row
}

// stored is part of the data on a job's row.
type stored struct {
	Attempts            int
	Error, Stack, Ended string
	Start, Since, Due   time.Time
}

func (q *queue) stored(row *rivertype.JobRow) stored {
	var metadata struct{ Retryriver stored }
	require.NoError(q.tb, json.Unmarshal(row.Metadata, &metadata))
	return metadata.Retryriver
}

// rescue has River's rescuer take every job that has been running for longer than
// after. The rescuer runs every 30 s and when a leader starts, so this starts one.
func (q *queue) rescue(after time.Duration) {
	const rescues = "SELECT coalesce(sum(cast(metadata ->> 'river:rescue_count' AS integer)), 0) FROM river_job"
	before := q.count(rescues)
	config := configFor(q.worker(nil))
	config.Queues = map[string]river.QueueConfig{"unused": {MaxWorkers: 1}}
	config.LeaderElectionDisabled = false
	config.JobTimeout, config.RescueStuckJobsAfter = after, after
	time.Sleep(after)
	leader := q.start(config)
	q.until("a rescue", func() bool {
		return q.count(rescues) > before || q.count("SELECT count(*) FROM river_job WHERE state = 'running'") == 0
	})
	require.NoError(q.tb, leader.Stop(q.tb.Context()))
	q.exec("UPDATE river_job SET state = 'available' WHERE state = 'retryable'") // as the scheduler would within 5 s
}
