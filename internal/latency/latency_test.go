package latency

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestP95IsTheNearestRankOfTheLatestSamples(t *testing.T) {
	var tracker Tracker
	require.Zero(t, tracker.P95())

	random := rand.New(rand.NewPCG(1, 2))
	var all []time.Duration
	for range 5 * window {
		d := time.Duration(random.ExpFloat64()*20) * time.Millisecond // with ties
		tracker.Observe(d)
		all = append(all, d)
		recent := slices.Sorted(slices.Values(all[max(0, len(all)-window):]))
		rank := int(math.Ceil(float64(95*len(recent)) / 100))
		require.Equal(t, recent[rank-1], tracker.P95(), "after %d samples", len(all))
	}
}

func TestNegativeLatencyCountsAsZero(t *testing.T) {
	var tracker Tracker
	tracker.Observe(-time.Hour)
	assert.Zero(t, tracker.P95())
}

func TestTableKeepsKeysApartAndIsBounded(t *testing.T) {
	var table Table[int]
	for key := range 3 * maxKeys {
		table.For(key).Observe(time.Duration(key))
		require.Equal(t, time.Duration(key), table.For(key).P95())
	}
	assert.Len(t, table.trackers, maxKeys)
}

func TestConcurrentUse(t *testing.T) {
	var table Table[string]
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range window {
				table.For("host").Observe(time.Second)
				assert.LessOrEqual(t, table.For("host").P95(), time.Second)
			}
		})
	}
	wg.Wait()
	assert.Equal(t, time.Second, table.For("host").P95())
	assert.EqualValues(t, 8*window, table.For("host").observed.Load())
}

func TestKnownKeyAllocatesNothing(t *testing.T) {
	var table Table[string]
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		tracker := table.For("host")
		tracker.Observe(tracker.P95() + 1)
	}))
}
