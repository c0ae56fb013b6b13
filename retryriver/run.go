package retryriver

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry"
)

// A run is one pickup of a job. Its methods store the call's state, and return
// the error that makes River do what the policy decided.
//
// A wait is a snooze, because a plain error would count against River's own
// MaxAttempts, which is fixed when the job is inserted.
type run struct {
	row      *rivertype.JobRow
	deadline time.Time   // of the attempt; zero is none
	before   history     // as read from row
	resumed  retry.State // what loop began with
	loop     *retry.Loop
	failure  failure // the latest, this run's included
}

// finish acts on the outcome of the run's attempt.
func (r *run) finish(ctx context.Context, err error) error {
	if err == nil {
		_, _ = r.loop.Decide(nil) // for the hooks: success has no wait and no error
		return nil
	}
	if retry.Is(ErrStale)(err) || wasRescued(ctx, r.row, r.deadline) {
		return noResult{forRiver(err)}
	}
	snooze := find[*river.JobSnoozeError](err)
	switch {
	case cancelledRemotely(ctx):
		err = retry.Stop(errors.Join(context.Cause(ctx), err))
	case snooze != nil:
		return r.putBack(ctx, r.resumed, snooze.Duration)
	case retry.IsType[*river.JobCancelError](err):
		err = retry.Stop(err)
	case shuttingDown(ctx) && !failedForGood(ctx, err):
		return r.putBack(ctx, r.before.state, 0)
	}
	if r.timedOut(err) {
		r.failure = r.failure.interruptedBy(err)
	} else {
		r.failure = failureOf(err)
	}
	wait, stop := r.loop.Decide(err)
	if stop != nil {
		return r.end(ctx, stop)
	}
	return r.store(ctx, recordOf(r.loop.State(), r.failure), river.JobSnooze(wait))
}

// timedOut reports whether a deadline cut the attempt: the job's, or one that the
// handler set.
func (r *run) timedOut(err error) bool {
	return retry.Is(context.DeadlineExceeded)(err) || !r.deadline.IsZero() && time.Until(r.deadline) <= 0
}

// failedForGood reports whether err is permanent for a reason other than the end of
// ctx.
func failedForGood(ctx context.Context, err error) bool {
	return retry.IsPermanent(err) && !retry.Is(ctx.Err(), context.Cause(ctx))(err)
}

var errCrashed = errors.New("the attempt never returned: its worker crashed or stalled")

// countCrashes counts the attempts that never returned. It leaves the next attempt
// to another run, so that the count is stored before that one can crash too.
func (r *run) countCrashes(ctx context.Context) error {
	r.failure = r.failure.interruptedBy(errCrashed)
	var served time.Duration
	for _, noticed := range r.before.crashes {
		// ErrNotDone, because no If sees it. A condition that lists the handler's own
		// errors would otherwise end every job that was running when a machine failed.
		wait, stop := r.loop.Decide(retry.ErrNotDone)
		if gaveUp, ok := errors.AsType[*retry.Error](stop); ok {
			return r.end(ctx, &retry.Error{Attempts: gaveUp.Attempts, Reason: gaveUp.Reason, Last: errCrashed})
		}
		served = min(wait, max(0, time.Since(noticed)))
	}
	state := r.loop.State()
	state.Due = state.Due.Add(-served)
	return r.store(ctx, recordOf(state, r.failure), river.JobSnooze(max(0, time.Until(state.Due))))
}

// putBack returns the job to the queue with a state that does not count this run.
func (r *run) putBack(ctx context.Context, state retry.State, wait time.Duration) error {
	state.Due = time.Now().Add(wait)
	return r.store(ctx, recordOf(state, r.failure), river.JobSnooze(wait))
}

// addEarlier is the first OnDone hook, so that the user's see the earlier failure.
// Added before Decide, it would change the error that conditions are given.
func (r *run) addEarlier(_ context.Context, e retry.Event) {
	if gaveUp := ownError(e.Err, r.loop.State().Last); gaveUp != nil {
		gaveUp.Last = r.failure.cleaned().withEarlier(gaveUp.Last)
	}
}

// end cancels the job, with stop as its last error.
func (r *run) end(ctx context.Context, stop error) error {
	state := r.loop.State()
	rec := recordOf(state, r.failure)
	rec.Due, rec.Ended = time.Time{}, reasonOf(stop, state.Last)
	result := forRiver(rec.withEarlier(stop))
	if !retry.IsType[*river.JobCancelError](result) {
		result = river.JobCancel(result)
	}
	return r.store(ctx, rec, result)
}

// store has River save rec along with result.
func (r *run) store(ctx context.Context, rec record, result error) error {
	rec.RiverAttempt, rec.RiverMaxAttempts, rec.RiverRuns = r.row.Attempt, r.row.MaxAttempts, len(r.row.AttemptedBy)
	if err := river.MetadataSet(ctx, metadataKey, rec); err != nil {
		return errors.Join(result, err)
	}
	return result
}
