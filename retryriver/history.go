package retryriver

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry"
)

// rescuedText is the error that River adds to a job when it gives up on the
// job's worker.
const rescuedText = "Stuck job rescued by JobRescuer"

// cancelledText is in the error that River adds to a job cancelled in a run.
var cancelledText = river.JobCancel(errors.New("")).Error()

// rerunMargin is how much later than expected a job must be scheduled to be taken
// for a rerun. Slow middleware and clocks that differ account for less.
const rerunMargin = time.Minute

// maxListedRuns is the most entries that River keeps in a job's AttemptedBy.
const maxListedRuns = 100

// A history is what a job's row says of its call so far.
type history struct {
	state   retry.State
	failure failure     // the latest
	crashes []time.Time // when River noticed each crash that state does not count yet
}

// historyOf reads a job's row. Neither a crash nor River's JobRetry writes to our
// record, so both are worked out from River's own columns.
func historyOf(row *rivertype.JobRow) (history, error) {
	rec, err := readRecord(row.Metadata)
	if err != nil {
		return history{}, err
	}
	failed, ended := failedRuns(row, rec)
	if endedByRiver(row, rec, failed) {
		failed, ended = nil, true
	}

	h := history{state: rec.state(), failure: rec.failure}
	if ended || rec.Version == 0 || cancelledInWait(row, rec, failed) {
		h = history{state: retry.State{Start: startOf(row, failed)}}
	}
	for _, run := range failed {
		// The other failures came from outside the handler, such as a client that
		// did not know the job's kind. They were no attempts.
		if run.Error == rescuedText {
			h.crashes = append(h.crashes, run.At)
		}
	}
	return h, nil
}

// failedRuns returns River's errors for the runs of the current call that rec
// does not account for, and whether rec's own call ended before them.
//
// River does not count a snoozed run in row.Attempt, so every run that it counts
// either failed, and left an error, or ended the job.
func failedRuns(row *rivertype.JobRow, rec record) (failed []rivertype.AttemptError, ended bool) {
	first := max(1, rec.RiverAttempt)
	if ended = rec.Ended != ""; ended {
		first++
	}
	n := row.Attempt - 1
	for _, run := range slices.Backward(row.Errors) {
		if n < first || run.Attempt != n || strings.Contains(run.Error, cancelledText) {
			break
		}
		n--
	}
	return row.Errors[len(row.Errors)-(row.Attempt-1-n):], ended || n >= first
}

// endedByRiver reports whether River discarded or cancelled the job over its
// latest failed run, and JobRetry then brought it back. JobRetry moves
// ScheduledAt to the present, and raises a MaxAttempts that is used up.
func endedByRiver(row *rivertype.JobRow, rec record, failed []rivertype.AttemptError) bool {
	if rec.Version != 0 && row.MaxAttempts > rec.RiverMaxAttempts && row.Attempt > rec.RiverMaxAttempts {
		return true
	}
	if len(failed) == 0 || requeuedElsewhere(row, rec) {
		return false
	}
	last := failed[len(failed)-1]
	moved := row.ScheduledAt.Sub(last.At.Truncate(time.Millisecond)) // SQLite keeps no finer time
	if rec.Version == 0 && row.Attempt >= row.MaxAttempts {
		return moved >= 0
	}
	return last.Error == rescuedText && moved > rerunMargin
}

// cancelledInWait reports whether JobRetry brought the job back well after the
// wait in rec was over. That is the only trace of a cancellation during a wait:
// JobRetry on a job that is merely waiting comes before it is due.
func cancelledInWait(row *rivertype.JobRow, rec record, failed []rivertype.AttemptError) bool {
	return !rec.Due.IsZero() && row.ScheduledAt.Sub(rec.Due) > rerunMargin && !requeuedElsewhere(row, rec) &&
		(len(failed) == 0 || row.ScheduledAt.Before(failed[0].At))
}

// requeuedElsewhere reports whether a run since rec may have been snoozed or
// interrupted outside the worker, for example by middleware that limits a rate.
// That moves ScheduledAt as JobRetry does, but adds to AttemptedBy and not to Attempt.
func requeuedElsewhere(row *rivertype.JobRow, rec record) bool {
	counted := row.Attempt - max(1, rec.RiverAttempt) + 1
	return len(row.AttemptedBy) > rec.RiverRuns+counted || len(row.AttemptedBy) >= maxListedRuns
}

// startOf returns when a job that has no record was enqueued, or first scheduled
// if that is later.
func startOf(row *rivertype.JobRow, failed []rivertype.AttemptError) time.Time {
	start := row.ScheduledAt
	if len(failed) > 0 && failed[0].At.Before(start) {
		start = failed[0].At // River's own schedule has overwritten ScheduledAt
	}
	if start.Before(row.CreatedAt) {
		return row.CreatedAt
	}
	return start
}
