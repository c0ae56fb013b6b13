package pace

import (
	"context"
	"time"
)

// A Turn is what a call asks for before an attempt.
type Turn struct {
	Retry bool
	Wait  time.Duration // the call's own wait, which comes before any hold
	Hold  bool          // an outage may hold the retry
	Drop  bool          // an outage may drop the retry

	Counted bool // the call has a limit on its retries

	All   bool          // the attempt keeps to the rate of a shared limit
	Queue time.Duration // the longest that it waits for that rate, counted from now
}

// Wait waits for the call's turn, or until ctx ends. It reports whether the
// call's time is up and the dependency still down. If so, and t.Drop is set, no
// attempt must follow.
func (c *Call) Wait(ctx context.Context, t Turn, forecast Forecaster) (futile bool) {
	d := c.lock(t.Retry)
	if d == nil {
		return false
	}
	defer d.unlock()
	if !t.Retry && !d.limit.reached() {
		return false
	}
	if c.m == nil {
		c.m = &member{d: d, began: d.now}
	}
	w := waiter{c.m, ctx}
	d.unlist(w.member)
	d.waiting++
	defer func() { d.waiting-- }()

	w.failedAt, w.wait, w.successes = d.now, t.Wait, d.outage.successes
	queueEnd := d.now + min(t.Queue, century)
	if futile = t.Retry && w.awaitRetry(t, forecast); futile && t.Drop {
		return true
	}
	a := attempt{retry: t.Retry, overtaken: w.successes != d.outage.successes, limited: t.All && d.limit.reached()}
	if a.limited && !d.limit.admit(d.now) {
		a.queued = true
		d.limit.push(w.member, d.now)
		w.stay(queueEnd)
		w.leave()
	}
	if a.start = d.now; t.Retry {
		w.retries++
	}
	w.attempt = a
	d.run(w.member)
	return futile
}

// A waiter is a member inside Wait. Its methods run under the dependency's mutex,
// which they release while they sleep.
type waiter struct {
	*member
	ctx context.Context
}

// awaitRetry serves the call's own wait, and then any hold.
func (w waiter) awaitRetry(t Turn, forecast Forecaster) (futile bool) {
	d, o := w.d, &w.d.outage
	ready := d.now + min(t.Wait, century)
	if t.Hold && w.life.known && !w.life.short && w.life.end <= ready {
		// An earlier hold used up so much of the call's life that it ends in this wait.
		w.sleep(w.life.end)
		if futile = w.ctx.Err() == nil && o.futile(w.member, d.now); futile && t.Drop {
			return true
		}
	}
	overloaded := d.failureTime.mean > slowFailure // an unheld retry would then only add to the load
	mayHold := t.Hold && (overloaded || !o.sample(w.member))
	w.sleep(ready)
	if !mayHold || !o.holding() || w.ctx.Err() != nil || o.scouts(w.member, t.Counted) {
		return futile
	}
	if !w.life.known {
		now, age, attempt := d.now, d.now-w.began, d.failureTime.mean
		var f Forecast
		w.unlocked(func() { f = forecast(age, attempt) }) // it may run the user's Backoff
		if f.urgent && o.mayBeBlip() {
			return futile
		}
		w.life = newLife(f, now, age, attempt)
	}
	left := w.life.end + w.life.grace - d.now
	if w.life.short || left <= 0 || !o.holding() || !o.down && left < little {
		return futile
	}
	return w.hold()
}

// hold queues the call until its turn comes, or its time runs out.
func (w waiter) hold() (futile bool) {
	d, o := w.d, &w.d.outage
	o.push(w.member, d.now)
	defer w.leave()

	// leaveAt is never until some attempt succeeds. If that happens while the call
	// sleeps below, outage.recover sets it.
	w.leaveAt = never
	if !o.down || o.successes != w.successes {
		w.leaveAt = w.hurry(d.now)
	}
	if w.leaveAt == never && w.stay(w.life.lastAttempt()) && w.leaveAt == never {
		if o.takesLastAttempt(w.member, d.now) {
			return false
		}
		if w.stay(w.life.end) && w.leaveAt == never {
			return o.futile(w.member, d.now)
		}
	}
	if w.queue != nil {
		w.stay(w.leaveAt)
	}
	return false
}

// stay sleeps in a queue, and reports whether the call is still in it at until.
func (w waiter) stay(until moment) bool {
	from := w.d.now
	w.sleep(until)
	w.held += w.d.now - from
	return w.queue != nil && w.ctx.Err() == nil
}

func (w waiter) leave() {
	if w.queue != nil {
		w.queue.remove(w.member)
	}
}

// sleep returns at until, or when the context ends or a queue wakes the call.
func (w waiter) sleep(until moment) {
	if until <= w.d.now {
		return
	}
	// The queue wakes a call through a channel, not by resetting its timer. Each
	// reset to an earlier time makes the runtime scan the timers of all the others.
	timer := time.NewTimer(until - w.d.now)
	w.timer, w.wakeAt = timer, until
	var popped chan struct{}
	if w.queue != nil {
		popped = make(chan struct{})
		w.popped = popped
	}
	w.unlocked(func() {
		select {
		case <-timer.C:
		case <-popped:
		case <-w.ctx.Done():
		}
	})
	timer.Stop()
}

// wakeBy ends m's sleep at until, if that is sooner.
func (m *member) wakeBy(until, now moment) {
	if until < m.wakeAt {
		m.wakeAt = until
		m.timer.Reset(until - now)
	}
}

// unlocked runs f without the mutex. A dependency at which a call waits is never
// forgotten, so it can be locked again.
func (w waiter) unlocked(f func()) {
	w.d.unlock()
	defer w.d.lock()
	f()
}
