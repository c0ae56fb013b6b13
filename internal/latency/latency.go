// Package latency tracks how long a server has lately taken to answer, so that
// an adapter hedges only the attempts that are slow for that server.
//
// "Lately" is a number of answers, not a span of time. The package reads no
// clock, so one value may serve one synctest bubble after another.
package latency

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	window  = 100  // the answers that a Tracker remembers
	maxKeys = 1024 // the Trackers that a Table holds, about 1 MB in all
)

// A Tracker remembers the last 100 latencies. The zero value is empty. It is
// safe for concurrent use, takes no lock and allocates nothing.
type Tracker struct {
	observed atomic.Uint64
	samples  [window]atomic.Int64
}

// Observe records how long an attempt took to get its answer, counted from its
// own start. Leave out attempts that were cancelled or failed: their times say
// nothing of how long an answer takes.
func (t *Tracker) Observe(d time.Duration) {
	t.samples[(t.observed.Add(1)-1)%window].Store(int64(d))
}

// P95 returns the 95th percentile by nearest rank, which is the longest of
// fewer than 20 latencies. It is zero if there are none, and never negative.
func (t *Tracker) P95() time.Duration {
	n := int(min(t.observed.Load(), window))
	var longest [window/20 + 1]int64 // in descending order
	for i := range n {
		d := t.samples[i].Load()
		if d <= longest[len(longest)-1] {
			continue
		}
		for j, kept := range longest {
			longest[j], d = max(kept, d), min(kept, d)
		}
	}
	return time.Duration(longest[n/20])
}

// A Table holds a Tracker for each key, such as a host. Past 1,024 keys, each
// new one replaces an arbitrary old one. The zero value is empty. It is safe
// for concurrent use, and allocates only for a new key.
type Table[K comparable] struct {
	mu       sync.RWMutex
	trackers map[K]*Tracker
}

// For returns the Tracker of key.
func (t *Table[K]) For(key K) *Tracker {
	t.mu.RLock()
	tracker := t.trackers[key]
	t.mu.RUnlock()
	if tracker != nil {
		return tracker
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if tracker = t.trackers[key]; tracker != nil {
		return tracker
	}
	if t.trackers == nil {
		t.trackers = make(map[K]*Tracker)
	}
	if len(t.trackers) == maxKeys {
		for old := range t.trackers {
			delete(t.trackers, old)
			break
		}
	}
	tracker = new(Tracker)
	t.trackers[key] = tracker
	return tracker
}
