//go:build !race

// The race detector makes these slow, and changes what they measure.

package retry_test

import (
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
)

func heapInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAMillionHostsTakeBoundedMemory(t *testing.T) {
	var pacers retry.Pacers
	before := heapInUse()
	for i := range 1_000_000 {
		loop := retry.NewLoop(t.Context(), retry.Fixed(0), retry.MaxRetries(1))
		loop.Pace(&pacers, retry.PacerKey{Host: strconv.Itoa(i)})
		loop.Next()
		loop.Report(errUnreachable)
		if loop.Next(); i%2 == 0 { // the others are abandoned
			_, _ = loop.Decide(errUnreachable)
		}
	}
	assert.Less(t, heapInUse()-before, 4<<20)
	runtime.KeepAlive(&pacers)
}

func TestAHundredThousandHeldCallsCostLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pacers retry.Pacers
		var d dependency
		var calls sync.WaitGroup
		n, policy := 100_000, retry.MustPolicy(pacers.For(retry.PacerKey{}), retry.Forever())
		goroutines, heap := runtime.NumGoroutine(), heapInUse()
		for range n {
			calls.Go(func() { assert.NoError(t, policy.Do(t.Context(), d.attempt)) })
		}
		time.Sleep(10 * time.Minute)
		synctest.Wait()
		assert.InDelta(t, goroutines+n, runtime.NumGoroutine(), 5)
		assert.Less(t, (heapInUse()-heap)/n, 2000, "bytes of heap for each, its goroutine included")
		assert.Less(t, int(d.attempts.Load()), n+1000)

		d.up.Store(true)
		start := time.Now()
		calls.Wait()
		assert.Less(t, time.Since(start), 30*time.Second)
		assert.True(t, pacers.Idle())
	})
}
