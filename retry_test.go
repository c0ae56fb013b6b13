package retry_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/synctest"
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
	noCount  bool // it is about calls with no count, and a hedged call always has one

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

// rules is what every style of call must do.
var rules = []scenario{
	{name: "success at once", errs: []error{nil}, starts: times{0}},
	{name: "success after failures", errs: []error{errFlaky, errOther, nil}, starts: times{0, sec, 2 * sec}, end: 2 * sec},
	{name: "success though cancelled meanwhile", errs: []error{nil}, takes: 2 * sec, cancel: sec, starts: times{0}, end: 2 * sec},
	{name: "a retry's success past the deadline", errs: []error{errFlaky, nil}, takes: 2 * sec, deadline: 4 * sec, starts: times{0, 3 * sec}, end: 5 * sec},
	{name: "success past MaxElapsed and AttemptTimeout", opts: options{retry.MaxElapsed(sec), retry.AttemptTimeout(sec)}, errs: []error{nil}, takes: 2 * sec, starts: times{0}, end: 2 * sec},

	{name: "permanent before context ended", errs: []error{permanent}, takes: 2 * sec, cancel: sec, starts: times{0}, end: 2 * sec},
	{name: "context ended before If", opts: options{retry.If(never)}, errs: flaky, takes: 2 * sec, cancel: sec, starts: times{0}, end: 2 * sec, reason: context.Canceled},
	{name: "If before count", opts: options{retry.If(never), retry.MaxRetries(0)}, errs: flaky, starts: times{0}},
	{name: "count before MaxRetryAfter", opts: options{retry.MaxRetries(0)}, errs: []error{hint(day)}, starts: times{0}, reason: retry.ErrMaxRetries},
	{name: "a kind's count before MaxRetryAfter", opts: options{retry.MaxRetriesIf(0, always)}, errs: []error{hint(day)}, starts: times{0}, reason: retry.ErrMaxRetries},
	{name: "MaxRetryAfter before MaxElapsed", opts: options{retry.MaxRetryAfter(time.Minute), retry.MaxElapsed(sec)}, errs: []error{hint(day)}, starts: times{0}, reason: retry.ErrMaxRetryAfter},
	{name: "MaxElapsed before deadline", opts: options{retry.MaxElapsed(2 * sec)}, errs: []error{hint(day)}, deadline: sec, starts: times{0}, reason: retry.ErrMaxElapsed},
	{name: "deadline before budget", opts: options{noBudget}, errs: flaky, deadline: sec, starts: times{0}, reason: context.DeadlineExceeded},
	{name: "budget last", opts: options{noBudget}, errs: flaky, deadline: 2 * sec, starts: times{0}, reason: retry.ErrBudget},

	{name: "permanent whatever If says", opts: options{retry.If(always)}, errs: []error{errFlaky, permanent}, starts: times{0, sec}, end: sec},
	{name: "permanent from the last attempt", opts: options{retry.MaxRetries(1)}, errs: []error{errFlaky, permanent}, starts: times{0, sec}, end: sec},
	{name: "permanent beneath wrapping", errs: []error{fmt.Errorf("query: %w", errors.Join(errFlaky, permanent))}, starts: times{0}},
	{name: "rejected from the last attempt", opts: options{retry.MaxRetries(1), retry.If(retry.Is(errFlaky))}, errs: []error{errFlaky, errOther}, starts: times{0, sec}, end: sec},
	{name: "rejected though hinted", opts: options{retry.If(never)}, errs: []error{hint(sec)}, starts: times{0}},
	{name: "the count gives the last failure", opts: options{retry.MaxRetries(2)}, errs: []error{errFlaky, errFlaky, errOther}, starts: times{0, sec, 2 * sec}, end: 2 * sec, reason: retry.ErrMaxRetries},

	{name: "no first attempt once cancelled", errs: []error{nil}, cancel: -1, reason: context.Canceled},
	{name: "no first attempt past the deadline", errs: []error{nil}, deadline: -1, reason: context.DeadlineExceeded},
	{name: "a wait ends with the context", errs: []error{errFlaky, errOther}, cancel: 1500 * ms, starts: times{0, sec}, end: 1500 * ms, reason: context.Canceled},
	{name: "no retry once cancelled, even with no wait", opts: options{retry.Fixed(0)}, errs: flaky, takes: 2 * sec, cancel: 3 * sec, starts: times{0, 2 * sec}, end: 4 * sec, reason: context.Canceled},
	{name: "the longest wait ends with the context", opts: options{retry.MaxRetryAfter(0)}, errs: []error{hint(longest)}, cancel: day, starts: times{0}, end: day, reason: context.Canceled},
	{name: "a context error from fn is a failure", errs: []error{context.Canceled, context.DeadlineExceeded, nil}, starts: times{0, sec, 2 * sec}, end: 2 * sec},

	{name: "a wait past the deadline is not begun", errs: flaky, deadline: 2500 * ms, starts: times{0, sec, 2 * sec}, end: 2 * sec, reason: context.DeadlineExceeded},
	{name: "a wait that just reaches the deadline is not begun", errs: flaky, deadline: 2 * sec, starts: times{0, sec}, end: sec, reason: context.DeadlineExceeded},
	{name: "a wait that just fits before the deadline is served", errs: []error{errFlaky, nil}, deadline: sec + 1, starts: times{0, sec}, end: sec},
	{name: "a hint past the deadline is not waited for", errs: []error{hint(time.Minute)}, deadline: 30 * sec, starts: times{0}, reason: context.DeadlineExceeded},
	{name: "a wait that MaxElapsed shortens can fit", opts: options{retry.Fixed(day), retry.MaxElapsed(sec)}, errs: []error{errFlaky, nil}, deadline: 2 * sec, starts: times{0, sec}, end: sec},
	{name: "no sleep after the last attempt", opts: options{retry.Fixed(day), retry.MaxRetries(1)}, errs: flaky, starts: times{0, day}, end: day, reason: retry.ErrMaxRetries},

	{name: "with no count, a last attempt gets 5% of the time", noCount: true, opts: options{retry.Forever(), retry.Fixed(40 * sec)}, errs: flaky, deadline: 60 * sec, starts: times{0, 40 * sec, 57 * sec}, end: 57 * sec, reason: context.DeadlineExceeded},
	{name: "a last attempt gets twice the longest, if that is more", noCount: true, opts: options{retry.MaxElapsed(day), retry.Fixed(day)}, errs: flaky, takes: 5 * sec, deadline: 60 * sec, starts: times{0, 50 * sec}, end: 55 * sec, reason: context.DeadlineExceeded},
	{name: "a last attempt that cannot fit is not waited for", noCount: true, opts: options{retry.Forever(), retry.Fixed(day)}, errs: flaky, takes: 25 * sec, deadline: 60 * sec, starts: times{0}, end: 25 * sec, reason: context.DeadlineExceeded},
	{name: "a long attempt that made progress does not cost the last one", noCount: true, opts: options{retry.Forever(), retry.Fixed(day)}, errs: []error{progress, nil}, takes: 25 * sec, deadline: 60 * sec, starts: times{0, 57 * sec}, end: 82 * sec},
	{name: "short waits go on up to the deadline", noCount: true, opts: options{retry.Forever()}, errs: flaky, deadline: 60 * sec, starts: everySecond(60), end: 59 * sec, reason: context.DeadlineExceeded},
	{name: "a hint is not shortened for a last attempt", noCount: true, opts: options{retry.Forever()}, errs: []error{hint(59 * sec)}, deadline: 60 * sec, starts: times{0, 59 * sec}, end: 59 * sec, reason: context.DeadlineExceeded},
	{name: "under a count, the deadline shortens no wait", opts: options{retry.Fixed(40 * sec)}, errs: flaky, deadline: 60 * sec, starts: times{0, 40 * sec}, end: 40 * sec, reason: context.DeadlineExceeded},

	{name: "a spent budget postpones a call with no limit", noCount: true, opts: options{retry.Forever(), noBudget, retry.Fixed(3 * sec)}, errs: []error{errFlaky, errFlaky, nil}, starts: times{0, 6 * sec, 12 * sec}, end: 12 * sec},
	{name: "a postponement is at least a second", noCount: true, opts: options{retry.Forever(), noBudget, retry.Fixed(0)}, errs: []error{errFlaky, nil}, starts: times{0, sec}, end: sec},
	{name: "a spent budget ends Forever under a deadline", opts: options{retry.Forever(), noBudget}, errs: flaky, deadline: day, starts: times{0}, reason: retry.ErrBudget},
	{name: "a spent budget ends a call under MaxElapsed", opts: options{retry.MaxElapsed(day), noBudget}, errs: flaky, starts: times{0}, reason: retry.ErrBudget},

	{name: "MaxElapsed shortens the last wait", opts: options{doubling, retry.MaxElapsed(10 * sec)}, errs: flaky, starts: times{0, sec, 3 * sec, 7 * sec, 10 * sec}, end: 10 * sec, reason: retry.ErrMaxElapsed},
	{name: "MaxElapsed passes during an attempt", opts: options{retry.MaxElapsed(5 * sec)}, errs: flaky, takes: 3 * sec, starts: times{0, 4 * sec}, end: 7 * sec, reason: retry.ErrMaxElapsed},
	{name: "MaxElapsed passes during a hook", opts: options{retry.MaxElapsed(5 * sec), slowHook(6 * sec)}, errs: flaky, starts: times{0}, end: 6 * sec, reason: retry.ErrMaxElapsed},
	{name: "a hook just reaches MaxElapsed", opts: options{retry.MaxElapsed(5 * sec), slowHook(5 * sec)}, errs: flaky, starts: times{0}, end: 5 * sec, reason: retry.ErrMaxElapsed},
	{name: "a hook does not push the last attempt past MaxElapsed", opts: options{retry.Fixed(day), retry.MaxElapsed(5 * sec), slowHook(2 * sec)}, errs: flaky, starts: times{0, 5 * sec}, end: 5 * sec, reason: retry.ErrMaxElapsed},
	{name: "a hint past MaxElapsed gives up at once", opts: options{retry.MaxElapsed(5 * sec)}, errs: []error{errFlaky, hint(4*sec + 1)}, starts: times{0, sec}, end: sec, reason: retry.ErrMaxElapsed},
	{name: "a hint that ends at MaxElapsed is served, without jitter", opts: options{retry.MaxElapsed(5 * sec), retry.Jitter(0)}, errs: []error{hint(5 * sec), nil}, starts: times{0, 5 * sec}, end: 5 * sec},
	{name: "a negative MaxElapsed leaves one attempt", opts: options{retry.MaxElapsed(-longest - 1)}, errs: flaky, takes: sec, starts: times{0}, end: sec, reason: retry.ErrMaxElapsed},
	{name: "the longest MaxElapsed does not overflow", opts: options{retry.MaxElapsed(longest)}, errs: []error{errFlaky, nil}, starts: times{0, sec}, end: sec},

	{name: "a hint is a floor, and may exceed max", opts: options{retry.Exponential(sec, 2*sec)}, errs: []error{hint(time.Minute), errFlaky, nil}, starts: times{0, 60 * sec, 62 * sec}, end: 62 * sec},
	{name: "a short or negative hint leaves the schedule", errs: []error{hint(ms), hint(-day), nil}, starts: times{0, sec, 2 * sec}, end: 2 * sec},
	{name: "any RetryAfter is a hint", errs: []error{fmt.Errorf("get: %w", serverHint(9*sec)), nil}, starts: times{0, 9 * sec}, end: 9 * sec},
	{name: "the longest of several hints counts", errs: []error{errors.Join(hint(2*sec), retry.After(serverHint(9*sec), 3*sec), hint(4*sec)), nil}, starts: times{0, 9 * sec}, end: 9 * sec},

	{name: "a hint of five minutes is waited for", errs: []error{hint(5 * time.Minute), nil}, starts: times{0, 5 * time.Minute}, end: 5 * time.Minute},
	{name: "a hint of over five minutes is refused", errs: []error{hint(5*time.Minute + 1)}, starts: times{0}, reason: retry.ErrMaxRetryAfter},
	{name: "the longest hint is refused", errs: []error{hint(longest)}, starts: times{0}, reason: retry.ErrMaxRetryAfter},
	{name: "MaxRetryAfter sets the longest hint", opts: options{retry.MaxRetryAfter(3 * sec)}, errs: []error{hint(3 * sec), hint(4 * sec)}, starts: times{0, 3 * sec}, end: 3 * sec, reason: retry.ErrMaxRetryAfter},
	{name: "MaxRetryAfter does not limit the schedule", opts: options{retry.MaxRetryAfter(ms)}, errs: []error{errFlaky, nil}, starts: times{0, sec}, end: sec},
	{name: "MaxRetryAfter(0) is no limit", opts: options{retry.MaxRetryAfter(0)}, errs: []error{hint(day), nil}, starts: times{0, day}, end: day},
	{name: "MaxElapsed lifts the default limit on hints", opts: options{retry.MaxElapsed(2 * day)}, errs: []error{hint(day), nil}, starts: times{0, day}, end: day},
	{name: "Forever cuts the hint", opts: options{retry.Forever()}, errs: []error{hint(day), nil}, starts: times{0, 5 * time.Minute}, end: 5 * time.Minute},
	{name: "Forever forgets the part of a hint that it cut", opts: options{retry.Forever(), retry.MaxRetryAfter(10 * sec)}, errs: []error{hint(day), errFlaky, nil}, starts: times{0, 10 * sec, 11 * sec}, end: 11 * sec},
	{name: "Forever cuts no hint under MaxRetryAfter(0)", opts: options{retry.Forever(), retry.MaxRetryAfter(0)}, errs: []error{hint(day), nil}, starts: times{0, day}, end: day},
	{name: "a later count undoes Forever", opts: options{retry.Forever(), retry.MaxRetries(9)}, errs: []error{hint(day)}, starts: times{0}, reason: retry.ErrMaxRetryAfter},

	{name: "a wait follows a long attempt in full", errs: []error{errFlaky, errFlaky, nil}, takes: 10 * sec, starts: times{0, 11 * sec, 22 * sec}, end: 32 * sec},
	{name: "a hint follows a long attempt in full", errs: []error{hint(5 * sec), nil}, takes: 10 * sec, starts: times{0, 15 * sec}, end: 25 * sec},
	{name: "a hook's time is part of the wait", opts: options{slowHook(400 * ms)}, errs: []error{errFlaky, nil}, starts: times{0, sec}, end: sec},
	{name: "a hook's time may be all of the wait", opts: options{slowHook(3 * sec)}, errs: []error{errFlaky, nil}, starts: times{0, 3 * sec}, end: 3 * sec},
}

func TestTheRulesHoldInEveryStyle(t *testing.T) { checkScenarios(t, rules) }

// checkScenarios runs each scenario with and without hooks, since a call that
// has none takes a shorter path.
func checkScenarios(t *testing.T, scenarios []scenario) {
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			inEveryStyle(t, func(t *testing.T, s style) {
				if sc.noCount && s.hedged() {
					return
				}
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

func TestUpToATenthIsAddedToAHint(t *testing.T) {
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

func TestAPanicPassesThroughAndLeavesNoContext(t *testing.T) {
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

func TestForeverFindsAServiceThatComesUpShortlyBeforeTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(500) {
			up := time.Now().Add(55 * sec)
			require.NoError(t, retry.Do(withDeadline(t, t.Context(), time.Minute), func(ctx context.Context) error {
				if time.Now().Before(up) {
					return errFlaky
				}
				time.Sleep(100 * ms)
				return ctx.Err()
			}, retry.Forever(), retry.Seed(seed)), "seed %d", seed)
		}
	})
}

func TestTheFailureBeforeAnAttemptThatTheContextCutStaysFindable(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		fn := play(errOther, errFlaky, nil)
		err := s.call(withDeadline(t, t.Context(), 5*sec), func(ctx context.Context) error {
			if err := fn.run(ctx); err != nil {
				return err
			}
			<-ctx.Done()
			return ctx.Err()
		}, retry.Fixed(sec))
		requireGaveUp(t, err, context.DeadlineExceeded, 3, context.DeadlineExceeded)
		assert.ErrorIs(t, err, errFlaky)
		assert.NotErrorIs(t, err, errOther)
		assert.EqualError(t, err, "retry: context deadline exceeded after 3 attempts: context deadline exceeded (earlier: flaky)")
	})
}

// lateContext is past its deadline, and has yet to notice.
type lateContext struct {
	context.Context
	deadline time.Time
}

func (c lateContext) Deadline() (time.Time, bool) { return c.deadline, true }

func TestTheEarlierFailureIsKeptWhenASocketNoticesTheDeadlineFirst(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		fn := play(errFlaky, os.ErrDeadlineExceeded)
		fn.takes = 2 * sec
		err := s.call(lateContext{t.Context(), time.Now().Add(5 * sec)}, fn.run, retry.Fixed(sec))
		requireGaveUp(t, err, context.DeadlineExceeded, 2, os.ErrDeadlineExceeded)
		assert.ErrorIs(t, err, errFlaky)
	})
}

func TestADefaultCallLeavesWhatAnInnerCallHasRetriedInFull(t *testing.T) {
	same := func(err error) error { return err }
	for name, c := range map[string]struct {
		inner, outer options
		deadline     time.Duration // of each inner call
		mark         func(error) error
		want         int // inner calls
	}{
		"defaults":                      {want: 1},
		"under %w":                      {mark: func(err error) error { return fmt.Errorf("get: %w", err) }, want: 1},
		"the inner call's MaxElapsed":   {inner: options{retry.MaxElapsed(sec)}, want: 1},
		"options that ask for no more":  {outer: options{retry.Name("x"), retry.If(always), retry.NoJitter(), retry.MaxElapsed(0)}, want: 1},
		"marked Transient":              {mark: retry.Transient, want: 6},
		"the inner call made no retry":  {inner: options{retry.MaxRetries(0)}, want: 6},
		"the inner call's own deadline": {inner: options{retry.Fixed(sec)}, deadline: 1500 * ms, want: 6},
		"a count":                       {outer: options{retry.MaxRetries(2)}, want: 3},
		"a count of one kind":           {outer: options{retry.MaxRetriesIf(2, retry.GaveUp)}, want: 3},
		"a schedule":                    {outer: options{retry.Fixed(sec)}, want: 6},
		"AttemptTimeout":                {outer: options{retry.AttemptTimeout(day)}, want: 6},
	} {
		t.Run(name, func(t *testing.T) {
			inEveryStyle(t, func(t *testing.T, s style) {
				mark, want, calls := same, c.want, 0
				if c.mark != nil {
					mark = c.mark
				}
				if want == 1 && (s.hedged() || s.name == "Until") {
					want = 6
				}
				var last error
				err := s.call(t.Context(), func(ctx context.Context) error {
					if calls++; c.deadline != 0 {
						ctx = withDeadline(t, ctx, c.deadline)
					}
					last = mark(retry.Do(ctx, fail, c.inner...))
					return last
				}, c.outer...)
				assert.Equal(t, want, calls)
				if want == 1 {
					requireIdentical(t, last, err)
				}
			})
		})
	}
}
