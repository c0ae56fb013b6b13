package retry_test

import (
	"context"
	"slices"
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

func TestAConsumerReconnectsQuicklyAfterServingHoweverLongTheOutageBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := play(append(slices.Repeat(flaky, 100), nil, nil, permanent)...)
		err := badMessages(dial, nil).run(t.Context())

		requireIdentical(t, permanent, err)
		require.Len(t, dial.starts, 103, "only a permanent failure to subscribe stops it")
		assert.Greater(t, slices.Max(dial.waits()), 10*sec)
		assert.LessOrEqual(t, slices.Max(dial.waits()[100:]), 10*ms)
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
