//go:build !(386 || arm || mips || mipsle)

package retryriver_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivertest"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryriver"
)

// These tests run in virtual time and assert exact values. What depends on a
// running client or on another process is tested in e2e/rivertests.

type (
	job     = river.Job[Payment]
	handler = func(context.Context, *job) error
)

var errBoom = errors.New("boom")

func returning(err error) handler { return func(context.Context, *job) error { return err } }

type bubbleClock struct{}

func (bubbleClock) Now() time.Time       { return time.Now().UTC() }
func (bubbleClock) NowOrNil() *time.Time { return new(time.Now().UTC()) }

// A rig is one job, which the test has River's executor run step by step.
type rig struct {
	*testing.T
	db     *sql.DB
	config *river.Config
	client *river.Client[*sql.Tx]
	row    *rivertype.JobRow
	// riverMayFail allows a run that River itself counts as failed.
	riverMayFail bool
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		db, remove := openQueue()
		defer remove()
		r := &rig{T: t, db: db, config: &river.Config{Logger: slog.New(slog.DiscardHandler), Test: river.TestConfig{Time: bubbleClock{}}}}
		r.client = must(river.NewClient(riversqlite.New(db), r.config))
		r.row = must(r.client.Insert(t.Context(), Payment{}, nil)).Job
		test(r)
	})
}

// run waits until the job is due, and has a new worker pick it up.
func (r *rig) run(fn handler, opts ...retry.Option) {
	time.Sleep(time.Until(r.row.ScheduledAt))
	tx := must(r.db.Begin())
	defer func() { _ = tx.Rollback() }()
	worker := rivertest.NewWorker(r.T, riversqlite.New(r.db), r.config, must(retryriver.NewWorker(fn, opts...)))
	result, err := worker.WorkJob(r.Context(), r.T, tx, r.row)
	if !r.riverMayFail {
		require.NoError(r, err)
	}
	require.NoError(r, tx.Commit())
	r.row = result.Job
}

func (r *rig) fail(err error, opts ...retry.Option) { r.run(returning(err), opts...) }

func (r *rig) setMetadata(metadata []byte) {
	must(r.db.Exec("UPDATE river_job SET metadata = jsonb(?)", string(metadata)))
}

func (r *rig) record() map[string]any {
	var metadata struct{ Retryriver map[string]any }
	require.NoError(r, json.Unmarshal(r.row.Metadata, &metadata))
	return metadata.Retryriver
}

func TestNewWorkerRefusesBadArguments(t *testing.T) {
	_, err := retryriver.NewWorker[Payment](nil)
	require.ErrorIs(t, err, retry.ErrInvalid)
	_, err = retryriver.NewWorker(charge, retry.MaxRetries(-1))
	require.ErrorIs(t, err, retry.ErrInvalid)
	require.ErrorContains(t, err, "MaxRetries(-1)")
}

func TestByDefaultWaitsGrowFromASecondToAnHourForADay(t *testing.T) {
	withRig(t, func(r *rig) {
		end := time.Now().Add(24 * time.Hour)
		for wait := time.Second; r.row.ScheduledAt.Before(end); wait = min(2*wait, time.Hour) {
			r.fail(errBoom, retry.NoJitter())
			require.Equal(r, min(wait, time.Until(end)), time.Until(r.row.ScheduledAt))
		}
		time.Sleep(time.Until(end) + time.Second) // until River polls
		r.fail(errBoom)
		require.Equal(r, "JobCancelError: retry: max elapsed time reached after 36 attempts: boom", r.row.Errors[0].Error)
	})
}

func TestAWaitShortenedToTheValidityLeadsToALastAttempt(t *testing.T) {
	for _, tt := range []struct {
		late     time.Duration
		err      error
		state    rivertype.JobState
		attempts int
	}{
		{time.Second, nil, rivertype.JobStateCompleted, 2},
		{5 * time.Second, errBoom, rivertype.JobStateCancelled, 2},
		{6 * time.Second, nil, rivertype.JobStateCancelled, 1},
	} {
		withRig(t, func(r *rig) {
			var done []int
			policy := retry.MustPolicy(retry.Fixed(time.Hour), retry.MaxElapsed(time.Minute),
				retry.OnDone(func(_ context.Context, e retry.Event) { done = append(done, e.Attempt) }))
			r.fail(errBoom, policy)
			time.Sleep(time.Minute + tt.late)
			r.fail(tt.err, policy)
			require.Equal(r, tt.state, r.row.State)
			require.Equal(r, []int{tt.attempts}, done)
			require.Equal(r, "2000-01-01T00:00:00Z", r.record()["since"])
		})
	}
}

func TestASnoozePastTheValidityLeadsToNoAttempt(t *testing.T) {
	withRig(t, func(r *rig) {
		policy := retry.MustPolicy(retry.Fixed(0), retry.MaxElapsed(time.Minute))
		r.fail(errBoom, policy)
		r.fail(river.JobSnooze(time.Minute+time.Second), policy)
		r.fail(nil, policy)
		require.Equal(r, "max_elapsed", r.record()["ended"])
	})
}

func TestADelayOutsideTheWorkerIsNoRerun(t *testing.T) {
	for name, delay := range map[string]func(*rig){
		"a backlog": func(*rig) { time.Sleep(10 * time.Hour) },
		"a snooze by middleware": func(r *rig) {
			r.around(func(context.Context, func(context.Context) error) error { return river.JobSnooze(time.Hour) })
			r.fail(nil)
			r.config.Middleware = nil
		},
		"a MaxAttempts raised by hand": func(r *rig) { must(r.db.Exec("UPDATE river_job SET max_attempts = 100")) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.fail(errBoom)
				delay(r)
				r.fail(errBoom)
				require.EqualValues(r, 2, r.record()["attempts"])
				require.Equal(r, "2000-01-01T00:00:00Z", r.record()["start"])
			})
		})
	}
}

func TestANamedCountHasNoValidityAndNoLimitOnHints(t *testing.T) {
	for _, count := range []retry.Option{retry.MaxRetries(1), retry.Forever()} {
		withRig(t, func(r *rig) {
			r.fail(retry.After(errBoom, 100*time.Hour), count, retry.NoJitter())
			require.Equal(r, 100*time.Hour, time.Until(r.row.ScheduledAt))
			r.fail(nil, count)
			require.Equal(r, rivertype.JobStateCompleted, r.row.State)
		})
	}
}

func TestAnEndedJobSaysWhy(t *testing.T) {
	never := retry.If(func(error) bool { return false })
	for _, tt := range []struct {
		want string
		err  error
		opt  retry.Option
	}{
		{"max_retries", errBoom, retry.MaxRetries(0)},
		{"max_retries", errBoom, retry.MaxRetriesIf(0, retry.Is(errBoom))},
		{"max_elapsed", errBoom, retry.MaxElapsed(-1)},
		{"max_elapsed", &retry.Error{Reason: retry.ErrMaxRetries, Last: errBoom}, retry.MaxElapsed(-1)},
		{"max_retry_after", retry.After(errBoom, time.Hour), retry.MaxRetryAfter(time.Minute)},
		{"permanent", retry.Permanent(errBoom), nil},
		{"rejected", errBoom, never},
		{"rejected", retry.Stop(errBoom), nil},
		{"rejected", &retry.Error{Reason: retry.ErrMaxRetries, Last: errBoom}, never},
		{"cancelled", fmt.Errorf("wrapped: %w", river.JobCancel(errBoom)), nil},
	} {
		withRig(t, func(r *rig) {
			r.fail(tt.err, tt.opt)
			require.Equal(r, rivertype.JobStateCancelled, r.row.State)
			require.Equal(r, tt.want, r.record()["ended"])
			require.Contains(r, r.row.Errors[0].Error, "boom")
		})
	}
}

func TestVersion1IsWrittenAndReadAsPinned(t *testing.T) {
	fixture := must(os.ReadFile("testdata/v1.json"))
	policy := retry.MustPolicy(retry.Exponential(time.Minute, time.Hour), retry.NoJitter(), retry.MaxRetriesIf(2, retry.Is(errBoom)))
	other := errors.New("other")

	withRig(t, func(r *rig) {
		r.fail(other, policy)
		r.fail(river.JobSnooze(0), policy)
		r.fail(other, policy, retry.Fixed(0))
		for _, err := range []error{retry.Progress(other), errBoom, errBoom} {
			r.fail(err, policy)
		}
		require.JSONEq(r, string(fixture), string(must(json.Marshal(map[string]any{"retryriver": r.record()}))))
	})

	for want, err := range map[string]error{"": other, "max_retries": errBoom} {
		withRig(t, func(r *rig) {
			r.setMetadata(fixture)
			time.Sleep(8 * time.Minute)
			r.fail(err, policy)
			require.EqualValues(r, 6, r.record()["attempts"])
			require.Equal(r, "2000-01-01T00:00:00Z", r.record()["start"])
			require.Equal(r, "2000-01-01T00:01:00Z", r.record()["since"])
			if want == "" {
				require.Equal(r, 8*time.Minute, time.Until(r.row.ScheduledAt))
			} else {
				require.Equal(r, want, r.record()["ended"])
			}
		})
	}
}

func TestStoredTextIsBoundedAndValid(t *testing.T) {
	var typedNil *json.SyntaxError
	for _, tt := range []struct {
		err  error
		want string
	}{
		{errors.New("a\x00b\xff"), "a\uFFFDb\uFFFD"},
		{errors.New(strings.Repeat("x", 2048)), strings.Repeat("x", 2048)},
		{errors.New(strings.Repeat("x", 2049)), strings.Repeat("x", 2045) + "…"},
		{errors.New(strings.Repeat("é", 5000)), strings.Repeat("é", 1022) + "…"},
		{errors.New(strings.Repeat("\x00", 5000)), strings.Repeat("\uFFFD", 681) + "…"},
		{typedNil, "<nil>"},
	} {
		withRig(t, func(r *rig) {
			r.fail(tt.err)
			require.Equal(r, tt.want, r.record()["error"])
			require.True(r, utf8.Valid(r.row.Metadata))
		})
	}
}

func TestAPanicsStackStaysOnAJobThatExpires(t *testing.T) {
	withRig(t, func(r *rig) {
		var seen error
		r.run(func(context.Context, *job) error { panic(errBoom) },
			retry.OnRetry(func(_ context.Context, e retry.Event) { seen = e.Err }))
		panicked, ok := errors.AsType[*retryriver.PanicError](seen)
		require.True(r, ok)
		require.Equal(r, errBoom, panicked.Value)

		time.Sleep(25 * time.Hour)
		r.fail(nil)
		require.Contains(r, r.row.Errors[0].Error, "after 1 attempt: panic: boom")
		require.Contains(r, r.record()["stack"], "TestAPanicsStack")
	})
}

// outcome describes what a worker with MaxRetries(3), MaxElapsed(1h) and waits of
// 10 minutes does with a row.
func outcome(ctx context.Context, row *rivertype.JobRow, fn handler) string {
	text := ""
	err := must(retryriver.NewWorker(func(ctx context.Context, j *job) error {
		text = fmt.Sprint("attempt ", j.Attempt, ", ")
		return fn(ctx, j)
	}, retry.MaxRetries(3), retry.MaxElapsed(time.Hour), retry.Fixed(10*time.Minute), retry.If(retry.Is(errBoom)))).Work(ctx, &job{JobRow: row})
	if snooze, ok := errors.AsType[*river.JobSnoozeError](err); ok {
		return text + "wait " + snooze.Duration.String()
	}
	if cancel, ok := errors.AsType[*river.JobCancelError](err); ok {
		return text + cancel.Unwrap().Error()
	}
	return text + fmt.Sprint(err)
}

func TestTheRowShowsCrashesAndReruns(t *testing.T) {
	const (
		crash   = "Stuck job rescued by JobRescuer"
		cancel  = "JobCancelError: job cancelled remotely"
		outside = "job kind is not registered"
		fresh   = "attempt 1, <nil>"
		third   = "attempt 3, <nil>"
		// Two attempts, and a wait that ended 20 minutes ago.
		two = `{"version": 1, "attempts": 2, "retries": 2, "start": "1999-12-31T23:30:00Z", "due": "1999-12-31T23:40:00Z", "river_attempt": 1, "river_max_attempts": 25, "river_runs": 2}`
	)
	edit := func(from, to string) string { return strings.Replace(two, from, to, 1) }
	for name, tt := range map[string]struct {
		record               string
		attempt, maxAttempts int
		errors               []string      // of River's attempts 1, 2, ..., all 3 minutes ago; "" is none
		scheduled            time.Duration // minutes ago
		want                 string
	}{
		"new":                            {"", 1, 25, nil, 0, fresh},
		"expired":                        {"", 1, 25, nil, 61, "retry: max elapsed time reached after 0 attempts"},
		"due":                            {two, 1, 25, nil, 20, third},
		"retried in its wait":            {two, 1, 25, nil, 25, third},
		"snoozed a little late":          {two, 1, 25, nil, 19, third},
		"cancelled in its wait, rerun":   {two, 1, 25, nil, 0, fresh},
		"the same, then a crash":         {edit(`"retries": 2`, `"retries": 3`), 2, 25, []string{crash}, 10, "wait 7m0s"},
		"a first crash":                  {"", 2, 25, []string{crash}, 10, "wait 7m0s"},
		"a crash at River's last run":    {"", 2, 2, []string{crash}, 10, "wait 7m0s"},
		"a crash, then expiry":           {"", 2, 25, []string{crash}, 61, "retry: max elapsed time reached after 1 attempt: the attempt never returned: its worker crashed or stalled"},
		"two crashes":                    {two, 3, 25, []string{crash, crash}, 20, "retry: max retries reached after 4 attempts: the attempt never returned: its worker crashed or stalled"},
		"a crash already counted":        {edit(`"river_attempt": 1`, `"river_attempt": 2`), 2, 25, []string{crash}, 20, third},
		"discarded, rerun":               {edit(": 25", ": 1"), 2, 2, []string{crash}, 3, fresh},
		"discarded at once, rerun":       {"", 2, 2, []string{crash}, 3, fresh},
		"cancelled in a crash, rerun":    {two, 2, 25, []string{crash}, 0, fresh},
		"cancelled in a run, rerun":      {two, 2, 25, []string{cancel}, 20, fresh},
		"completed, rerun":               {two, 3, 25, []string{crash, ""}, 20, fresh},
		"ended, rerun":                   {edit("{", `{"ended": "permanent", `), 2, 25, []string{"rewritten by middleware"}, 0, fresh},
		"ended, rerun, then a crash":     {edit("{", `{"ended": "permanent", `), 3, 25, []string{cancel, crash}, 10, "wait 7m0s"},
		"a crash, a snooze outside":      {edit(`"river_runs": 2`, `"river_runs": 1`), 2, 25, []string{crash}, 0, "wait 7m0s"},
		"a failure outside":              {two, 2, 25, []string{outside}, 0, third},
		"a first failure outside":        {"", 2, 25, []string{outside}, 0, fresh},
		"an unknown field":               {edit("{", `{"later": true, `), 1, 25, nil, 20, third},
		"a newer version":                {`{"version": 2, "attempts": "many"}`, 1, 25, nil, 20, "wait 1m0s"},
		"damaged: no object":             {`"text"`, 1, 25, nil, 20, fresh},
		"damaged: null":                  {`null`, 1, 25, nil, 20, fresh},
		"damaged: no JSON":               {`{`, 1, 25, nil, 20, fresh},
		"damaged: no version":            {edit(`"version": 1,`, ""), 1, 25, nil, 20, fresh},
		"damaged: no start":              {edit(`"start"`, `"x"`), 1, 25, nil, 20, fresh},
		"damaged: a negative count":      {edit("{", `{"retries_if": [-1], `), 1, 25, nil, 20, fresh},
		"damaged: a negative wait":       {edit("{", `{"wait_ns": -1, `), 1, 25, nil, 20, fresh},
		"damaged: a count out of bounds": {edit(": 2,", ": 1e30,"), 1, 25, nil, 20, fresh},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				row := &rivertype.JobRow{
					Attempt: tt.attempt, MaxAttempts: tt.maxAttempts, Metadata: []byte("{}"),
					CreatedAt: time.Now().Add(-100 * time.Hour), ScheduledAt: time.Now().Add(-tt.scheduled * time.Minute),
				}
				if tt.record != "" {
					row.Metadata = []byte(`{"retryriver": ` + tt.record + "}")
					row.AttemptedBy = make([]string, 2)
				}
				row.AttemptedBy = append(row.AttemptedBy, make([]string, tt.attempt)...)
				for i, text := range tt.errors {
					if text != "" {
						row.Errors = append(row.Errors, rivertype.AttemptError{At: time.Now().Add(-3 * time.Minute), Attempt: i + 1, Error: text})
					}
				}
				require.Equal(t, tt.want, outcome(t.Context(), row, returning(nil)))
			})
		})
	}
}

func TestAJobWithMoreRunsThanRiverListsKeepsItsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		row := newRow()
		row.ScheduledAt, row.AttemptedBy = time.Now(), make([]string, 100)
		row.Metadata = []byte(`{"retryriver": {"version": 1, "attempts": 2, "retries": 2, "start": "1999-12-31T23:30:00Z",
			"due": "1999-12-31T23:40:00Z", "river_attempt": 1, "river_max_attempts": 25, "river_runs": 99}}`)
		require.Equal(t, "attempt 3, <nil>", outcome(t.Context(), row, returning(nil)))
	})
}

func newRow() *rivertype.JobRow {
	return &rivertype.JobRow{Attempt: 1, MaxAttempts: 25, CreatedAt: time.Now()}
}

func TestWhenTheJobsContextEndsInAnAttempt(t *testing.T) {
	stopping := errors.New("stopping")
	for _, tt := range []struct {
		cause, err error
		want       string
	}{
		{stopping, nil, "<nil>"},
		{stopping, errBoom, "wait 0s"},
		{stopping, errors.New("rejected by If"), "wait 0s"},
		{stopping, retry.Permanent(context.Canceled), "wait 0s"},
		{stopping, retry.Permanent(stopping), "wait 0s"},
		{stopping, retry.Permanent(errBoom), "boom"},
		{stopping, river.JobCancel(errBoom), "boom"},
		{stopping, river.JobSnooze(time.Second), "wait 1s"},
		{river.ErrJobCancelledRemotely, nil, "<nil>"},
		{river.ErrJobCancelledRemotely, errBoom, "job cancelled remotely"},
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		require.Equal(t, "attempt 1, "+tt.want, outcome(ctx, newRow(), func(context.Context, *job) error {
			cancel(tt.cause)
			return tt.err
		}))
		require.Equal(t, "wait 0s", outcome(ctx, newRow(), nil), "no attempt starts once the context has ended")
	}
}

func TestAnOverdueAttemptIsJudgedOnlyIfItStillHoldsTheJob(t *testing.T) {
	withRig(t, func(r *rig) {
		overdue := func(ctx context.Context) string {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return outcome(ctx, r.row, func(context.Context, *job) error {
				time.Sleep(time.Minute)
				return errBoom
			})
		}
		r.pickUp()
		require.Equal(r, "attempt 1, wait 10m0s", overdue(r.Context()))
		require.Equal(r, "attempt 1, wait 10m0s", overdue(r.workContext()))
		must(r.db.Exec("UPDATE river_job SET state = 'retryable'"))
		require.Equal(r, "attempt 1, wait 1m0s", overdue(r.workContext()))
	})
}

// pickUp marks the job as running, as a client would.
func (r *rig) pickUp() {
	must(r.db.Exec("UPDATE river_job SET state = 'running', attempt = attempt + 1, attempted_at = ?", time.Now().UTC().Format(time.DateTime)))
	r.row = must(r.client.JobGet(r.Context(), r.row.ID))
}

func (r *rig) workContext() context.Context { return rivertest.WorkContext(r.Context(), r.client) }
