package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
)

func TestAMarkGivesNilForNilAndHidesNothing(t *testing.T) {
	for name, mark := range map[string]func(error) error{
		"Permanent": retry.Permanent,
		"Stop":      retry.Stop,
		"Transient": retry.Transient,
		"Progress":  retry.Progress,
		"After":     func(err error) error { return retry.After(err, sec) },
	} {
		t.Run(name, func(t *testing.T) {
			assert.NoError(t, mark(nil))
			err := mark(&fs.PathError{Op: "open", Path: "x", Err: errFlaky})
			assert.EqualError(t, err, "open x: flaky")
			assert.ErrorIs(t, err, errFlaky)
			assert.True(t, retry.IsType[*fs.PathError](err))
		})
	}
}

func TestTransientLiftsOnlyThePermanentMarksBeneathIt(t *testing.T) {
	lifted := retry.Transient(permanent)
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"nil":                        {nil, false},
		"unmarked":                   {errFlaky, false},
		"marked":                     {permanent, true},
		"wrapped":                    {fmt.Errorf("%w, %w", errFlaky, permanent), true},
		"beneath other marks":        {retry.Progress(retry.After(permanent, sec)), true},
		"above other marks":          {retry.Permanent(progress), true},
		"lifted":                     {lifted, false},
		"lifted through other marks": {retry.Transient(retry.Progress(retry.Permanent(permanent))), false},
		"lifted through a join":      {retry.Transient(errors.Join(permanent, permanent)), false},
		"marked again":               {retry.Permanent(lifted), true},
		"after a lifted one":         {errors.Join(lifted, permanent), true},
		"before a lifted one":        {errors.Join(permanent, lifted), true},
		"a call's last failure":      {&retry.Error{Reason: context.Canceled, Last: permanent}, true},
		"a context's cause":          {&retry.Error{Reason: permanent, Last: errFlaky}, false},
		"a nil *Error":               {(*retry.Error)(nil), false},
	} {
		assert.Equal(t, c.want, retry.IsPermanent(c.err), name)
	}
}

func TestMarksHoldInEveryStyle(t *testing.T) {
	checkScenarios(t, []scenario{
		{name: "Transient goes on", errs: []error{retry.Transient(permanent), nil}, starts: times{0, sec}, end: sec},
		{name: "If still applies to Transient", opts: options{retry.If(never)}, errs: []error{retry.Transient(permanent)}, starts: times{0}},
		{name: "Transient restarts nothing", opts: options{retry.MaxRetries(1)}, errs: []error{retry.Transient(errFlaky)}, starts: times{0, sec}, end: sec, reason: retry.ErrMaxRetries},
		{name: "Progress restarts schedule and count", opts: options{doubling, retry.MaxRetries(2)}, errs: []error{errFlaky, errFlaky, progress, errOther}, starts: times{0, sec, 3 * sec, 4 * sec, 6 * sec}, end: 6 * sec, reason: retry.ErrMaxRetries},
		{name: "Progress restarts each kind's count", opts: options{retry.MaxRetriesIf(1, always)}, errs: []error{errFlaky, progress, errOther}, starts: everySecond(3), end: 2 * sec, reason: retry.ErrMaxRetries},
		{name: "Progress restarts MaxElapsed, though it had passed", opts: options{retry.MaxElapsed(5 * sec)}, takes: 10 * sec, errs: []error{progress, errOther}, starts: times{0, 11 * sec}, end: 21 * sec, reason: retry.ErrMaxElapsed},
		{name: "MaxElapsed runs from the Progress", opts: options{retry.MaxElapsed(2 * sec)}, errs: []error{errFlaky, progress, errOther}, starts: everySecond(4), end: 3 * sec, reason: retry.ErrMaxElapsed},
		{name: "Progress is found among other marks", opts: options{retry.MaxRetries(1)}, errs: []error{errFlaky, errors.Join(progress, retry.Transient(hint(3*sec))), nil}, starts: times{0, sec, 4 * sec}, end: 4 * sec},
		{name: "Progress is a first failure, not a free one", opts: options{retry.MaxRetries(0)}, errs: []error{progress}, starts: times{0}, reason: retry.ErrMaxRetries},
		{name: "Progress does not outrank Permanent", errs: []error{retry.Progress(permanent)}, starts: times{0}},
	})
}

func TestProgressRestartsDecorrelatedJitter(t *testing.T) {
	loop := retry.NewLoop(t.Context(), doubling, retry.DecorrelatedJitter(), retry.Forever(), retry.Seed(1))
	first, _ := loop.Decide(errFlaky)
	for range 20 {
		_, _ = loop.Decide(errFlaky)
	}
	again, stop := loop.Decide(progress)
	assert.NoError(t, stop)
	assert.Equal(t, first, again)
}

func TestNestedCallsMultiplyOnlyIfAllowedTo(t *testing.T) {
	for name, c := range map[string]struct {
		err  error
		opt  retry.Option
		want int
	}{
		"by default":     {errFlaky, nil, 27},
		"Not(GaveUp)":    {errFlaky, retry.If(retry.Not(retry.GaveUp)), 3},
		"with Permanent": {permanent, nil, 1},
	} {
		virtually(t, name, func(t *testing.T) {
			policy, fn := retry.MustPolicy(retry.MaxRetries(2), c.opt), play(c.err)
			layer := func(inner attempt) attempt {
				return func(ctx context.Context) error { return policy.Do(ctx, inner) }
			}
			assert.ErrorIs(t, layer(layer(layer(fn.run)))(t.Context()), c.err)
			assert.Len(t, fn.starts, c.want)
		})
	}
}

func TestProgressThatEndedAnInnerCallDoesNotRestartAnOuterOne(t *testing.T) {
	for name, c := range map[string]struct {
		err error
		opt retry.Option
	}{
		"given up on":      {progress, retry.MaxRetries(0)},
		"rejected":         {progress, retry.If(never)},
		"under Stop":       {retry.Stop(progress), nil},
		"over Stop":        {retry.Progress(retry.Stop(errFlaky)), nil},
		"under Permanent":  {retry.Permanent(progress), nil},
		"beside Permanent": {errors.Join(progress, permanent), nil},
	} {
		t.Run(name, func(t *testing.T) {
			inEveryStyle(t, func(t *testing.T, s style) {
				attempts := 0
				err := retry.Do(t.Context(), func(ctx context.Context) error {
					if attempts++; attempts > 10 {
						return nil
					}
					return retry.Transient(s.call(ctx, play(c.err).run, c.opt))
				}, retry.MaxRetries(2))
				assert.ErrorIs(t, err, retry.ErrMaxRetries)
				assert.ErrorIs(t, err, errFlaky)
				assert.Equal(t, 3, attempts)
			})
		})
	}
}

func TestStopEndsThisCallAndNoOther(t *testing.T) {
	stop := retry.Stop(errOther)
	for name, c := range map[string]struct {
		err, same     error // same is what comes back, where that is not wrapped
		outerAttempts int
	}{
		"alone":           {stop, errOther, 3},
		"twice":           {retry.Stop(stop), errOther, 3},
		"under %w":        {fmt.Errorf("get: %w", stop), nil, 3},
		"in a join":       {errors.Join(errFlaky, stop), nil, 3},
		"under Transient": {retry.Transient(stop), nil, 3},
		"over Permanent":  {retry.Stop(permanent), permanent, 1},
	} {
		t.Run(name, func(t *testing.T) {
			assert.False(t, retry.IsTransient(c.err))
			inEveryStyle(t, func(t *testing.T, s style) {
				fn := play(c.err)
				_ = retry.Do(t.Context(), func(ctx context.Context) error {
					before := len(fn.starts)
					err := s.call(ctx, fn.run, retry.If(always))
					assert.Len(t, fn.starts, before+1)
					assert.EqualError(t, err, c.err.Error())
					assert.ErrorIs(t, err, errOther)
					if c.same != nil {
						requireIdentical(t, c.same, err)
					}
					return err
				}, retry.MaxRetries(2))
				assert.Len(t, fn.starts, c.outerAttempts)
			})
		})
	}
}

func TestAHintThatFitsBeforeTheDeadlineIsWaitedFor(t *testing.T) {
	virtually(t, "whatever its spread", func(t *testing.T) {
		ctx := withDeadline(t, t.Context(), 10*sec+100*ms)
		for seed := range uint64(100) {
			wait, stop := retry.NewLoop(ctx, retry.Seed(seed)).Decide(hint(10 * sec))
			assert.NoError(t, stop)
			assert.GreaterOrEqual(t, wait, 10*sec)
			assert.Less(t, wait, 10*sec+100*ms)
		}
	})
}

func TestErrOfALoopThatGoesOnPassesNoMarkToAnOuterCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, failure := range []error{progress, retry.Stop(errFlaky)} {
			fn := play(failure)
			err := retry.Do(t.Context(), func(ctx context.Context) error {
				loop := retry.NewLoop(ctx)
				loop.Report(fn.run(ctx))
				return loop.Err()
			})
			assert.ErrorIs(t, err, retry.ErrMaxRetries)
			assert.Len(t, fn.starts, 6)
		}
	})
}
