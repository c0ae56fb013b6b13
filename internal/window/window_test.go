package window_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/internal/window"
)

// drain takes every retry that there is room for, up to a limit no test reaches.
func drain(w *window.Window, now time.Duration) (n int) {
	for n < 1e6 && w.Retry(now) {
		n++
	}
	return n
}

// origins are clock readings at which tests begin: in a synctest bubble, at a
// program's start, and years later.
var origins = []time.Duration{-200_000 * time.Hour, 0, 100_000 * time.Hour}

func TestCallsEarnRetriesForUnderTenSeconds(t *testing.T) {
	for _, origin := range origins {
		for age, want := range map[time.Duration]int{0: 7, 9500 * time.Millisecond: 7, 10 * time.Second: 2, 16 * time.Second: 2} {
			w := &window.Window{Ratio: 0.5, Reserve: 2}
			for range 11 {
				w.Call(origin)
			}
			assert.Equal(t, want, drain(w, origin+age), "%v after %v", age, origin)
		}
	}
}

func TestRetriesCountForAtLeastTenSeconds(t *testing.T) {
	for _, origin := range origins {
		w := &window.Window{Reserve: 3}
		for round := range time.Duration(5) {
			now := origin + round*10500*time.Millisecond
			assert.Equal(t, 3, drain(w, now))
			assert.Zero(t, drain(w, now+5*time.Second))
			assert.Zero(t, drain(w, now+10*time.Second))
		}
	}
}

func TestNoCallIsLostAndNoRetryIsGrantedTwiceUnderParallelUse(t *testing.T) {
	const goroutines, calls = 4, 20_000
	w := &window.Window{Ratio: 1}
	var granted atomic.Int64
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for i := range time.Duration(calls) {
				w.Call(i * 250 * time.Microsecond)
			}
		})
	}
	wg.Wait()
	for range goroutines {
		wg.Go(func() { granted.Add(int64(drain(w, 5*time.Second))) })
	}
	wg.Wait()
	assert.EqualValues(t, goroutines*calls, granted.Load())
}

func TestALateClockReadingDoesNotRefillTheWindow(t *testing.T) {
	w := &window.Window{Reserve: 10}
	assert.Equal(t, 10, drain(w, time.Minute))
	assert.False(t, w.Retry(time.Minute-time.Millisecond))
	assert.Zero(t, drain(w, time.Minute))
}

func TestParallelRetriesThatFitAreNeverRefused(t *testing.T) {
	w := &window.Window{Ratio: 1}
	var refused atomic.Int32
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 20_000 {
				if w.Call(0); !w.Retry(0) {
					refused.Add(1)
				}
			}
		})
	}
	wg.Wait()
	assert.Zero(t, refused.Load())
}
