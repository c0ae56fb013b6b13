//go:build !(386 || arm || mips || mipsle)

package retryriver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// around makes fn the client's only middleware.
func (r *rig) around(fn func(ctx context.Context, inner func(context.Context) error) error) {
	r.config.Middleware = []rivertype.Middleware{river.WorkerMiddlewareFunc(
		func(ctx context.Context, _ *rivertype.JobRow, inner func(context.Context) error) error {
			return fn(ctx, inner)
		})}
}

func failingStep(err error) handler {
	return func(ctx context.Context, _ *job) error {
		river.ResumableStep(ctx, "second", nil, func(context.Context) error { return err })
		return nil
	}
}

func timingOut(ctx context.Context, _ *job) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestARowHoldsNoQueryOrPassword(t *testing.T) {
	signed := &url.Error{Op: "Get", URL: "https://ada:SECRET@files.example/report?sig=SECRET", Err: errBoom}
	once := retry.MaxRetries(0)
	for name, steps := range map[string]func(*rig){
		"a wait":            func(r *rig) { r.fail(signed) },
		"giving up":         func(r *rig) { r.fail(signed, once) },
		"a permanent error": func(r *rig) { r.fail(retry.Permanent(signed)) },
		"JobCancel":         func(r *rig) { r.fail(river.JobCancel(signed)) },
		"a panic":           func(r *rig) { r.run(func(context.Context, *job) error { panic(signed) }, once) },
		"a resumable step":  func(r *rig) { r.run(failingStep(signed), once) },
		"an earlier failure": func(r *rig) {
			r.fail(signed)
			r.run(timingOut, retry.MaxRetries(1))
		},
		"a password at the cut": func(r *rig) {
			r.fail(errors.New(signed.Error()+strings.Repeat(" ", 1960)+"postgres://ada:"+strings.Repeat("SECRET", 20)+"@db"), once)
		},
		"a stored message": func(r *rig) {
			r.setMetadata(fmt.Appendf(nil, `{"retryriver": {"version": 1, "attempts": 1, "retries": 1, "start": "1999-01-01T00:00:00Z",
				"error": %q, "river_attempt": 1, "river_max_attempts": 25}}`, signed))
			r.fail(nil)
		},
		"middleware's error": func(r *rig) {
			r.around(func(context.Context, func(context.Context) error) error { return signed })
			r.fail(nil)
		},
		"middleware's panic": func(r *rig) {
			r.around(func(context.Context, func(context.Context) error) error { panic(signed) })
			r.fail(nil)
		},
		"a hook's panic": func(r *rig) {
			r.fail(signed, retry.OnRetry(func(_ context.Context, e retry.Event) { panic(e.Err) }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.riverMayFail = true
				steps(r)
				stored := fmt.Sprintf("%s %v", r.row.Metadata, r.row.Errors)
				require.Contains(r, stored, "files.example/report")
				require.NotContains(r, stored, "SECRET")
			})
		})
	}
}

func TestTheFailureBeforeATimeoutStaysOnTheRow(t *testing.T) {
	policy := retry.MustPolicy(retry.MaxRetries(3), retry.AttemptTimeout(time.Second))
	withRig(t, func(r *rig) {
		r.fail(errBoom, policy)
		r.run(timingOut, policy)
		r.run(func(ctx context.Context, j *job) error { return errors.New("hidden: " + timingOut(ctx, j).Error()) }, policy)
		r.fail(river.JobSnooze(0), policy)
		r.run(timingOut, policy)
		require.Equal(r, "JobCancelError: retry: max retries reached after 4 attempts: context deadline exceeded (earlier: boom)", r.row.Errors[0].Error)
		require.Equal(r, "context deadline exceeded", r.record()["error"])
		require.Equal(r, "boom", r.record()["earlier_error"])
	})
	withRig(t, func(r *rig) {
		r.run(timingOut, policy)
		r.run(timingOut, policy)
		require.NotContains(r, r.record(), "earlier_error", "it would only repeat the latest")
		r.fail(errBoom, policy)
		require.NotContains(r, r.record(), "earlier_error", "the latest says what is wrong")
	})
}

func TestOnDoneSeesTheFailureBeforeATimeout(t *testing.T) {
	const timedOut = " after 2 attempts: context deadline exceeded (earlier: boom)"
	for name, tt := range map[string]struct {
		limit retry.Option
		want  string
	}{
		"at the timeout":    {retry.MaxRetries(1), "retry: max retries reached" + timedOut},
		"at a later pickup": {retry.MaxElapsed(time.Hour), "retry: max elapsed time reached" + timedOut},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				var judged []error
				var done error
				policy := retry.MustPolicy(tt.limit, retry.AttemptTimeout(time.Second),
					retry.If(func(err error) bool { judged = append(judged, err); return true }),
					retry.OnDone(func(_ context.Context, e retry.Event) { done = e.Err }))
				r.fail(errBoom, policy)
				r.run(timingOut, policy)
				if r.row.State != rivertype.JobStateCancelled {
					time.Sleep(2 * time.Hour)
					r.fail(nil, policy)
				}
				require.EqualError(r, done, tt.want)
				require.Equal(r, "JobCancelError: "+tt.want, r.row.Errors[0].Error)
				require.Equal(r, []error{errBoom, context.DeadlineExceeded}, judged, "conditions see the errors as they are")
			})
		})
	}
}

type cyclicError struct{}

func (cyclicError) Error() string   { return "cyclic" }
func (e cyclicError) Unwrap() error { return e }

func TestNilAndCyclicErrorsAreOrdinaryFailures(t *testing.T) {
	var nilURL *url.Error
	for _, tt := range []struct {
		err  error
		want string
	}{
		{nilURL, "<nil>"},
		{fmt.Errorf("get: %w", nilURL), "get: <nil>"},
		{retry.Permanent((*json.SyntaxError)(nil)), "nil"},
		{retry.Stop(nilURL), "nil"},
		{(*river.JobSnoozeError)(nil), "<nil>"},
		{cyclicError{}, "cyclic"},
	} {
		withRig(t, func(r *rig) {
			r.fail(tt.err, retry.MaxRetries(0))
			require.Equal(r, rivertype.JobStateCancelled, r.row.State)
			require.Contains(r, r.record()["error"], tt.want)
			require.Contains(r, r.row.Errors[0].Error, tt.want)
		})
	}
}

func TestAResumableStepsFailureFollowsThePolicy(t *testing.T) {
	withRig(t, func(r *rig) {
		var firstSteps int
		var done []error
		steps := func(err error) handler {
			return func(ctx context.Context, j *job) error {
				river.ResumableStep(ctx, "first", nil, func(context.Context) error { firstSteps++; return nil })
				return failingStep(err)(ctx, j)
			}
		}
		policy := retry.MustPolicy(retry.Fixed(time.Hour), retry.OnDone(func(_ context.Context, e retry.Event) { done = append(done, e.Err) }))

		r.run(steps(errBoom), policy)
		require.Equal(r, time.Hour, time.Until(r.row.ScheduledAt))
		require.Empty(r, done)

		r.run(steps(retry.Permanent(errBoom)), policy)
		require.Equal(r, "permanent", r.record()["ended"])
		require.EqualValues(r, 2, r.record()["attempts"])
		require.Equal(r, 1, firstSteps)
		require.Len(r, done, 1)
		require.ErrorIs(r, done[0], errBoom)
	})
}

func TestMiddlewareMayWrapTheWorkersError(t *testing.T) {
	withRig(t, func(r *rig) {
		r.around(func(ctx context.Context, inner func(context.Context) error) error {
			return fmt.Errorf("traced: %w", inner(ctx))
		})
		r.fail(errBoom, retry.Fixed(time.Hour))
		require.Equal(r, time.Hour, time.Until(r.row.ScheduledAt))
		r.fail(retry.Stop(errBoom))
		require.Equal(r, rivertype.JobStateCancelled, r.row.State)
	})
}
