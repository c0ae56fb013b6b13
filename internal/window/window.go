// Package window counts calls and retries over the last ten seconds, in
// constant memory and without a lock.
package window

import (
	"sync/atomic"
	"time"
)

const (
	tickLength = 500 * time.Millisecond
	span       = uint32(10 * time.Second / tickLength)
	slots      = 32 // a power of two above span, so that the ring survives a tick's wrapping
)

// A slot holds a tick in its high half and a count in its low half, so that one
// atomic write renews both.
type slot struct{ atomic.Uint64 }

func (s *slot) read(tick uint32) (count uint32, ok bool) {
	word := s.Load()
	return uint32(word), uint32(word>>32) == tick
}

// open makes the slot stand for tick, starting from count, unless it already does.
func (s *slot) open(tick, count uint32) {
	for {
		word := s.Load()
		if uint32(word>>32) == tick || s.CompareAndSwap(word, uint64(tick)<<32|uint64(count)) {
			return
		}
	}
}

// Window allows retries up to Ratio × calls + Reserve. It is safe for
// concurrent use. Times are readings of any one steady clock.
//
// The tick that is partly ten seconds old errs on the safe side: its retries
// count and its calls do not.
type Window struct {
	Ratio   float64
	Reserve int

	calls   [slots]slot   // the calls of each tick
	before  [slots]slot   // what retries stood at before each tick's first retry
	retries atomic.Uint32 // all that were ever allowed; only differences matter
}

// Call counts a call.
func (w *Window) Call(now time.Duration) {
	tick := tickAt(now)
	s := &w.calls[tick%slots]
	s.open(tick, 0)
	s.Add(1)
}

// Retry counts a retry if there is room for it, and reports whether there was.
func (w *Window) Retry(now time.Duration) bool {
	tick := tickAt(now)
	w.before[tick%slots].open(tick, w.retries.Load())

	for {
		// Retries are read before calls, so that each one's own call is seen too.
		retries := w.retries.Load()
		calls, recent := w.count(tick, retries)
		if float64(recent)+1 > w.Ratio*float64(calls)+float64(w.Reserve) {
			return false
		}
		if w.retries.CompareAndSwap(retries, retries+1) {
			return true
		}
	}
}

// count returns the calls in the window that ends at tick, and how many of
// retries fall in it.
func (w *Window) count(tick, retries uint32) (calls uint64, recent int32) {
	for then := tick - span; then != tick+2; then++ {
		if n, ok := w.calls[then%slots].read(then); ok && tick-then < span {
			calls += uint64(n)
		}
		// A goroutine that was held up may open its tick after the next one has
		// begun. So that one counts too, and the oldest mark need not be the lowest.
		if before, ok := w.before[then%slots].read(then); ok {
			recent = max(recent, int32(retries-before))
		}
	}
	return calls, recent
}

// tickAt numbers ticks from well above zero, which is the tick of an unused slot.
func tickAt(now time.Duration) uint32 {
	return uint32(uint64(now)/uint64(tickLength)) + slots
}
