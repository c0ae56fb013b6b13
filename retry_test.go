package retry_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// A scenario is a call and what must come of it, in every style.
type scenario struct {
	name     string
	opts     options       // laid over Fixed(1s) and NoJitter
	errs     []error       // of the attempts; the last one repeats
	takes    time.Duration // each attempt
	cancel   time.Duration // when the context is cancelled; negative is beforehand
	deadline time.Duration

	starts times         // of the attempts
	end    time.Duration // when the call returns
	reason error         // why it gives up; if nil, it returns the last attempt's result as it is
}

// serverHint is a hint that does not come from After.
type serverHint time.Duration

func (serverHint) Error() string               { return "throttled" }
func (h serverHint) RetryAfter() time.Duration { return time.Duration(h) }

func hint(d time.Duration) error { return retry.After(errFlaky, d) }

func slowHook(d time.Duration) retry.Option {
	return retry.OnRetry(func(context.Context, retry.Event) { time.Sleep(d) })
}

var (
	flaky     = []error{errFlaky}
	permanent = retry.Permanent(errOther)
	progress  = retry.Progress(errFlaky)
	noBudget  = retry.NewBudget(0, 0)
	doubling  = retry.Exponential(sec, time.Hour)

	reasons = []error{
		context.Canceled, context.DeadlineExceeded, retry.ErrInvalid,
		retry.ErrMaxRetries, retry.ErrMaxRetryAfter, retry.ErrMaxElapsed, retry.ErrBudget,
	}
)

// rules is numbered by rule. Rule 7's random part and rule 10 follow it.
var rules = []scenario{
	{name: "1 success at once", errs: []error{nil}, starts: times{0}},
	{name: "1 success after failures", errs: []error{errFlaky, errOther, nil}, starts: times{0, sec, 2 * sec}, end: 2 * sec},
	{name: "1 success though cancelled meanwhile", errs: []error{nil}, takes: 2 * sec, cancel: sec, starts: times{0}, end: 2 * sec},
	{name: "1 a retry's success past the deadline", errs: []error{errFlaky, nil}, takes: 2 * sec, deadline: 4 * sec, starts: times{0, 3 * sec}, end: 5 * sec},
	{name: "1 success past MaxElapsed and AttemptTimeout", opts: options{retry.MaxElapsed(sec), retry.AttemptTimeout(sec)}, errs: []error{nil}, takes: 2 * sec, starts: times{0}, end: 2 * sec},

	{name: "2 permanent before context ended", errs: []error{permanent}, takes: 2 * sec, cancel: sec, starts: times{0}, end: 2 * sec},
	{name: "2 context ended before If", opts: options{retry.If(never)}, errs: flaky, takes: 2 * sec, cancel: sec, starts: times{0}, end: 2 * sec, reason: context.Canceled},
	{name: "2 If before count", opts: options{retry.If(never), retry.MaxRetries(0)}, errs: flaky, starts: times{0}},
	{name: "2 count before MaxRetryAfter", opts: options{retry.MaxRetries(0)}, errs: []error{hint(day)}, starts: times{0}, reason: retry.ErrMaxRetries},
	{name: "2 a kind's count before MaxRetryAfter", opts: options{retry.MaxRetriesIf(0, always)}, errs: []error{hint(day)}, starts: times{0}, reason: retry.ErrMaxRetries},
	{name: "2 MaxRetryAfter before MaxElapsed", opts: options{retry.MaxRetryAfter(time.Minute), retry.MaxElapsed(sec)}, errs: []error{hint(day)}, starts: times{0}, reason: retry.ErrMaxRetryAfter},
	{name: "2 MaxElapsed before deadline", opts: options{retry.MaxElapsed(2 * sec)}, errs: []error{hint(day)}, deadline: sec, starts: times{0}, reason: retry.ErrMaxElapsed},
	{name: "2 deadline before budget", opts: options{noBudget}, errs: flaky, deadline: sec, starts: times{0}, reason: context.DeadlineExceeded},
	{name: "2 budget last", opts: options{noBudget}, errs: flaky, deadline: 2 * sec, starts: times{0}, reason: retry.ErrBudget},

	{name: "3 permanent whatever If says", opts: options{retry.If(always)}, errs: []error{errFlaky, permanent}, starts: times{0, sec}, end: sec},
	{name: "3 permanent from the last attempt", opts: options{retry.MaxRetries(1)}, errs: []error{errFlaky, permanent}, starts: times{0, sec}, end: sec},
	{name: "3 permanent beneath wrapping", errs: []error{fmt.Errorf("query: %w", errors.Join(errFlaky, permanent))}, starts: times{0}},
	{name: "3 rejected from the last attempt", opts: options{retry.MaxRetries(1), retry.If(retry.Is(errFlaky))}, errs: []error{errFlaky, errOther}, starts: times{0, sec}, end: sec},
	{name: "3 rejected though hinted", opts: options{retry.If(never)}, errs: []error{hint(sec)}, starts: times{0}},
	{name: "3 the count gives the last failure", opts: options{retry.MaxRetries(2)}, errs: []error{errFlaky, errFlaky, errOther}, starts: times{0, sec, 2 * sec}, end: 2 * sec, reason: retry.ErrMaxRetries},

	{name: "4 no first attempt once cancelled", errs: []error{nil}, cancel: -1, reason: context.Canceled},
	{name: "4 no first attempt past the deadline", errs: []error{nil}, deadline: -1, reason: context.DeadlineExceeded},
	{name: "4 a wait ends with the context", errs: []error{errFlaky, errOther}, cancel: 1500 * ms, starts: times{0, sec}, end: 1500 * ms, reason: context.Canceled},
	{name: "4 no retry without a wait either", opts: options{retry.Fixed(0)}, errs: flaky, takes: 2 * sec, cancel: 3 * sec, starts: times{0, 2 * sec}, end: 4 * sec, reason: context.Canceled},
	{name: "4 the longest wait ends with the context", opts: options{retry.MaxRetryAfter(0)}, errs: []error{hint(longest)}, cancel: day, starts: times{0}, end: day, reason: context.Canceled},
	{name: "4 a context error from fn is a failure", errs: []error{context.Canceled, context.DeadlineExceeded, nil}, starts: times{0, sec, 2 * sec}, end: 2 * sec},

	{name: "5 a wait past the deadline is not begun", errs: flaky, deadline: 2500 * ms, starts: times{0, sec, 2 * sec}, end: 2 * sec, reason: context.DeadlineExceeded},
	{name: "5 nor one that just reaches it", errs: flaky, deadline: 2 * sec, starts: times{0, sec}, end: sec, reason: context.DeadlineExceeded},
	{name: "5 one that just fits is", errs: []error{errFlaky, nil}, deadline: sec + 1, starts: times{0, sec}, end: sec},
	{name: "5 nor a hint past it", errs: []error{hint(time.Minute)}, deadline: 30 * sec, starts: times{0}, reason: context.DeadlineExceeded},
	{name: "5 a wait that MaxElapsed shortens can fit", opts: options{retry.Fixed(day), retry.MaxElapsed(sec)}, errs: []error{errFlaky, nil}, deadline: 2 * sec, starts: times{0, sec}, end: sec},
	{name: "5 no sleep after the last attempt", opts: options{retry.Fixed(day), retry.MaxRetries(1)}, errs: flaky, starts: times{0, day}, end: day, reason: retry.ErrMaxRetries},

	{name: "6 the last wait is shortened", opts: options{doubling, retry.MaxElapsed(10 * sec)}, errs: flaky, starts: times{0, sec, 3 * sec, 7 * sec, 10 * sec}, end: 10 * sec, reason: retry.ErrMaxElapsed},
	{name: "6 the time went in an attempt", opts: options{retry.MaxElapsed(5 * sec)}, errs: flaky, takes: 3 * sec, starts: times{0, 4 * sec}, end: 7 * sec, reason: retry.ErrMaxElapsed},
	{name: "6 the time went in a hook", opts: options{retry.MaxElapsed(5 * sec), slowHook(6 * sec)}, errs: flaky, starts: times{0}, end: 6 * sec, reason: retry.ErrMaxElapsed},
	{name: "6 a hook that just reaches it", opts: options{retry.MaxElapsed(5 * sec), slowHook(5 * sec)}, errs: flaky, starts: times{0}, end: 5 * sec, reason: retry.ErrMaxElapsed},
	{name: "6 a hook does not push the last attempt past it", opts: options{retry.Fixed(day), retry.MaxElapsed(5 * sec), slowHook(2 * sec)}, errs: flaky, starts: times{0, 5 * sec}, end: 5 * sec, reason: retry.ErrMaxElapsed},
	{name: "6 a hint past it gives up at once", opts: options{retry.MaxElapsed(5 * sec)}, errs: []error{errFlaky, hint(4*sec + 1)}, starts: times{0, sec}, end: sec, reason: retry.ErrMaxElapsed},
	{name: "6 a hint that ends there is served, without jitter", opts: options{retry.MaxElapsed(5 * sec), retry.Jitter(0)}, errs: []error{hint(5 * sec), nil}, starts: times{0, 5 * sec}, end: 5 * sec},
	{name: "6 a negative limit leaves one attempt", opts: options{retry.MaxElapsed(-longest - 1)}, errs: flaky, takes: sec, starts: times{0}, end: sec, reason: retry.ErrMaxElapsed},
	{name: "6 the longest limit does not overflow", opts: options{retry.MaxElapsed(longest)}, errs: []error{errFlaky, nil}, starts: times{0, sec}, end: sec},

	{name: "7 a hint is a floor, and may exceed max", opts: options{retry.Exponential(sec, 2*sec)}, errs: []error{hint(time.Minute), errFlaky, nil}, starts: times{0, 60 * sec, 62 * sec}, end: 62 * sec},
	{name: "7 a short or negative hint leaves the schedule", errs: []error{hint(ms), hint(-day), nil}, starts: times{0, sec, 2 * sec}, end: 2 * sec},
	{name: "7 any RetryAfter is a hint", errs: []error{fmt.Errorf("get: %w", serverHint(9*sec)), nil}, starts: times{0, 9 * sec}, end: 9 * sec},
	{name: "7 the longest of several counts", errs: []error{errors.Join(hint(2*sec), retry.After(serverHint(9*sec), 3*sec), hint(4*sec)), nil}, starts: times{0, 9 * sec}, end: 9 * sec},

	{name: "8 five minutes are waited for", errs: []error{hint(5 * time.Minute), nil}, starts: times{0, 5 * time.Minute}, end: 5 * time.Minute},
	{name: "8 more are not", errs: []error{hint(5*time.Minute + 1)}, starts: times{0}, reason: retry.ErrMaxRetryAfter},
	{name: "8 nor the longest hint", errs: []error{hint(longest)}, starts: times{0}, reason: retry.ErrMaxRetryAfter},
	{name: "8 a given limit", opts: options{retry.MaxRetryAfter(3 * sec)}, errs: []error{hint(3 * sec), hint(4 * sec)}, starts: times{0, 3 * sec}, end: 3 * sec, reason: retry.ErrMaxRetryAfter},
	{name: "8 the limit is not on the schedule", opts: options{retry.MaxRetryAfter(ms)}, errs: []error{errFlaky, nil}, starts: times{0, sec}, end: sec},
	{name: "8 zero is no limit", opts: options{retry.MaxRetryAfter(0)}, errs: []error{hint(day), nil}, starts: times{0, day}, end: day},
	{name: "8 MaxElapsed lifts the default", opts: options{retry.MaxElapsed(2 * day)}, errs: []error{hint(day), nil}, starts: times{0, day}, end: day},
	{name: "8 Forever cuts the hint", opts: options{retry.Forever()}, errs: []error{hint(day), nil}, starts: times{0, 5 * time.Minute}, end: 5 * time.Minute},
	{name: "8 and what was cut off is forgotten", opts: options{retry.Forever(), retry.MaxRetryAfter(10 * sec)}, errs: []error{hint(day), errFlaky, nil}, starts: times{0, 10 * sec, 11 * sec}, end: 11 * sec},
	{name: "8 nor is it cut where there is no limit", opts: options{retry.Forever(), retry.MaxRetryAfter(0)}, errs: []error{hint(day), nil}, starts: times{0, day}, end: day},
	{name: "8 a later count undoes Forever", opts: options{retry.Forever(), retry.MaxRetries(9)}, errs: []error{hint(day)}, starts: times{0}, reason: retry.ErrMaxRetryAfter},

	{name: "9 a wait follows a long attempt in full", errs: []error{errFlaky, errFlaky, nil}, takes: 10 * sec, starts: times{0, 11 * sec, 22 * sec}, end: 32 * sec},
	{name: "9 so does a hint", errs: []error{hint(5 * sec), nil}, takes: 10 * sec, starts: times{0, 15 * sec}, end: 25 * sec},
	{name: "9 a hook's time is part of the wait", opts: options{slowHook(400 * ms)}, errs: []error{errFlaky, nil}, starts: times{0, sec}, end: sec},
	{name: "9 and may be all of it", opts: options{slowHook(3 * sec)}, errs: []error{errFlaky, nil}, starts: times{0, 3 * sec}, end: 3 * sec},
}

func TestTheRulesHoldInEveryStyle(t *testing.T) { checkScenarios(t, rules) }

// checkScenarios runs each scenario with and without hooks, since a call that
// has none takes a shorter path.
func checkScenarios(t *testing.T, scenarios []scenario) {
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			inEveryStyle(t, func(t *testing.T, s style) {
				_ = sc.check(t, s)

				var done []retry.Event
				err := sc.check(t, s, retry.OnDone(record(&done)))
				assert.Equal(t, []retry.Event{{Attempt: len(sc.starts), Err: err, Elapsed: sc.end}}, done, "OnDone")
			})
		})
	}
}

func (sc scenario) check(t *testing.T, s style, extra ...retry.Option) error {
	ctx := context.WithoutCancel(t.Context())
	if sc.cancel != 0 {
		ctx = cancelledAt(t, sc.cancel)
	}
	if sc.deadline != 0 {
		ctx = withDeadline(t, ctx, sc.deadline)
	}
	fn := play(sc.errs...)
	fn.takes = sc.takes

	err := s.call(ctx, fn.run, slices.Concat(options{retry.Fixed(sec), retry.NoJitter()}, sc.opts, extra)...)

	assert.Equal(t, sc.starts, fn.starts, "when the attempts start")
	assert.Equal(t, sc.end, time.Since(fn.began), "when the call returns")
	if sc.reason == nil {
		requireIdentical(t, fn.latest(), err)
		return err
	}
	requireGaveUp(t, err, sc.reason, len(sc.starts), fn.latest())
	if sc.cancel != 0 {
		assert.ErrorIs(t, err, errCause)
	}
	return err
}

func requireIdentical(t *testing.T, want, got error) {
	t.Helper()
	require.True(t, want == got, "want %#v itself, got %v", want, got) //nolint:errorlint // identity is the point
}

// requireGaveUp checks that err is a *Error with this reason and no other.
func requireGaveUp(t *testing.T, err, reason error, attempts int, last error) {
	t.Helper()
	require.IsType(t, &retry.Error{}, err)
	e, _ := errors.AsType[*retry.Error](err)
	require.Equal(t, attempts, e.Attempts)
	requireIdentical(t, last, e.Last)
	require.ErrorIs(t, err, reason)
	if last != nil {
		require.ErrorIs(t, err, last)
	}
	for _, r := range reasons {
		require.Equal(t, errors.Is(reason, r), errors.Is(e.Reason, r), "whether %q matches %q", e.Reason, r)
	}
}

func TestRule7AddsUpToATenthToAHint(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		for _, opts := range []options{{}, {retry.Fixed(sec)}, {retry.Jitter(0.5), retry.Seed(1)}} {
			fn := play(hint(100 * sec))
			require.ErrorIs(t, s.call(t.Context(), fn.run, append(opts, retry.MaxRetries(300))...), retry.ErrMaxRetries)
			least, most := slices.Min(fn.waits()), slices.Max(fn.waits())
			assert.True(t, 100*sec <= least && least < 101*sec, "the least wait is %v", least)
			assert.True(t, 109*sec < most && most <= 110*sec, "the longest wait is %v", most)
		}
	})
}

func TestRule10PassesAPanicThroughAndLeavesNoContext(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var contexts []context.Context
		var done []retry.Event
		assert.PanicsWithValue(t, errOther, func() {
			_ = s.call(t.Context(), func(ctx context.Context) error {
				if contexts = append(contexts, ctx); len(contexts) == 2 {
					panic(errOther)
				}
				return errFlaky
			}, retry.AttemptTimeout(day), retry.OnDone(record(&done)))
		})
		require.Len(t, contexts, 2)
		for _, ctx := range contexts {
			assert.Equal(t, context.Canceled, ctx.Err())
		}
		assert.Empty(t, done)

		for _, opt := range (options{
			retry.If(func(error) bool { panic(errOther) }),
			retry.Backoff(func(int) time.Duration { panic(errOther) }),
			retry.OnRetry(func(context.Context, retry.Event) { panic(errOther) }),
			retry.OnDone(func(context.Context, retry.Event) { panic(errOther) }),
		}) {
			assert.PanicsWithValue(t, errOther, func() { _ = s.call(t.Context(), fail, opt) })
		}
	})
}

func TestAContextThatEndsInAHookStopsTheCall(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		err := s.call(ctx, fail, retry.Fixed(0), retry.OnRetry(func(context.Context, retry.Event) { cancel() }))
		requireGaveUp(t, err, context.Canceled, 1, errFlaky)
		assert.EqualError(t, err, "retry: context canceled after 1 attempt: flaky")
	})
}

// ownContext has ended, though the context that it takes its values from has not.
type ownContext struct{ context.Context }

func (ownContext) Err() error { return context.Canceled }

func TestAContextOfTheCallersOwnMakingIsObeyed(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		requireGaveUp(t, s.call(ownContext{t.Context()}, succeed), context.Canceled, 0, nil)
	})
}

// listError cannot be compared with ==.
type listError []string

func (listError) Error() string { return "several things went wrong" }

func TestAnUncomparableErrorIsAFailureLikeAnyOther(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(1500*ms, func() { cancel(listError{"cause"}) })
		fn := play(listError{"failure"})
		err := s.call(ctx, fn.run, retry.Fixed(sec), retry.If(retry.Not(retry.IsTransient)))
		assert.ErrorIs(t, err, context.Canceled)
		assert.Len(t, fn.starts, 2)
	})
}
