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

const (
	defaultValidity = 24 * time.Hour
	// pollingDelay is how long after a wait River may take to pick up a job that
	// nothing holds back.
	pollingDelay = 5 * time.Second
	// dueError covers the time between deciding on a wait and noting its end.
	dueError = 250 * time.Millisecond
)

var defaults = retry.MustPolicy(retry.Exponential(time.Second, time.Hour), retry.MaxRetryAfter(0))

// A Worker is a [river.Worker] whose jobs follow a retry policy. It must come
// from [NewWorker], and is safe for concurrent use.
type Worker[T river.JobArgs] struct {
	river.WorkerDefaults[T]

	fn     func(context.Context, *river.Job[T]) error
	policy *retry.Policy
}

// NewWorker returns a worker for [river.AddWorker] that calls fn once for each
// attempt, or an error that matches [retry.ErrInvalid].
//
// The defaults are Exponential(1s, 1h) with full jitter, no MaxRetryAfter and,
// unless opts name a count or a MaxElapsed, MaxElapsed(24h). MaxElapsed runs from
// when the job was enqueued, or first scheduled if that is later. A job picked
// up after it has passed ends without an attempt, unless a retry fell due in time
// and no more than 5 seconds ago.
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
	if !policy.NamesLimit() {
		policy = retry.MustPolicy(policy, retry.MaxElapsed(defaultValidity))
	}
	return &Worker[T]{fn: fn, policy: policy}, nil
}

// Timeout gives River the policy's AttemptTimeout. Without one, the client's
// JobTimeout limits an attempt.
func (w *Worker[T]) Timeout(*river.Job[T]) time.Duration { return w.policy.AttemptTimeout() }

// NextRetry has River return a crashed worker's job at once, so that the policy
// judges the crash. It leaves ScheduledAt as it is, because until the first
// failure is stored nothing else says when the job's validity began.
func (w *Worker[T]) NextRetry(job *river.Job[T]) time.Time { return job.ScheduledAt }

// Work makes the job's next attempt, if the policy allows one, and tells River
// what follows.
func (w *Worker[T]) Work(ctx context.Context, job *river.Job[T]) error {
	past, err := historyOf(job.JobRow)
	if err != nil {
		return err
	}
	// The job's context limits this attempt. The call goes on without it.
	loop := retry.Resume(context.WithoutCancel(ctx), past.state, w.policy)
	r := run{row: job.JobRow, loop: loop, before: past}
	if len(past.crashes) > 0 {
		return r.judgeCrashes(ctx)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return r.putBack(ctx, 0) // if it was the job that was cancelled, River ends it instead
	}
	n, stop := w.admit(ctx, loop, past)
	if stop != nil {
		return r.end(ctx, stop)
	}

	row := *job.JobRow // River still needs its own count
	row.Attempt = n
	err = w.attempt(ctx, &river.Job[T]{JobRow: &row, Args: job.Args})
	if row.State == stateStale {
		return noResult{cmp.Or(err, ErrStale)}
	}
	if err == nil || row.State == rivertype.JobStateCompleted {
		_, _ = loop.Decide(nil) // for the hooks: success has no wait and no error
		return storable(err)    // after Commit, River reports an error and leaves the job completed
	}
	return r.judge(ctx, err)
}

// admit returns the next attempt's number, or the error of a call that has
// expired.
//
// A retry that River picks up promptly is judged as of when it was due. Otherwise
// polling would always cost the last attempt, whose wait ends with the validity.
// Another loop answers for that time, and the attempt's outcome goes to the first.
func (w *Worker[T]) admit(ctx context.Context, loop *retry.Loop, past history) (attempt int, stop error) {
	if state := past.state; state.Attempts > 0 {
		if late := time.Since(past.due); late >= 0 && late <= pollingDelay {
			state.Since = cmp.Or(state.Since, state.Start).Add(late + dueError)
			loop = retry.Resume(context.WithoutCancel(ctx), state, w.policy)
		}
	}
	if n, ok := loop.Next(); ok {
		return n, nil
	}
	return 0, loop.Err()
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

// shuttingDown reports whether the job's context ended because its client is
// stopping.
func shuttingDown(ctx context.Context) bool {
	return errors.Is(ctx.Err(), context.Canceled) && !cancelledRemotely(ctx)
}

func cancelledRemotely(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), river.ErrJobCancelledRemotely)
}
