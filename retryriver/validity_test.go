//go:build !(386 || arm || mips || mipsle)

package retryriver_test

import (
	"context"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryriver"
)

const day = 24 * time.Hour

func TestTheDefaultValidityStartsAtTheFirstAttempt(t *testing.T) {
	for name, before := range map[string]func(*rig){
		"a backlog": func(*rig) {},
		"a shutdown in the first run": func(r *rig) {
			r.around(func(ctx context.Context, inner func(context.Context) error) error {
				ctx, cancel := context.WithCancel(ctx)
				cancel()
				return inner(ctx)
			})
			r.fail(nil)
			r.config.Middleware = nil
			require.EqualValues(r, 0, r.record()["attempts"])
		},
		"a stored record with no attempt": func(r *rig) {
			r.setMetadata([]byte(`{"retryriver": {"version": 1, "attempts": 0, "retries": 0, "start": "2000-01-01T00:00:00Z",
				"wait_ns": 0, "due": "2000-01-01T00:00:00Z", "river_attempt": 1, "river_max_attempts": 25, "river_runs": 1}}`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				before(r)
				time.Sleep(3 * day)
				r.fail(errBoom, retry.Fixed(30*time.Hour))
				require.Equal(r, day, time.Until(r.row.ScheduledAt))
				require.Equal(r, "2000-01-04T00:00:00Z", r.record()["since"])
				r.fail(errBoom)
				require.Contains(r, r.row.Errors[0].Error, "max elapsed time reached after 2 attempts")
			})
		})
	}
}

func TestTheHandlersSnoozeStartsTheDefaultValidity(t *testing.T) {
	withRig(t, func(r *rig) {
		time.Sleep(3 * day)
		for range 3 {
			r.fail(river.JobSnooze(10 * time.Hour))
			require.Nil(r, r.row.FinalizedAt)
		}
		r.fail(nil)
		require.Equal(r, "max_elapsed", r.record()["ended"])
	})
}

func TestANamedMaxElapsedRunsFromEnqueueing(t *testing.T) {
	withRig(t, func(r *rig) {
		time.Sleep(23 * time.Hour)
		r.fail(errBoom, retry.MaxElapsed(day), retry.Fixed(day))
		require.Equal(r, time.Hour, time.Until(r.row.ScheduledAt))
	})
	withRig(t, func(r *rig) {
		time.Sleep(25 * time.Hour)
		r.fail(nil, retry.MaxElapsed(day))
		require.Contains(r, r.row.Errors[0].Error, "max elapsed time reached after 0 attempts")
	})
}

func TestAStoredDueThatWasNotedLateKeepsTheLastAttempt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setMetadata([]byte(`{"retryriver": {"version": 1, "attempts": 2, "retries": 2, "start": "2000-01-01T00:00:00Z",
			"since": "2000-01-01T00:00:00Z", "wait_ns": 1000000000, "error": "boom", "due": "2000-01-02T00:00:00.0031Z",
			"river_attempt": 1, "river_max_attempts": 25, "river_runs": 2}}`))
		time.Sleep(day + time.Second)
		r.fail(nil)
		require.Equal(r, rivertype.JobStateCompleted, r.row.State)
	})
}

func TestAJobRetriesACallThatGaveUpInsideItsHandler(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(func(ctx context.Context, _ *job) error {
			return retry.Do(ctx, func(context.Context) error { return errBoom })
		})
		require.Nil(r, r.row.FinalizedAt)
		require.Contains(r, r.record()["error"], "after 6 attempts")
	})
}

func TestACrashOfAnOldJobsFirstRunDoesNotEndIt(t *testing.T) {
	row := &rivertype.JobRow{
		Attempt: 2, MaxAttempts: 25, CreatedAt: time.Now().Add(-3 * day), ScheduledAt: time.Now().Add(-3 * day),
		Errors: []rivertype.AttemptError{{At: time.Now().Add(-2 * day), Attempt: 1, Error: "Stuck job rescued by JobRescuer"}},
	}
	err := must(retryriver.NewWorker(returning(nil))).Work(t.Context(), &job{JobRow: row})
	require.True(t, retry.IsType[*river.JobSnoozeError](err), err)
}

func TestAPolicyThatPacesIsRefusedOrRunsItsJobs(t *testing.T) {
	_, err := retryriver.NewWorker(charge, retry.PaceAll())
	require.ErrorIs(t, err, retry.ErrInvalid, "or each job would be cancelled untried")
	withRig(t, func(r *rig) {
		policy := retry.MustPolicy(retry.NewPacer(), retry.PaceAll())
		r.fail(errBoom, policy)
		r.fail(nil, policy)
		require.Equal(r, rivertype.JobStateCompleted, r.row.State)
	})
}
