//go:build !(386 || arm || mips || mipsle)

package rivertests

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryriver"
)

const (
	available = rivertype.JobStateAvailable
	cancelled = rivertype.JobStateCancelled
	completed = rivertype.JobStateCompleted
	discarded = rivertype.JobStateDiscarded
	running   = rivertype.JobStateRunning
	scheduled = rivertype.JobStateScheduled
)

var (
	errBoom = errors.New("boom")
	noWait  = retry.Fixed(0)
)

func fail(context.Context, *job) error    { return errBoom }
func succeed(context.Context, *job) error { return nil }

func hang(ctx context.Context, _ *job) error {
	<-ctx.Done()
	return ctx.Err()
}

// inTurn runs one of its handlers at each pickup, and the last from then on.
func inTurn(handlers ...handler) handler {
	var runs atomic.Int64
	return func(ctx context.Context, j *job) error {
		return handlers[min(int(runs.Add(1)), len(handlers))-1](ctx, j)
	}
}

func returning(err error) handler { return func(context.Context, *job) error { return err } }

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i+1)
	}
	return numbers
}

func (q *queue) awaitAttempts(n int) {
	q.until("an attempt", func() bool { attempts, _, _ := q.seen(); return len(attempts) >= n })
}

// requireWait awaits a wait of minutes or more, and checks its length.
func (q *queue) requireWait(id int64, want time.Duration) {
	q.tb.Helper()
	row := q.await(id, scheduled)
	require.WithinDuration(q.tb, row.AttemptedAt.Add(want), row.ScheduledAt, 20*time.Second)
}

func TestOnEachDatabase(t *testing.T) {
	for name, start := range databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newSource := start(t)
			if name == "PostgreSQL" {
				t.Run("everyEffectHappensOnceWhileWorkersAreKilled", func(t *testing.T) {
					t.Parallel()
					everyEffectHappensOnceWhileWorkersAreKilled(t, newQueue(t, newSource))
				})
			}
			t.Run("theWebhookExampleDeliversOnce", func(t *testing.T) {
				t.Parallel()
				theWebhookExampleDeliversOnce(t, newSource(t))
			})
			for _, behaviour := range []func(*testing.T, *queue){
				maxRetries40GoesPastRiversLimit,
				foreverGoesPastRiversLimit,
				maxRetries3MakesFourAttemptsAndARerunFourMore,
				waitsAreThePolicysAndRetryingAWaitingJobKeepsItsCount,
				stateCarriesOverToAnotherWorker,
				hintsSetTheWaitUpToTheValidity,
				aSpentBudgetDelaysAJob,
				anExpiredJobIsNotRunUntilItIsRerun,
				byDefaultAJobThatWaitedForDaysIsRun,
				theLastWaitEndsExactlyWithTheValidity,
				validityRunsFromAFirstScheduledTimeThroughACrash,
				errorTextIsSafeToStore,
				aPanicUsesUpAnAttempt,
				aCrashUsesUpAnAttempt,
				aJobThatRiverDiscardedStartsAfresh,
				aJobDiscardedAtItsFirstCrashStartsAfresh,
				aCompletedJobStartsAfresh,
				aJobCancelledInAWaitStartsAfresh,
				aGracefulShutdownFinishesTheAttempt,
				aHardShutdownEndsNoJob,
				theHandlersOwnSnoozeAndCancelWork,
				aRemoteCancelEndsTheCall,
				attemptTimeoutLimitsAnAttemptAndNoWait,
				jobTimeoutLimitsAnAttemptAndNoWait,
				aFailureOutsideTheHandlerIsNoAttempt,
				aStaleWorkersEffectRollsBack,
				aStaleFailureLeavesTheNewWorkerAlone,
				anIgnoredErrStaleLeavesTheNewWorkerAlone,
				anEffectIsCommittedOnce,
				aRerunDoesNotRepeatACommittedEffect,
				aRerunMakesAnEffectThatWasRolledBack,
				aWrappedStaleFailureLeavesTheNewWorkerAlone,
				noColumnHoldsAQueryOrPassword,
				aCrashKeepsTheEarlierFailure,
				duplicatesAreDroppedInEveryState,
				newerDataIsLeftAloneAndDamagedDataIsReplaced,
			} {
				name := runtime.FuncForPC(reflect.ValueOf(behaviour).Pointer()).Name()
				t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
					t.Parallel()
					behaviour(t, newQueue(t, newSource))
				})
			}
		})
	}
}

func maxRetries3MakesFourAttemptsAndARerunFourMore(t *testing.T, q *queue) {
	var log bytes.Buffer
	c := q.work(fail, retry.MaxRetries(3), noWait, retry.Name("send"), retry.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	id := q.insert(nil)
	q.requireEnded(id, "max_retries", "max retries reached after 4 attempts: boom")
	q.requireAttempts(1, 2, 3, 4)
	_, retries, done := q.seen()
	require.Len(t, retries, 3)
	require.Len(t, done, 1)
	require.Equal(t, 4, done[0].Attempt)
	require.ErrorIs(t, done[0].Err, retry.ErrMaxRetries)
	require.ErrorIs(t, done[0].Err, errBoom)

	q.rerun(id)
	q.requireEnded(id, "max_retries", "after 4 attempts")
	q.requireAttempts(1, 2, 3, 4, 1, 2, 3, 4)
	require.NoError(t, c.Stop(t.Context()))
	require.Equal(t, 2, strings.Count(log.String(), "name=send attempt=3 error=boom"))
}

func maxRetries40GoesPastRiversLimit(_ *testing.T, q *queue) {
	q.work(fail, retry.MaxRetries(40), noWait)
	q.requireEnded(q.insert(nil), "max_retries", "after 41 attempts")
	q.requireAttempts(upTo(41)...)
}

func foreverGoesPastRiversLimit(_ *testing.T, q *queue) {
	q.work(func(_ context.Context, j *job) error {
		if j.Attempt < 30 {
			return errBoom
		}
		return nil
	}, retry.Forever(), noWait)
	q.await(q.insert(nil), completed)
	q.requireAttempts(upTo(30)...)
}

func waitsAreThePolicysAndRetryingAWaitingJobKeepsItsCount(_ *testing.T, q *queue) {
	q.work(fail, retry.MaxRetries(4), retry.Exponential(10*time.Minute, time.Hour), retry.NoJitter())
	id := q.insert(nil)
	for _, minutes := range []time.Duration{10, 20, 40, 60} {
		q.requireWait(id, minutes*time.Minute)
		q.rerun(id)
	}
	q.requireEnded(id, "max_retries", "after 5 attempts")
	q.requireAttempts(upTo(5)...)
}

// The same failures must give the same events in one process and in a new worker
// for each attempt.
func stateCarriesOverToAnotherWorker(t *testing.T, q *queue) {
	errOther := errors.New("other")
	failures := []error{errBoom, errOther, retry.Progress(errOther), errBoom, errOther, errBoom, errBoom}
	policy := retry.MustPolicy(retry.MaxRetries(10), retry.MaxRetriesIf(2, retry.Is(errBoom)),
		retry.Exponential(time.Hour, 1000*time.Hour), retry.DecorrelatedJitter(), retry.Seed(7))
	inMemory := retry.NewLoop(t.Context(), policy)
	id := q.insert(nil)
	for i, failure := range failures {
		c := q.work(returning(failure), policy)
		wait, stop := inMemory.Decide(failure)
		require.Equal(t, i == len(failures)-1, stop != nil)
		if stop != nil {
			q.requireEnded(id, "max_retries", stop.Error())
			break
		}
		q.requireWait(id, wait)
		require.NoError(t, c.Stop(t.Context()))
		q.rerun(id)
	}
}

func hintsSetTheWaitUpToTheValidity(_ *testing.T, q *queue) {
	q.work(inTurn(returning(retry.After(errBoom, 6*time.Hour)), returning(retry.After(errBoom, 25*time.Hour))), retry.NoJitter())
	id := q.insert(nil)
	q.requireWait(id, 6*time.Hour)
	q.rerun(id)
	q.requireEnded(id, "max_elapsed", "after 2 attempts: boom")
}

func aSpentBudgetDelaysAJob(_ *testing.T, q *queue) {
	q.work(inTurn(fail, succeed), retry.NewBudget(0, 0), retry.Fixed(time.Hour))
	id := q.insert(nil)
	q.requireWait(id, 2*time.Hour)
	q.rerun(id)
	q.await(id, completed)
}

func anExpiredJobIsNotRunUntilItIsRerun(t *testing.T, q *queue) {
	id := q.insert(nil)
	q.age(25 * time.Hour)
	q.work(succeed, retry.MaxElapsed(24*time.Hour))
	q.requireEnded(id, "max_elapsed", "max elapsed time reached after 0 attempts")
	q.requireAttempts()
	_, _, done := q.seen()
	require.ErrorIs(t, done[0].Err, retry.ErrMaxElapsed)

	q.rerun(id)
	q.await(id, completed)
	q.requireAttempts(1)
}

func byDefaultAJobThatWaitedForDaysIsRun(_ *testing.T, q *queue) {
	id := q.insert(nil)
	q.age(72 * time.Hour)
	q.work(inTurn(fail, succeed), noWait)
	q.await(id, completed)
	q.requireAttempts(1, 2)
}

// On a real clock, unlike a virtual one, the wait's end and the limit are computed
// at different times.
func theLastWaitEndsExactlyWithTheValidity(t *testing.T, q *queue) {
	id := q.insert(nil)
	q.work(fail, retry.Fixed(48*time.Hour))
	record := q.stored(q.await(id, scheduled))
	require.Equal(t, 24*time.Hour, record.Due.Sub(record.Since))
}

func validityRunsFromAFirstScheduledTimeThroughACrash(t *testing.T, q *queue) {
	id := q.insert(nil)
	q.setTime("created_at", 72*time.Hour)
	q.setTime("scheduled_at", 23*time.Hour)
	first := q.row(id).ScheduledAt
	q.crash()
	q.work(fail, retry.Fixed(10*time.Minute), retry.MaxElapsed(24*time.Hour))
	row := q.await(id, scheduled)
	require.WithinDuration(t, first, q.stored(row).Start, time.Second)
	require.Equal(t, 1, q.stored(row).Attempts)
	require.WithinDuration(t, row.Errors[0].At.Add(10*time.Minute), row.ScheduledAt, 20*time.Second)
	q.rerun(id)
	q.awaitAttempts(1)
	q.requireAttempts(2)
}

func errorTextIsSafeToStore(t *testing.T, q *queue) {
	err := errors.New("a\x00b\xffc'\"\\u0000" + strings.Repeat("é", 1<<20))
	q.work(inTurn(returning(err), returning(retry.Permanent(err))), noWait)
	row := q.requireEnded(q.insert(nil), "permanent", "a\uFFFDb\uFFFDc'\"\\u0000éé")
	require.Less(t, len(row.Metadata)+len(row.Errors[0].Error), 5000)
	q.requireAttempts(1, 2)
}

func aPanicUsesUpAnAttempt(t *testing.T, q *queue) {
	q.work(func(context.Context, *job) error { panic("no\x00") }, retry.MaxRetries(2), noWait)
	row := q.requireEnded(q.insert(nil), "max_retries", "after 3 attempts: panic: no")
	require.Contains(t, q.stored(row).Stack, "aPanicUsesUpAnAttempt")
	q.requireAttempts(1, 2, 3)
}

func aCrashUsesUpAnAttempt(t *testing.T, q *queue) {
	id := q.insert(nil)
	q.crash()
	q.crash()
	survivor := q.spawn("crash")
	q.requireEnded(id, "max_retries", "after 2 attempts: the attempt never returned")
	require.Equal(t, 2, q.count("SELECT count(*) FROM effects"))
	require.Equal(t, 1+2, q.count("SELECT sum(n) FROM effects"))

	// A crash just after a rerun is the new call's first attempt.
	q.rerun(id)
	require.Error(t, survivor.Wait())
	q.rescue(10 * time.Millisecond)
	q.work(succeed, retry.MaxRetries(1), noWait)
	q.await(id, completed)
	q.requireAttempts(2)
}

func aJobThatRiverDiscardedStartsAfresh(t *testing.T, q *queue) {
	id := q.insert(&river.InsertOpts{MaxAttempts: 1})
	c := q.work(fail, retry.Fixed(time.Hour))
	q.await(id, scheduled)
	require.NoError(t, c.Stop(t.Context()))
	q.rerun(id)
	q.requireFreshAfterDiscard(id)
	q.requireAttempts(1, 1, 2)
}

func aJobDiscardedAtItsFirstCrashStartsAfresh(_ *testing.T, q *queue) {
	id := q.insert(&river.InsertOpts{MaxAttempts: 1})
	q.age(time.Hour)
	q.requireFreshAfterDiscard(id)
	q.requireAttempts(1, 2)
}

func (q *queue) requireFreshAfterDiscard(id int64) {
	q.crash()
	q.await(id, discarded)
	q.rerun(id)
	q.work(fail, retry.MaxRetries(1), retry.MaxElapsed(30*time.Minute), noWait)
	q.requireEnded(id, "max_retries", "after 2 attempts: boom")
}

func aCompletedJobStartsAfresh(_ *testing.T, q *queue) {
	q.work(inTurn(fail, succeed, fail, succeed), retry.MaxRetries(1), noWait)
	id := q.insert(nil)
	q.await(id, completed)
	q.rerun(id)
	q.await(id, completed)
	q.requireAttempts(1, 2, 1, 2)
}

func aJobCancelledInAWaitStartsAfresh(_ *testing.T, q *queue) {
	// The row of a job that failed three times, years ago.
	id := q.insert(&river.InsertOpts{Metadata: []byte(`{"retryriver": {"version": 1, "attempts": 3, "retries": 3,
		"start": "2020-01-01T00:00:00Z", "due": "2020-01-01T01:00:00Z", "river_attempt": 1, "river_max_attempts": 25}}`)})
	q.cancel(id)
	q.rerun(id)
	q.work(succeed)
	q.await(id, completed)
	q.requireAttempts(1)
}

func aGracefulShutdownFinishesTheAttempt(t *testing.T, q *queue) {
	c := q.work(func(context.Context, *job) error {
		time.Sleep(200 * time.Millisecond)
		return errBoom
	}, retry.Fixed(time.Hour))
	id := q.insert(nil)
	q.awaitAttempts(1)
	require.NoError(t, c.Stop(t.Context()))
	require.Equal(t, scheduled, q.row(id).State)
	q.rerun(id)
	q.work(succeed)
	q.await(id, completed)
	q.requireAttempts(1, 2)
}

func aHardShutdownEndsNoJob(t *testing.T, q *queue) {
	id := q.insert(&river.InsertOpts{MaxAttempts: 1})
	interrupted := func(wrap func(error) error) *river.Config {
		return configFor(q.worker(func(ctx context.Context, j *job) error { return wrap(hang(ctx, j)) }, retry.MaxRetries(0)))
	}

	c := q.start(interrupted(func(error) error { return errors.New("connection closed") }))
	q.awaitAttempts(1)
	require.NoError(t, c.StopAndCancel(t.Context()))
	require.Equal(t, available, q.row(id).State)

	config := interrupted(retry.Permanent)
	config.SoftStopTimeout = time.Millisecond
	c = q.start(config)
	q.awaitAttempts(2)
	require.NoError(t, c.Stop(t.Context()))
	require.Equal(t, available, q.row(id).State)

	// As from signal.NotifyContext.
	c, err := q.newClient(interrupted(retry.Transient))
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	q.launch(ctx, c)
	q.awaitAttempts(3)
	cancel()
	q.await(id, available)

	q.work(succeed, retry.MaxRetries(0))
	q.await(id, completed)
	q.requireAttempts(1, 1, 1, 1)
	_, retries, done := q.seen()
	require.Empty(t, retries)
	require.Len(t, done, 1)
}

func theHandlersOwnSnoozeAndCancelWork(t *testing.T, q *queue) {
	q.work(inTurn(returning(fmt.Errorf("later: %w", river.JobSnooze(time.Hour))), fail, returning(river.JobSnooze(0)),
		returning(river.JobCancel(errBoom)), succeed), retry.MaxRetries(5), noWait)
	id := q.insert(nil)
	q.requireWait(id, time.Hour)
	q.rerun(id)
	row := q.requireEnded(id, "cancelled", "boom")
	require.Equal(t, river.JobCancel(errBoom).Error(), row.Errors[0].Error)
	_, retries, done := q.seen()
	require.Len(t, retries, 1)
	require.Len(t, done, 1)
	q.rerun(id)
	q.await(id, completed)
	q.requireAttempts(1, 1, 2, 2, 1)
}

func aRemoteCancelEndsTheCall(t *testing.T, q *queue) {
	c := q.work(inTurn(fail, hang, succeed), noWait)
	id := q.insert(nil)
	q.awaitAttempts(2)
	_, err := c.JobCancel(t.Context(), id)
	require.NoError(t, err)
	q.requireEnded(id, "cancelled", "cancelled remotely")
	_, retries, done := q.seen()
	require.Len(t, retries, 1)
	require.ErrorIs(t, done[0].Err, river.ErrJobCancelledRemotely)
	q.rerun(id)
	q.await(id, completed)
	q.requireAttempts(1, 2, 1)
}

func attemptTimeoutLimitsAnAttemptAndNoWait(_ *testing.T, q *queue) {
	config := configFor(q.worker(hang, retry.AttemptTimeout(20*time.Millisecond), retry.Fixed(time.Hour)))
	config.JobTimeout = time.Hour
	q.requireTimeout(config)
}

func jobTimeoutLimitsAnAttemptAndNoWait(_ *testing.T, q *queue) {
	config := configFor(q.worker(hang, retry.Fixed(time.Hour)))
	config.JobTimeout = 20 * time.Millisecond
	q.requireTimeout(config)
}

func (q *queue) requireTimeout(config *river.Config) {
	q.start(config)
	id := q.insert(nil)
	q.requireWait(id, time.Hour)
	require.Equal(q.tb, context.DeadlineExceeded.Error(), q.stored(q.row(id)).Error)
}

func aFailureOutsideTheHandlerIsNoAttempt(t *testing.T, q *queue) {
	config := configFor(q.worker(succeed, retry.MaxRetries(0)))
	var runs atomic.Int64
	config.Middleware = []rivertype.Middleware{river.WorkerMiddlewareFunc(func(ctx context.Context, _ *rivertype.JobRow, inner func(context.Context) error) error {
		if runs.Add(1) == 1 {
			return errBoom
		}
		return inner(ctx)
	})}
	q.start(config)
	require.Len(t, q.await(q.insert(nil), completed).Errors, 1)
	q.requireAttempts(1)
}

// stall has a worker take a job and stall past its deadline, and River rescue the
// job. The function that it returns wakes the worker, which goes on with then,
// and returns the error of then once River has saved all that it will.
func (q *queue) stall(then handler, middleware ...rivertype.Middleware) (id int64, wake func() error) {
	awake := make(chan struct{})
	var err error
	config := configFor(q.worker(func(ctx context.Context, j *job) error {
		select {
		case <-awake:
		case <-q.tb.Context().Done():
		}
		err = then(ctx, j)
		return err
	}, retry.MaxRetries(0), retry.AttemptTimeout(time.Millisecond)))
	config.Queues[river.QueueDefault] = river.QueueConfig{MaxWorkers: 1}
	config.Middleware = middleware
	c := q.start(config)
	id = q.insert(nil)
	q.awaitAttempts(1)
	stopped := make(chan error, 1)
	go func() { stopped <- c.Stop(context.WithoutCancel(q.tb.Context())) }() // it takes no further job
	q.rescue(1100 * time.Millisecond)
	return id, func() error {
		close(awake)
		require.NoError(q.tb, <-stopped)
		return err
	}
}

func (q *queue) effect(ctx context.Context, j *job) error { return q.apply(ctx, j, func() {}) }

func aStaleWorkersEffectRollsBack(t *testing.T, q *queue) {
	id, wake := q.stall(q.effect)
	q.work(q.effect, noWait)
	before := q.await(id, completed)
	require.ErrorIs(t, wake(), retryriver.ErrStale)
	require.Equal(t, 1, q.count("SELECT count(*) FROM effects"))
	require.Equal(t, before, q.row(id))
	q.requireAttempts(1, 2)
}

func aStaleFailureLeavesTheNewWorkerAlone(t *testing.T, q *queue) {
	requireNewWorkerUndisturbed(t, q, fail)
}

func aWrappedStaleFailureLeavesTheNewWorkerAlone(t *testing.T, q *queue) {
	requireNewWorkerUndisturbed(t, q, fail, river.WorkerMiddlewareFunc(func(ctx context.Context, _ *rivertype.JobRow, inner func(context.Context) error) error {
		return fmt.Errorf("traced: %w", inner(ctx))
	}))
}

func anIgnoredErrStaleLeavesTheNewWorkerAlone(t *testing.T, q *queue) {
	requireNewWorkerUndisturbed(t, q, func(ctx context.Context, j *job) error {
		assert.ErrorIs(t, q.effect(ctx, j), retryriver.ErrStale)
		return nil
	})
}

func requireNewWorkerUndisturbed(t *testing.T, q *queue, stale handler, middleware ...rivertype.Middleware) {
	id, wake := q.stall(stale, middleware...)
	proceed, release := context.WithCancel(t.Context())
	defer release()
	q.work(func(ctx context.Context, j *job) error {
		<-proceed.Done()
		return q.effect(ctx, j)
	}, noWait)
	q.awaitAttempts(2)
	before := q.await(id, running)
	_ = wake()
	require.Equal(t, before, q.row(id))
	require.Zero(t, q.count("SELECT count(*) FROM effects"))

	release()
	q.await(id, completed)
	require.Equal(t, 1, q.count("SELECT count(*) FROM effects"))
	q.requireAttempts(1, 2)
}

func anEffectIsCommittedOnce(t *testing.T, q *queue) {
	c := q.work(func(ctx context.Context, j *job) error {
		// As after a commit whose reply was lost, again does not know of the first.
		row := *j.JobRow
		again := &job{JobRow: &row}
		assert.NoError(t, q.effect(ctx, j))
		assert.ErrorIs(t, q.effect(ctx, again), retryriver.ErrStale)
		return errors.New("too late\x00")
	}, noWait)
	id := q.insert(nil)
	q.await(id, completed)
	require.NoError(t, c.Stop(t.Context()))
	require.Equal(t, completed, q.row(id).State)
	require.Equal(t, 1, q.count("SELECT count(*) FROM effects"))
	_, retries, done := q.seen()
	require.Empty(t, retries)
	require.NoError(t, done[0].Err)
}

func aRerunDoesNotRepeatACommittedEffect(t *testing.T, q *queue) {
	q.work(inTurn(fail, func(ctx context.Context, j *job) error {
		assert.NoError(t, river.MetadataSet(ctx, "mine", "kept"))
		return q.effect(ctx, j)
	}, fail, q.effect), noWait)
	id := q.insert(nil)
	row := q.await(id, completed)
	require.Contains(t, string(row.Metadata), "kept")
	for range 2 {
		q.rerun(id)
		q.await(id, completed)
	}
	q.requireAttempts(1, 2, 1, 2, 1)
	require.Equal(t, 1, q.count("SELECT count(*) FROM effects"))

	q.await(q.insert(&river.InsertOpts{Metadata: row.Metadata}), completed)
	require.Equal(t, 2, q.count("SELECT count(*) FROM effects"), "a copy of the metadata is another job")
}

func aRerunMakesAnEffectThatWasRolledBack(t *testing.T, q *queue) {
	// Until the parent exists, COMMIT fails, after the job was completed in the transaction.
	q.exec("CREATE TABLE parents (n integer PRIMARY KEY)")
	q.exec("DROP TABLE effects")
	q.exec("CREATE TABLE effects (n integer REFERENCES parents DEFERRABLE INITIALLY DEFERRED)")
	t.Cleanup(func() {
		_, err := q.db.Exec("DROP TABLE effects; DROP TABLE parents; CREATE TABLE effects (n integer)")
		require.NoError(t, err)
	})
	q.work(inTurn(q.effect, succeed, q.effect), noWait)
	id := q.insert(nil)
	require.Contains(t, q.stored(q.await(id, completed)).Error, "committing job")

	q.exec("INSERT INTO parents VALUES (0)")
	q.rerun(id)
	q.await(id, completed)
	require.Equal(t, 1, q.count("SELECT count(*) FROM effects"))
}

func noColumnHoldsAQueryOrPassword(t *testing.T, q *queue) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	signed := strings.Replace(server.URL, "//", "//ada:SECRET@", 1) + "/report?sig=SECRET"
	q.work(func(context.Context, *job) error {
		resp, err := server.Client().Get(signed)
		if err != nil {
			return fmt.Errorf("fetching %s: %w", signed, err)
		}
		return resp.Body.Close()
	}, retry.MaxRetries(1), noWait)
	row := q.requireEnded(q.insert(nil), "max_retries", "/report?")
	require.NotContains(t, fmt.Sprintf("%s %+v", row.Metadata, row.Errors), "SECRET")
}

func aCrashKeepsTheEarlierFailure(t *testing.T, q *queue) {
	id := q.insert(nil)
	c := q.work(fail, retry.Fixed(time.Hour))
	q.await(id, scheduled)
	require.NoError(t, c.Stop(t.Context()))
	q.rerun(id)
	q.crash()
	q.work(succeed, retry.MaxRetries(1))
	q.requireEnded(id, "max_retries", "its worker crashed or stalled (earlier: boom)")
}

func duplicatesAreDroppedInEveryState(t *testing.T, q *queue) {
	const key = `order/1 "é"`
	insert := func(key string, n int, duplicate bool) int64 {
		result, err := q.admin.Insert(t.Context(), retryriver.Keyed(key, task{N: n}), nil)
		require.NoError(t, err)
		require.Equal(t, duplicate, result.UniqueSkippedAsDuplicate)
		return result.Job.ID
	}
	id := insert(key, 1, false)
	require.Equal(t, id, insert(key, 2, true))

	keys := make(chan string, 10)
	outcome := inTurn(fail, returning(retry.Permanent(errBoom)), succeed)
	q.work(func(ctx context.Context, j *job) error {
		assert.Equal(t, 1, j.Args.N)
		keys <- retryriver.IdempotencyKey(j)
		return outcome(ctx, j)
	}, retry.Fixed(time.Hour))
	for _, state := range []rivertype.JobState{scheduled, cancelled, completed} {
		q.await(id, state)
		require.Equal(t, id, insert(key, 2, true))
		if state != completed {
			q.rerun(id)
		}
	}
	q.exec("DELETE FROM river_job") // as River does when retention ends
	q.await(insert(key, 1, false), completed)
	first := <-keys
	require.Equal(t, []string{first, first, first}, []string{<-keys, <-keys, <-keys})

	q.await(insert("order/2", 1, false), completed)
	require.NotEqual(t, first, <-keys)
}

func newerDataIsLeftAloneAndDamagedDataIsReplaced(t *testing.T, q *queue) {
	q.work(fail, retry.Fixed(time.Hour))
	newer := q.insert(&river.InsertOpts{MaxAttempts: 1, Metadata: []byte(`{"retryriver": {"version": 2, "attempts": 7}}`)})
	q.requireWait(newer, time.Minute)
	require.Equal(t, stored{Attempts: 7}, q.stored(q.row(newer)))
	q.requireAttempts()

	damaged := q.insert(&river.InsertOpts{Metadata: []byte(`{"retryriver": [1], "mine": "kept"}`)})
	row := q.await(damaged, scheduled)
	require.Equal(t, 1, q.stored(row).Attempts)
	require.Contains(t, string(row.Metadata), "kept")
}
