// Package pace is the state that the calls to one dependency share. It holds
// their retries while the dependency is down, lets them out gradually when it
// returns, and finds the rate of a limit that they share.
//
// A [Group] has state for a key only while some call is retrying it. A [Call]
// reports its outcomes and waits for its turns.
//
// The state for one key is a dependency, which has two queues. Its outage holds
// retries while nothing succeeds, and its limit spaces out attempts under a rate
// limit. Start with [Call.Wait], which takes a call through both. These words recur:
//
//   - A call's life is the time that it would have lasted with no pacer.
//   - A held retry is dropped if that time runs out while attempts still fail.
//   - The backlog is the held retries.
//   - A probe is a held retry that is let out to see whether the dependency is back.
//   - The scout is the call that has failed most often. It goes on unheld, to show
//     whether calls just need several attempts each.
package pace

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Key names a dependency within a [Group].
type Key struct {
	Scheme, Host string
	Conn         any
}

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// plain returns the one spelling of a key.
func (k Key) plain() Key {
	k.Host = strings.TrimSuffix(strings.ToLower(k.Host), defaultPorts[k.Scheme])
	return k
}

// A Group holds the dependencies that are being retried. The zero value is
// ready, and it is safe for concurrent use.
type Group struct {
	size         atomic.Int32
	sweptSize    atomic.Int32 // the size after the latest sweep
	dependencies sync.Map     // Key to *dependency
}

// leastSweep is the size below which a Group is never swept.
const leastSweep = 1024

// Idle reports whether no dependency is being retried. It is one atomic load.
func (g *Group) Idle() bool { return g.size.Load() == 0 }

// find returns the dependency for key, or nil.
func (g *Group) find(key Key) *dependency {
	if g.Idle() {
		return nil
	}
	found, _ := g.dependencies.Load(key.plain())
	d, _ := found.(*dependency)
	return d
}

// add returns the dependency for key, which it makes if there is none.
func (g *Group) add(key Key) *dependency {
	if size := g.size.Load(); size > max(leastSweep, 2*g.sweptSize.Load()) {
		g.sweptSize.Store(size)
		g.sweep()
	}
	key = key.plain()
	found, loaded := g.dependencies.LoadOrStore(key, &dependency{group: g, key: key})
	if !loaded {
		g.size.Add(1)
	}
	return found.(*dependency)
}

// sweep forgets the dependencies at which no call waits. It bounds the memory
// that abandoned calls and remembered rates can take, since nothing else visits
// a key that is never called again.
func (g *Group) sweep() {
	for _, found := range g.dependencies.Range {
		d := found.(*dependency)
		d.mu.Lock()
		if d.waiting == 0 {
			d.forget()
		}
		d.mu.Unlock()
	}
	g.sweptSize.Store(g.size.Load())
}

// A moment is a reading of the clock.
type moment = time.Duration

// century stands for any longer time, so that sums of moments stay in range.
const century = 100 * 365 * 24 * time.Hour

var epoch = time.Now()

func clock() moment { return time.Since(epoch) }

// gap returns the time between two events at a rate a second.
func gap(rate float64) time.Duration { return time.Duration(float64(time.Second) / rate) }
