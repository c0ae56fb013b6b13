package bench

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
)

// BenchmarkWaiting holds many calls in a wait at once, each in its goroutine. It
// reports the memory of one, stack included, and how late their retries start.
func BenchmarkWaiting(b *testing.B) {
	for _, calls := range []int{10_000, 100_000} {
		for i, c := range waiters(endless, 0) {
			b.Run(fmt.Sprintf("calls=%d/lib=%s", calls, c.lib), func(b *testing.B) {
				var size float64
				var late []time.Duration
				for b.Loop() {
					// Lateness goes first, and leaves the runtime with the
					// goroutine records that only a first run would pay for.
					wait := time.Duration(calls) * 5 * time.Microsecond // enough for all to start
					late = lateness(b, waiters(b.Context(), wait)[i], calls, wait)

					ctx, cancel := context.WithCancel(b.Context())
					size = waitingSize(waiters(ctx, time.Hour)[i], calls, cancel)
				}
				b.ReportMetric(0, "ns/op") // mostly the wait
				b.ReportMetric(size, "B/call")
				b.ReportMetric(float64(late[calls/2]), "p50-late-ns")
				b.ReportMetric(float64(late[calls*99/100]), "p99-late-ns")
			})
		}
	}
}

// failingOnce returns n calls that each fail once, and tell watch of every attempt.
func failingOnce(c contender, n int, watch func(call int)) []func() error {
	calls := make([]func() error, n)
	for i := range calls {
		op := workload{failures: 1}.operation()
		op.watch = func() { watch(i) }
		calls[i] = c.bind(op)
	}
	return calls
}

// lateness returns how long after its wait each call's retry started, sorted.
func lateness(b *testing.B, c contender, n int, wait time.Duration) []time.Duration {
	late, start := make([]time.Duration, n), time.Now()
	// The first attempt leaves its time, and the second the time since then.
	calls := failingOnce(c, n, func(i int) { late[i] = time.Since(start) - late[i] })
	runtime.GC()
	var running sync.WaitGroup
	for i, call := range calls {
		running.Go(func() {
			if err := call(); err != nil {
				b.Errorf("the call returned %v", err)
			}
			late[i] -= wait
		})
	}
	running.Wait()
	slices.Sort(late)
	return late
}

// waitingSize returns the bytes of heap and stack that a waiting call holds.
func waitingSize(c contender, n int, cancel func()) float64 {
	var failed, running sync.WaitGroup
	failed.Add(n)
	calls := failingOnce(c, n, func(int) { failed.Done() })
	before := memoryInUse()
	for _, call := range calls {
		running.Go(func() { _ = call() }) // it ends with the context
	}
	failed.Wait()
	during := memoryInUse()
	cancel()
	running.Wait()
	runtime.KeepAlive(calls)
	return (during - before) / float64(n)
}

func memoryInUse() float64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc + m.StackInuse)
}
