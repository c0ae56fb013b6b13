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
// the error that makes River act on the policy's decision.
//
// A wait is a snooze, because a plain error would count against River's own
// MaxAttempts, which is fixed when the job is inserted.
type run struct {
	row    *rivertype.JobRow
	loop   *retry.Loop
	before history
}

// judge acts on an attempt's failure.
func (r run) judge(ctx context.Context, err error) error {
	if errors.Is(err, ErrStale) || givenAway(ctx, r.row) {
		return noResult{err}
	}
	snooze, snoozed := errors.AsType[*river.JobSnoozeError](err)
	switch {
	case cancelledRemotely(ctx):
		err = retry.Permanent(errors.Join(context.Cause(ctx), err))
	case snoozed:
		return r.putBack(ctx, snooze.Duration)
	case retry.IsType[*river.JobCancelError](err):
		err = retry.Permanent(err)
	case shuttingDown(ctx) && !refused(ctx, err):
		return r.putBack(ctx, 0)
	}
	wait, stop := r.loop.Decide(err)
	if stop != nil {
		return r.end(ctx, stop)
	}
	return r.snooze(ctx, r.record(), wait)
}

// refused reports whether err is permanent for a reason other than the end of
// ctx.
func refused(ctx context.Context, err error) bool {
	return retry.IsPermanent(err) && !retry.Is(ctx.Err(), context.Cause(ctx))(err)
}

// judgeCrashes counts the attempts that never returned. The next attempt is left
// to another run, so that they are stored before it can crash too.
func (r run) judgeCrashes(ctx context.Context) error {
	var wait time.Duration
	for _, noticed := range r.before.crashes {
		// No If sees ErrNotDone. One that lists the handler's own errors would
		// otherwise end every job that was running when a machine failed.
		decided, stop := r.loop.Decide(retry.ErrNotDone)
		if gaveUp, ok := errors.AsType[*retry.Error](stop); ok {
			return r.end(ctx, &retry.Error{Attempts: gaveUp.Attempts, Reason: gaveUp.Reason, Last: errCrashed})
		}
		wait = max(0, decided-max(0, time.Since(noticed)))
	}
	return r.snooze(ctx, r.record(), wait)
}

var errCrashed = errors.New("the attempt never returned: its worker crashed or stalled")

// record returns what the call has used up, this run included.
func (r run) record() record {
	state := r.loop.State()
	if len(r.before.crashes) > 0 {
		state.Last = errCrashed
	}
	return recordOf(state)
}

// putBack returns the job to the queue as if this run had not happened.
func (r run) putBack(ctx context.Context, wait time.Duration) error {
	return r.snooze(ctx, recordOf(r.before.state), wait)
}

func (r run) snooze(ctx context.Context, rec record, wait time.Duration) error {
	rec.Due = time.Now().Add(wait).UTC()
	return r.store(ctx, rec, river.JobSnooze(wait))
}

func (r run) end(ctx context.Context, stop error) error {
	result := storable(stop)
	if !retry.IsType[*river.JobCancelError](stop) {
		result = river.JobCancel(result)
	}
	rec := r.record()
	rec.Ended = reasonOf(stop, r.loop.State().Last)
	return r.store(ctx, rec, result)
}

// store has River save rec along with result.
func (r run) store(ctx context.Context, rec record, result error) error {
	rec.RiverAttempt, rec.RiverMaxAttempts, rec.RiverRuns = r.row.Attempt, r.row.MaxAttempts, len(r.row.AttemptedBy)
	if err := river.MetadataSet(ctx, metadataKey, rec); err != nil {
		return errors.Join(result, err)
	}
	return result
}
