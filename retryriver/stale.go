package retryriver

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// ErrStale means that an attempt no longer holds its job: the job has ended, or
// River took the worker for dead and gave the job to another. Return it from
// the handler like any error.
var ErrStale = errors.New("retryriver: this attempt no longer holds the job")

// stateStale is how Commit tells the worker that an attempt has lost its job. A
// handler that took ErrStale for good news and returned nil would otherwise
// complete the job under its new worker, with no effect committed by either.
const stateStale rivertype.JobState = "stale"

const (
	// overdue is how far past its deadline a failed attempt must be before the
	// database is asked whether it still holds its job. River rescues no job
	// before its deadline.
	overdue = time.Second
	// lookupTimeout limits that question.
	lookupTimeout = 5 * time.Second
)

// sameRun reports whether current, a job's row as it is now, is in the given
// state and has been neither rescued nor picked up since held was read.
func sameRun(current, held *rivertype.JobRow, state rivertype.JobState) bool {
	return current.State == state && len(current.Errors) == len(held.Errors) &&
		current.AttemptedAt != nil && held.AttemptedAt != nil && current.AttemptedAt.Equal(*held.AttemptedAt)
}

// givenAway reports whether the job is known to have been rescued from this run.
func givenAway(ctx context.Context, held *rivertype.JobRow) bool {
	if deadline, ok := ctx.Deadline(); !ok || time.Since(deadline) < overdue {
		return false
	}
	finder := clientFinder{Context: ctx}
	_, _ = river.ClientFromContextSafely[struct{}](&finder) // fails, but shows finder the client
	if finder.client == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
	defer cancel()
	current, err := finder.client.JobGet(ctx, held.ID)
	return err == nil && !sameRun(current, held, rivertype.JobStateRunning)
}

type jobGetter interface {
	JobGet(ctx context.Context, id int64) (*rivertype.JobRow, error)
}

// A clientFinder notes the client that River looks up in a context. River hands
// it out only to those who can name its transaction type, and a Worker cannot.
type clientFinder struct {
	context.Context
	client jobGetter
}

func (f *clientFinder) Value(key any) any {
	value := f.Context.Value(key)
	f.client, _ = value.(jobGetter)
	return value
}

// noResult is the result of a run that no longer holds its job.
//
// River applies a result to a running job whoever is running it, so any ordinary
// one would complete, cancel or requeue the job under its new worker. An error
// with the methods Jobs and ErrorsByID gives the results of a list of jobs
// instead, and this list is empty. If middleware wraps it, it is a snooze.
type noResult struct{ error }

func (noResult) Jobs() []*rivertype.JobRow   { return nil }
func (noResult) ErrorsByID() map[int64]error { return nil }
func (e noResult) Unwrap() []error           { return []error{river.JobSnooze(time.Minute), e.error} }
