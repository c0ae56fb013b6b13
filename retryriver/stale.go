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

// stateStale is how Commit tells the worker that an attempt has lost its job.
// Without it, a handler that ignored ErrStale and returned nil would complete the
// job while its new worker runs it, and neither would commit the effect.
const stateStale rivertype.JobState = "stale"

const (
	// overdue is how far past its deadline a failed attempt must be before the
	// database is asked whether it still holds its job. River rescues no job
	// before its deadline.
	overdue = time.Second
	// lookupTimeout limits that query.
	lookupTimeout = 5 * time.Second
)

// sameRun reports whether current, a job's row as it is now, is in the given
// state and has been neither rescued nor picked up since held was read.
func sameRun(current, held *rivertype.JobRow, state rivertype.JobState) bool {
	return current.State == state && len(current.Errors) == len(held.Errors) &&
		current.AttemptedAt != nil && held.AttemptedAt != nil && current.AttemptedAt.Equal(*held.AttemptedAt)
}

// wasRescued reports whether River is known to have taken the job from a run that
// had the given deadline, which is zero for none.
func wasRescued(ctx context.Context, held *rivertype.JobRow, deadline time.Time) bool {
	if deadline.IsZero() || time.Since(deadline) < overdue {
		return false
	}
	client, ok := clientIn(ctx)
	if !ok {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
	defer cancel()
	current, err := client.JobGet(ctx, held.ID)
	return err == nil && !sameRun(current, held, rivertype.JobStateRunning)
}

// noResult is the result of a run that no longer holds its job.
//
// River applies a result to a running job whoever is running it, so any ordinary
// one would complete, cancel or requeue the job while its new worker runs it. River
// takes an error with the methods Jobs and ErrorsByID as the results for a list of
// jobs instead, and this list is empty. If it reaches River wrapped, it is a snooze.
type noResult struct{ error }

func (noResult) Jobs() []*rivertype.JobRow   { return nil }
func (noResult) ErrorsByID() map[int64]error { return nil }
func (e noResult) Unwrap() []error           { return []error{river.JobSnooze(time.Minute), e.error} }
