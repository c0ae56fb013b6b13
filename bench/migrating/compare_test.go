package migrating

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

var (
	errBusy     = errors.New("busy")
	errNotFound = errors.New("not found")
)

type (
	fetcher = func(context.Context) (string, error)
	// A side is an example's code before the migration, or after it.
	side func(ctx context.Context, fetch fetcher) (string, error)
	// A script is the errors of the attempts. The one after the last succeeds.
	script []error
)

func busy(attempts int) script { return slices.Repeat(script{errBusy}, attempts) }

// down outlasts every limit in these tests.
var down = busy(1000)

// A trace is what one side did.
type trace struct {
	attempts int
	waits    []time.Duration
	took     time.Duration
	value    string
	err      error
}

// run runs a side in virtual time. A failed attempt's value is "partial".
func (s script) run(t *testing.T, call side) (tr trace) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		latest := start
		tr.value, tr.err = call(t.Context(), func(context.Context) (string, error) {
			if tr.attempts++; tr.attempts > 1 {
				tr.waits, latest = append(tr.waits, time.Since(latest)), time.Now()
			}
			if tr.attempts <= len(s) {
				return "partial", s[tr.attempts-1]
			}
			return "whole", nil
		})
		tr.took = time.Since(start)
	})
	return tr
}

// alike checks, for several scripts, that two sides make the same attempts after
// the same waits, and end in the same success or failure.
func alike(t *testing.T, before, after side) {
	t.Helper()
	for _, s := range []script{nil, busy(1), busy(3), {errNotFound}, {errBusy, errNotFound}, down} {
		want, got := s.run(t, before), s.run(t, after)
		require.Positive(t, want.attempts)
		assert.Equal(t, want.attempts, got.attempts)
		assert.Equal(t, want.waits, got.waits)
		if want.attempts > len(s) {
			assert.Equal(t, want, got)
			assert.Equal(t, "whole", got.value)
			continue
		}
		assert.ErrorIs(t, want.err, s[want.attempts-1])
		assert.ErrorIs(t, got.err, s[want.attempts-1])
	}
}

// with is our side, for a test that needs no example.
func with(opts ...retry.Option) side {
	return func(ctx context.Context, fetch fetcher) (string, error) { return retry.Retry(ctx, fetch, opts...) }
}

// within gives a side a context that ends after d, which may be zero.
func within(d time.Duration, call side) side {
	return func(ctx context.Context, fetch fetcher) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		return call(ctx, fetch)
	}
}

func TestOurDefaults(t *testing.T) {
	got := down.run(t, with())
	assert.Equal(t, 6, got.attempts)
	for i, wait := range got.waits {
		assert.LessOrEqual(t, wait, 100*time.Millisecond<<i)
	}
	assert.Equal(t, "partial", got.value)
	assert.ErrorIs(t, got.err, retry.ErrMaxRetries)
	assert.ErrorIs(t, got.err, errBusy)
	assert.Equal(t, 1, down.run(t, with(retry.MaxRetries(0))).attempts)
}

func TestOursHeedsTheContextEarly(t *testing.T) {
	assert.Zero(t, down.run(t, within(0, with())).attempts)
	got := down.run(t, within(time.Second, with(retry.Fixed(time.Minute))))
	assert.Zero(t, got.took)
	assert.ErrorIs(t, got.err, context.DeadlineExceeded)
	assert.ErrorIs(t, got.err, errBusy)
}
