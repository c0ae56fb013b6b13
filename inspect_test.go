package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/phrase"
)

// A chainedList shows its first error through As, and unwraps to the others.
type chainedList []error

func (l chainedList) Error() string      { return "several errors" }
func (l chainedList) As(target any) bool { return errors.As(l[0], target) }

func (l chainedList) Unwrap() error {
	if len(l) == 1 {
		return nil
	}
	return l[1:]
}

// A flatList shows all its errors through As alone.
type flatList []error

func (l flatList) Error() string { return "several errors" }

func (l flatList) As(target any) bool {
	return slices.ContainsFunc(l, func(err error) bool { return errors.As(err, target) })
}

// An aggregate shows its errors through a method of its own.
type aggregate []error

func (a aggregate) Error() string   { return "several errors" }
func (a aggregate) Errors() []error { return a }

func TestAPermanentMarkIsFoundInAnyListOfErrors(t *testing.T) {
	for name, list := range map[string]func(...error) error{
		"chained":   func(errs ...error) error { return chainedList(errs) },
		"flat":      func(errs ...error) error { return flatList(errs) },
		"aggregate": func(errs ...error) error { return aggregate(errs) },
	} {
		lifted := retry.Transient(retry.Permanent(errFlaky))
		assert.True(t, retry.IsPermanent(list(permanent, errFlaky)), name)
		assert.True(t, retry.IsPermanent(list(errFlaky, fmt.Errorf("commit: %w", permanent), errFlaky)), name)
		assert.True(t, retry.IsPermanent(list(lifted, permanent)), name)
		assert.True(t, retry.IsPermanent(list(errFlaky, list(errFlaky, permanent))), name)
		assert.False(t, retry.IsPermanent(list(errFlaky, lifted)), name)
		assert.False(t, retry.IsPermanent(retry.Transient(list(errFlaky, permanent))), name)
		assert.False(t, retry.IsPermanent(list(errFlaky, errOther)), name)
	}
}

func TestTheOtherMarksAreFoundInAChainedList(t *testing.T) {
	assert.Equal(t, times{day}, decidedWaits(1, chainedList{errFlaky, serverHint(day)}, retry.NoJitter(), retry.MaxRetryAfter(0)))
	assert.Empty(t, decidedWaits(1, chainedList{errFlaky, retry.Stop(errOther)}))
	assert.Len(t, decidedWaits(9, chainedList{errFlaky, progress}, retry.MaxRetries(1)), 9)
}

// A textTimeout is what an http.Client leaves of an error after its Timeout.
type textTimeout string

func (e textTimeout) Error() string { return string(e) }
func (textTimeout) Timeout() bool   { return true }

func TestATimeoutThatKeptOnlyTheTextOfAnUnsafeFailureIsPermanent(t *testing.T) {
	assert.True(t, retry.IsPermanent(&url.Error{Err: textTimeout(phrase.NotRepeatable + " (Client.Timeout exceeded)")}))
	assert.False(t, retry.IsPermanent(&url.Error{Err: textTimeout("Client.Timeout exceeded")}))
}

func TestATypedNilErrorIsAFailureLikeAnyOther(t *testing.T) {
	var none *url.Error
	anyCondition := retry.If(retry.Not(retry.Any(retry.Is(errOther), retry.IsType[serverHint], retry.IsTransient, retry.GaveUp)))
	inEveryStyle(t, func(t *testing.T, s style) {
		for _, failure := range []error{none, fmt.Errorf("get: %w", none), (*retry.Error)(nil), chainedList{none}} {
			fn := play(failure)
			err := s.call(t.Context(), fn.run, retry.If(retry.Not(retry.Is(errOther))), retry.Logger(timelessLogger(io.Discard)))
			assert.ErrorIs(t, err, retry.ErrMaxRetries)
			assert.ErrorContains(t, err, "6 attempts")
		}
		err := s.call(t.Context(), play(none).run, anyCondition)
		assert.ErrorIs(t, err, retry.ErrMaxRetries)
		assert.NotErrorIs(t, err, context.Canceled)
	})
	assert.EqualError(t, retry.Permanent(none), "<nil>")
	assert.True(t, retry.IsPermanent(errors.Join(none, permanent)))
}

type selfWrapper struct{}

func (*selfWrapper) Error() string   { return "cycle" }
func (e *selfWrapper) Unwrap() error { return e }

type selfJoiner struct{}

func (*selfJoiner) Error() string     { return "cycle" }
func (e *selfJoiner) Unwrap() []error { return []error{e, e} }

func TestACyclicErrorEndsTheCallSinceItMayHideAMark(t *testing.T) {
	for _, cycle := range []error{new(selfWrapper), new(selfJoiner)} {
		fn := play(cycle)
		requireIdentical(t, cycle, retry.Do(t.Context(), fn.run, retry.If(retry.Is(errFlaky))))
		assert.Len(t, fn.starts, 1)
		assert.False(t, retry.Any(retry.Is(errFlaky), retry.IsTransient, retry.GaveUp, retry.IsPermanent)(cycle))
	}
}

func TestAMarkIsFoundInAVeryWideOrDeepError(t *testing.T) {
	require.True(t, retry.IsPermanent(errors.Join(append(slices.Repeat(flaky, 300_000), permanent)...)))
	require.True(t, retry.IsPermanent(append(chainedList(slices.Repeat(flaky, 20_000)), permanent)))
	nested := permanent
	for range 9000 {
		nested = errors.Join(nested, errFlaky)
	}
	require.True(t, retry.IsPermanent(nested))
}
