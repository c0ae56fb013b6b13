package retryriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry"
)

const defaultValidity = 24 * time.Hour

var defaults = retry.MustPolicy(retry.Exponential(time.Second, time.Hour), retry.MaxRetryAfter(0))

// A Worker is a [river.Worker] whose jobs follow a retry policy. It must come
// from [NewWorker], and is safe for concurrent use.
type Worker[T river.JobArgs] struct {
	river.WorkerDefaults[T]

	fn     func(context.Context, *river.Job[T]) error
	policy *retry.Policy
	// usesDefaultValidity says that policy's MaxElapsed is ours and not the user's.
	usesDefaultValidity bool
}

// NewWorker returns a worker for [river.AddWorker] that calls fn once for each
// attempt, or an error that matches [retry.ErrInvalid].
//
// The defaults are Exponential(1s, 1h) with full jitter and no MaxRetryAfter. Unless
// opts name a count or a MaxElapsed, a job is retried for 24 hours from its first
// attempt. A MaxElapsed in opts runs from when the job was enqueued, or first
// scheduled if that is later. A job picked up after its time ends without an
// attempt, unless a retry fell due in time and no more than 5 seconds ago.
//
// In the job that fn receives, Attempt is the attempt's number, from 1. A panic
// is the failure [*PanicError]. A crash of the process is the failure
// [retry.ErrNotDone], which If never sees. An attempt that returns
// [river.JobSnooze], or that a shutdown interrupts, is not counted.
// [river.JobCancel] is permanent.
//
// A job whose call stops is cancelled, with the reason on its row.
func NewWorker[T river.JobArgs](fn func(context.Context, *river.Job[T]) error, opts ...retry.Option) (*Worker[T], error) {
	if fn == nil {
		return nil, fmt.Errorf("%w function: it must not be nil", retry.ErrInvalid)
	}
	policy, err := retry.NewPolicy(append([]retry.Option{defaults}, opts...)...)
	if err != nil {
		return nil, err
	}
	// Only a call finds PaceAll with no pacer, and there it would cancel every job.
	// This one runs no hook and uses no budget.
	probe := retry.Resume(context.Background(), retry.State{Attempts: 1}, policy, retry.MaxElapsed(0))
	if _, ok := probe.Next(); !ok {
		return nil, probe.Err()
	}
	w := &Worker[T]{fn: fn, policy: policy, usesDefaultValidity: !policy.NamesLimit()}
	if w.usesDefaultValidity {
		w.policy = retry.MustPolicy(policy, retry.MaxElapsed(defaultValidity))
	}
	return w, nil
}

// Timeout gives River the policy's AttemptTimeout. Without one, the client's
// JobTimeout limits an attempt.
func (w *Worker[T]) Timeout(*river.Job[T]) time.Duration { return w.policy.AttemptTimeout() }

// NextRetry has River return a crashed worker's job at once, so that the policy
// judges the crash. It leaves ScheduledAt as it is, because until the first
// failure is stored nothing else says when the job was first scheduled.
func (w *Worker[T]) NextRetry(job *river.Job[T]) time.Time { return job.ScheduledAt }

// Work makes the job's next attempt, if the policy allows one, and tells River
// what follows.
func (w *Worker[T]) Work(ctx context.Context, job *river.Job[T]) error {
	past, err := historyOf(job.JobRow)
	if err != nil {
		return err
	}
	r := &run{row: job.JobRow, before: past, resumed: past.state, failure: past.failure}
	r.deadline, _ = ctx.Deadline()
	if w.usesDefaultValidity && past.state.Attempts == 0 && past.state.Since.IsZero() {
		r.resumed.Since = time.Now() // so that no time in the queue costs a job its first attempt
	}
	// The job's context limits only this attempt, so the call must not end with it.
	r.loop = retry.Resume(context.WithoutCancel(ctx), r.resumed, retry.OnDone(r.addEarlier), w.policy)
	if len(past.crashes) > 0 {
		return r.countCrashes(ctx)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return r.putBack(ctx, past.state, 0) // if it was the job that was cancelled, River ends it instead
	}
	n, ok := r.loop.Next()
	if !ok {
		return r.end(ctx, r.loop.Err())
	}

	row := *job.JobRow // a copy, since River still needs its own Attempt
	row.Attempt = n
	err = w.attempt(ctx, &river.Job[T]{JobRow: &row, Args: job.Args})
	switch {
	case row.State == stateStale:
		return noResult{forRiver(cmp.Or(err, ErrStale))}
	case row.State == rivertype.JobStateCompleted:
		_ = r.finish(ctx, nil) // success gives nil
		return forRiver(err)   // River logs an error after Commit, and leaves the job completed
	case err == nil && leaveToMiddleware(ctx, r):
		return nil
	}
	return r.finish(ctx, err)
}

func (w *Worker[T]) attempt(ctx context.Context, job *river.Job[T]) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Value: value, Stack: string(debug.Stack())}
		}
	}()
	return w.fn(ctx, job)
}

// A PanicError is the failure of an attempt that panicked.
type PanicError struct {
	Value any    // what was passed to panic
	Stack string // the goroutine's stack at the panic
}

// Error gives the value, without the stack.
func (e *PanicError) Error() string { return fmt.Sprint("panic: ", e.Value) }
