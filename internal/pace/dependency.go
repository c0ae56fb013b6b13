package pace

import (
	"container/list"
	"sync"
	"time"

	"github.com/retry/retry/internal/delay"
)

// never is a moment that does not come.
const never = delay.Longest

// A dependency is what the calls to one key share. It has no goroutine: each
// change ends in unlock, which does whatever has fallen due.
type dependency struct {
	group *Group
	key   Key

	mu        sync.Mutex
	forgotten bool   // it has left the group, and must not be used
	now       moment // when mu was taken

	// The calls that are retrying. Those inside Wait always leave it, so a count is
	// enough. Those that are running the user's code may panic or be abandoned, so
	// they are listed, and expire removes them.
	waiting int
	running list.List // of *member, by member.since

	// newcomer stands in for every call that has not waited, so that reporting a
	// first attempt allocates nothing. It stays zero.
	newcomer member

	failureTime failureTime
	outage      outage
	limit       limit

	timer   *time.Timer // nil unless a queue has waiters
	timerAt moment
}

// lock takes the mutex and reads the clock. It fails if d is forgotten.
func (d *dependency) lock() bool {
	d.mu.Lock()
	if !d.forgotten {
		d.advance(clock())
	}
	if d.forgotten {
		d.mu.Unlock()
		return false
	}
	return true
}

// advance catches up with the time since d was last locked. No timer runs while
// nobody waits, so d may have fallen out of use meanwhile.
func (d *dependency) advance(now moment) {
	isNew, newBubble := d.now == 0, now < d.now // each synctest bubble has its own clock
	d.now = now
	d.expire()
	if !isNew && (d.unused() || newBubble && d.waiting == 0) {
		d.forget()
	}
}

// unlock releases the waiters whose turn has come, and then the mutex.
func (d *dependency) unlock() {
	defer d.mu.Unlock()
	next := min(d.outage.release(d.now, d.retrying()), d.limit.release(d.now))
	if next != never && d.running.Len() > 0 {
		next = min(next, d.running.Front().Value.(*member).since+d.failureTime.longest())
	}
	d.wakeAt(next)
	if d.unused() {
		d.forget()
	}
	if d.waiting == 0 && d.limit.quiet(d.now) {
		d.limit = limit{}
	}
}

// unused reports whether no call is retrying, and there is no rate to remember.
func (d *dependency) unused() bool { return d.retrying() == 0 && d.limit.quiet(d.now) }

func (d *dependency) retrying() int { return d.waiting + d.running.Len() }

func (d *dependency) forget() {
	if !d.forgotten {
		d.forgotten = true
		d.group.dependencies.Delete(d.key)
		d.group.size.Add(-1)
	}
}

// wakeAt makes sure that unlock runs again by next.
func (d *dependency) wakeAt(next moment) {
	if d.timer != nil {
		if next != never && d.now < d.timerAt && d.timerAt <= next {
			return
		}
		d.timer.Stop()
		d.timer = nil
	}
	if next != never {
		d.timerAt = next
		d.timer = time.AfterFunc(next-d.now, func() {
			if d.lock() {
				d.unlock()
			}
		})
	}
}

// run puts m last in the running list, as of now.
func (d *dependency) run(m *member) {
	m.since = d.now
	if m.listed == nil {
		m.listed = d.running.PushBack(m)
	} else {
		d.running.MoveToBack(m.listed)
	}
}

func (d *dependency) unlist(m *member) {
	if m.listed != nil {
		d.running.Remove(m.listed)
		m.listed = nil
	}
}

// expire unlists the calls that have run for much longer than a failure takes.
// Such a retry is presumed to be succeeding. Its outcome may be seconds away, and
// until then a server that is back would look dead.
func (d *dependency) expire() {
	for d.running.Len() > 0 {
		m := d.running.Front().Value.(*member)
		if d.now-m.since < d.failureTime.longest() {
			return
		}
		d.unlist(m)
		if m.attempt.retry {
			d.outage.succeeded(d.now, m.attempt, d.failureTime.mean)
			m.attempt.presumed = true
		}
	}
}

// longestFailure is the longest that a retry is expected to take to fail.
const longestFailure = time.Minute

// failureTime is how long the latest failed retries took.
type failureTime struct {
	known                bool
	mean, peak, quickest time.Duration
}

func (f *failureTime) add(took time.Duration) {
	// Where some failures are quick and some slow, the quick ones arrive first. If
	// only slow ones came before, they were probably connections that had worked.
	if !f.known || took < f.quickest/100 {
		*f = failureTime{known: true, mean: took, quickest: took}
	}
	f.quickest = min(f.quickest, took)
	f.mean += (took - f.mean) / 8
	f.peak = max(took, f.peak-f.peak/64)
}

// longest returns the time after which an attempt is unlikely to fail.
func (f *failureTime) longest() time.Duration {
	if !f.known {
		return longestFailure
	}
	return 3*f.peak + 20*time.Millisecond
}
