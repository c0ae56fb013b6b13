package pace

import (
	"container/list"
	"time"
)

// A Call is one call's part in pacing. It belongs to one goroutine, and allocates
// nothing until it waits. Report and Wait need a Group; the other methods do not.
type Call struct {
	Group *Group
	Key   Key
	m     *member
}

// A member is the state of a call that has waited. Its dependency's mutex guards it.
type member struct {
	d          *dependency
	listed     *list.Element // in d.running
	since      moment        // when it was put there
	attempt    attempt       // the one under way, or zero
	held       time.Duration // in queues, so far
	retries    int           // let out so far
	refusals   int           // its attempts that kept to the limit's rate and were still refused
	singledOut bool          // one of those came while most other calls were served

	began     moment        // when its first wait began
	failedAt  moment        // when its latest wait began
	wait      time.Duration // the length of that wait
	successes uint64        // the outage's count of successes at failedAt
	life      life          // set when it is first held

	queue   *queue        // the one that it waits in, or nil
	index   int           // in the queue's heap
	place   moment        // its order in the queue, earliest first
	entry   uint64        // breaks a tie in place
	turns   int           // how often it has queued; an even number sends it to the back
	timer   *time.Timer   // ends its sleep
	wakeAt  moment        // when timer fires
	popped  chan struct{} // closed when the queue lets it out
	leaveAt moment        // once attempts succeed, when it leaves the backlog whatever its place
}

// An attempt is one that the pacer let out.
type attempt struct {
	start     moment
	retry     bool
	overtaken bool // another call succeeded while it waited, so its failure may show only a dead route
	limited   bool // it kept to the limit's rate
	queued    bool // it had to wait for that rate
	presumed  bool // it took so long that it was counted as a success
}

// An Outcome is what an attempt shows. The zero value shows nothing.
type Outcome struct {
	Healthy bool
	Failing bool
	Limited bool // a shared limit is reached, and the call paces all its attempts
}

// lock returns the call's dependency, locked. If there is none it makes one, or
// returns nil, as create says.
func (c *Call) lock(create bool) *dependency {
	if c.m != nil && c.m.d.lock() {
		return c.m.d
	}
	for {
		d := c.Group.find(c.Key)
		if d == nil && !create {
			return nil
		} else if d == nil {
			d = c.Group.add(c.Key)
		}
		if d.lock() {
			if m := c.m; m != nil { // its old dependency was forgotten, so it starts afresh
				m.d, m.listed, m.attempt, m.life = d, nil, attempt{}, life{}
			}
			return d
		}
	}
}

// Report records the outcome of an attempt.
func (c *Call) Report(o Outcome) {
	d := c.lock(o.Limited)
	if d == nil {
		return
	}
	defer d.unlock()
	m := c.m
	if m == nil {
		m = &d.newcomer
	} else {
		d.run(m)
	}
	if o.Failing && m.attempt.retry && d.now-m.attempt.start > longestFailure {
		// So long a retry was probably a connection that worked until now. Its end
		// counts as the failure of a first attempt.
		m.attempt.retry, m.life = false, life{}
	}
	a := m.attempt
	if o.Limited {
		d.limit.refuse(d.now, m)
	}
	if o.Failing {
		if a.retry {
			d.failureTime.add(d.now - a.start)
		}
		d.outage.failed(d.now, m)
	}
	if o.Healthy {
		m.life = life{} // a later failure is another outage
		d.outage.learn()
		d.outage.succeeded(d.now, a, d.failureTime.mean)
		if d.limit.reached() {
			d.limit.succeeded(d.now, m)
		}
	}
	m.attempt = attempt{}
}

// Succeed reports a success and ends the call.
func (c *Call) Succeed() {
	if c.Group != nil && !c.Group.Idle() {
		c.succeed()
	}
}

func (c *Call) succeed() {
	c.Report(Outcome{Healthy: true})
	c.End()
}

// End says that the call has no attempt under way, and may make no more.
func (c *Call) End() {
	m := c.m
	if m == nil || !m.d.lock() {
		return
	}
	defer m.d.unlock()
	m.attempt = attempt{}
	if m.d.unlist(m); m.d.outage.scout == m {
		m.d.outage.scout = nil
	}
}

// Restart says that the call's limits have begun again.
func (c *Call) Restart() {
	if m := c.m; m != nil {
		m.life, m.began, m.turns, m.retries, m.refusals, m.singledOut = life{}, clock(), 0, 0, 0, false
	}
}

// Holding reports whether the dependency's retries are being held, and whether
// its attempts queue for a limit.
func (c *Call) Holding() (retries, all bool) {
	if c.Group == nil {
		return false, false
	}
	d := c.lock(false)
	if d == nil {
		return false, false
	}
	defer d.unlock()
	return d.outage.holding(), len(d.limit.waiters) > 0
}

// Held returns the time that the call has spent in queues.
func (c *Call) Held() time.Duration {
	if c.m == nil {
		return 0
	}
	return c.m.held
}
