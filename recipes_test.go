package retry_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// These tests run the functions of the longer examples at their real scale.

func TestADatabaseIsFoundWheneverItComesUpWithinTheMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := func(up time.Duration) (time.Duration, error) {
			began := time.Now()
			err := waitForDatabase(t.Context(), func(context.Context) error {
				if time.Since(began) < up {
					return errFlaky
				}
				return nil
			})
			return time.Since(began), err
		}
		for up := time.Duration(0); up <= time.Minute; up += 250 * ms {
			took, err := wait(up)
			require.NoError(t, err, "up after %v", up)
			require.LessOrEqual(t, took, min(up+2*sec, time.Minute))
		}
		took, err := wait(time.Minute + 1)
		assert.ErrorIs(t, err, retry.ErrMaxElapsed)
		assert.Equal(t, time.Minute, took)
	})
}

// badMessages is a consumer whose every connection has one bad message.
func badMessages(dial *script, setAside error) consumer {
	return consumer{
		subscribe: func(ctx context.Context) (subscription, error) {
			return slices.Values([]string{"message"}), dial.run(ctx)
		},
		handle:   func(context.Context, string) error { return permanent },
		setAside: func(context.Context, string, error) error { return setAside },
	}
}

func TestAConsumerBacksOffFromAMessageThatKeepsComingBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := play(append(make([]error, 100), permanent)...)
		requireIdentical(t, permanent, badMessages(dial, permanent).run(t.Context()))
		require.Len(t, dial.starts, 101)
		assert.Greater(t, slices.Max(dial.waits()), 10*sec)
	})
}

func TestAConsumerBacksOffFromAServerThatSendsOneMessageAndHangsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := play(nil)
		assert.ErrorIs(t, badMessages(dial, nil).run(cancelledAt(t, time.Minute)), context.Canceled)
		assert.Less(t, len(dial.starts), 40, "connections in a minute")
	})
}

func TestAConsumerReconnectsQuicklyOnceAConnectionHasBeenUpForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := play(append(slices.Repeat(flaky, 100), nil, nil, permanent)...)
		c := badMessages(dial, nil)
		c.handle = func(context.Context, string) error { time.Sleep(time.Minute); return permanent }

		requireIdentical(t, permanent, c.run(t.Context()))
		require.Len(t, dial.starts, 103, "only a permanent failure to subscribe stops it")
		assert.Greater(t, slices.Max(dial.waits()[:100]), 10*sec)
		assert.LessOrEqual(t, slices.Max(dial.waits()[100:]), time.Minute+10*ms)
	})
}

func TestABatchThatShrinksOutlastsItsCountAndSendsNothingTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		items := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
		var accepted []string
		left, err := sendAll(t.Context(), items, func(_ context.Context, items []string) []string {
			accepted = append(accepted, items[0])
			return items[1:]
		})
		assert.NoError(t, err)
		assert.Empty(t, left)
		assert.Equal(t, items, accepted)
	})
}

// These tests do the job that another library's documentation shows, and check
// for the waits that it gives.

func TestTheJobOfLestrratBackoff(t *testing.T) {
	policy := retry.MustPolicy(retry.Exponential(500*ms, time.Minute), retry.Factor(1.5), retry.NoJitter())
	want := times{500 * ms, 750 * ms, 1125 * ms, 1687500 * time.Microsecond}
	outcomes := append(slices.Repeat(flaky, 4), nil)

	virtually(t, "three results without a closure", func(t *testing.T) {
		fn := play(outcomes...)
		lookUp := func(ctx context.Context) (int, string, bool, error) { return 7, "seven", true, fn.run(ctx) }
		var results []any
		loop := retry.NewLoop(t.Context(), policy)
		for _, ctx := range loop.Attempts() {
			a, b, c, err := lookUp(ctx)
			if loop.Report(err); err == nil {
				results = append(results, a, b, c)
			}
		}
		assert.NoError(t, loop.Err())
		assert.Equal(t, []any{7, "seven", true}, results)
		assert.Equal(t, want, fn.waits())
	})
	virtually(t, "a select loop", func(t *testing.T) {
		fn := play(outcomes...)
		assert.NoError(t, callByDecide(t.Context(), fn.run, policy))
		assert.Equal(t, want, fn.waits())
	})
}

func TestTheJobOfBackoffSys(t *testing.T) {
	for name, c := range map[string]struct {
		opts options
		want times
	}{
		"exponential": {options{retry.Exponential(sec, time.Minute), retry.Factor(1.75)}, times{sec, 1750 * ms, 3062500 * time.Microsecond}},
		"linear":      {options{retry.Linear(sec, time.Minute)}, times{sec, 2 * sec, 3 * sec}},
	} {
		virtually(t, name, func(t *testing.T) {
			policy := retry.MustPolicy(append(c.opts, retry.AddedJitter(250*ms))...)
			for i, want := range c.want {
				var waits times
				for range draws / 2 {
					began := time.Now()
					require.NoError(t, policy.Sleep(t.Context(), i+1))
					waits = append(waits, time.Since(began), policy.Delay(i+1))
				}
				requireUniform(t, want, want+250*ms-1, waits)
			}
		})
	}
}

func TestTheJobOfAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		policy := retry.MustPolicy(retry.Exponential(sec, time.Minute), retry.NoJitter(), retry.Logger(timelessLogger(&log)))
		for range 2 {
			fn := play(errFlaky)
			requireGaveUp(t, retry.Do(t.Context(), fn.run, policy), retry.ErrMaxRetries, 6, errFlaky)
			assert.Equal(t, times{sec, 2 * sec, 4 * sec, 8 * sec, 16 * sec}, fn.waits())
		}
		assert.Equal(t, 10, strings.Count(log.String(), "retrying"))

		fn := play(errFlaky, errOther)
		requireIdentical(t, errOther, retry.Do(t.Context(), fn.run, policy, retry.If(retry.Is(errFlaky))))
		assert.Equal(t, times{sec}, fn.waits())
	})
}

func TestTheJobOfBackoffDecorator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		decorate := func(jitter retry.Option) func(context.Context, *script) (int, error) {
			return retry.Wrap(func(ctx context.Context, fn *script) (int, error) {
				err := fn.run(ctx)
				return len(fn.starts), err
			}, retry.Exponential(100*ms, sec), retry.MaxRetries(20), retry.If(retry.IsType[listError]), jitter)
		}
		waits := func(jitter retry.Option) times {
			fn := play(append(slices.Repeat([]error{listError{}}, 9), nil)...)
			attempts, err := decorate(jitter)(t.Context(), fn)
			require.NoError(t, err)
			require.Equal(t, 10, attempts)
			return fn.waits()
		}
		want := times{100 * ms, 200 * ms, 400 * ms, 800 * ms, sec, sec, sec, sec, sec}
		assert.Equal(t, want, waits(retry.NoJitter()))
		jittered := waits(retry.FullJitter())
		assert.NotEqual(t, want, jittered)
		for i, wait := range jittered {
			assert.LessOrEqual(t, wait, want[i])
		}

		_, err := decorate(nil)(t.Context(), play(errOther))
		requireIdentical(t, errOther, err)
	})
}
