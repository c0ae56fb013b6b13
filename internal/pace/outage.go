package pace

import (
	"time"
)

// A dependency is down once more than fewCalls are retrying, and leastFailures
// retries have failed with no success between them.
const (
	fewCalls      = 8
	leastFailures = 50
	mostFailures  = 1000 // learn may raise leastFailures up to this
)

// scoutAttempts is how many attempts the scout must have failed before any call is
// dropped. Each call may simply need several, as it does with many a mock.
const scoutAttempts = 6

// One new call in sampleEvery makes its first retry unheld.
const sampleEvery = 32

// One failed attempt is evidence for dropping at most this many calls. A server that
// is back may still fail many attempts, and a batch must not hang on one of them.
const dropsPerFailure = 8

// A server whose failures take longer than slowFailure is probably overloaded.
const slowFailure = time.Second

// blip is how long an outage must have lasted to hold a call whose deadline is near.
// Before then its own retries would find the recovery sooner than a pacer does.
const blip = 3 * time.Second

// A probe goes out when no attempt has been seen for a fraction of the outage's length
// so far, within these bounds. The more calls wait, the smaller the fraction.
const (
	leastProbeGap = 20 * time.Millisecond
	mostProbeGap  = time.Second
)

// A backlog is let out over about as long as it took to build up, counted as at most
// longestBuildUp. If attempts fail meanwhile, it may take slowestDrain times as long.
const (
	longestBuildUp = time.Minute
	slowestDrain   = 4
)

// An outage decides whether a dependency is down, and holds retries until it has
// recovered.
type outage struct {
	queue
	down     bool
	recovery *recovery // from the first success until the backlog is gone

	successes   uint64 // so far
	failures    int    // of retries, since the latest success
	enough      int    // the failures that show an outage, if more than leastFailures
	failing     bool   // an attempt has failed since the latest success
	firstFailed moment // when the first of them did
	lastFailed  moment
	onlyRetries bool // the latest to fail was a retry, so first attempts may be few
	lastProbe   moment
	doomed      int // calls that have passed their last attempt since the latest failure or probe
	newCalls    int // calls whose first attempt failed while it was down

	scout *member // the call that has failed most since the latest success; nil once it has ended
	depth int     // the attempts that it has failed
}

func (o *outage) holding() bool { return o.down || o.recovery != nil }

// scouting reports whether the scout has yet to show that more attempts don't help.
func (o *outage) scouting() bool { return o.scout != nil && o.depth < scoutAttempts }

// scouts reports whether m's retry goes out unheld, as the scout's does. A scout
// with a count uses all of it, since each call may need that many attempts.
//
// From the scout's fourth attempt its waits are long, so the calls that are at most
// one attempt behind it go on too. They are few, and one may overtake it.
func (o *outage) scouts(m *member, counted bool) bool {
	if m == o.scout {
		return counted || o.scouting()
	}
	return o.scouting() && o.depth >= 4 && m.retries+2 >= o.depth
}

// sample reports whether m's retry goes out unheld, to show whether a new call
// succeeds at its second attempt. Failing first attempts cannot show that.
func (o *outage) sample(m *member) bool {
	if !o.down || m.retries > 0 {
		return false
	}
	o.newCalls++
	return o.newCalls%sampleEvery == 0
}

// mayBeBlip reports whether the dependency is down, but has been failing only briefly.
func (o *outage) mayBeBlip() bool { return o.down && o.lastFailed-o.firstFailed < blip }

// failed records that m's attempt failed.
func (o *outage) failed(now moment, m *member) {
	if !o.failing {
		o.failing, o.firstFailed, o.lastProbe = true, now, now
	}
	o.lastFailed, o.onlyRetries, o.doomed = now, m.attempt.retry, 0
	if m.attempt.retry && !m.attempt.overtaken {
		o.failures++
		if m.retries >= o.depth {
			o.scout, o.depth = m, m.retries+1
		}
	}
	if o.recovery != nil && !o.down {
		o.recovery.time(now, m.attempt)
		o.recovery.failed(o.floor(now))
	}
}

// succeeded records a success. failureTime is how long failures have taken.
func (o *outage) succeeded(now moment, a attempt, failureTime time.Duration) {
	o.successes++
	if o.down {
		o.down = false
		o.recover(now, failureTime)
	}
	o.failures, o.failing, o.scout, o.depth = 0, false, nil, 0
	if o.recovery != nil {
		o.recovery.time(now, a)
		o.recovery.succeeded(a.retry && !a.presumed)
	}
}

// learn notes that a success ended the present run of failures. Where most calls
// go to a dead route, long runs are usual, and only a much longer one is an outage.
func (o *outage) learn() {
	o.enough = min(mostFailures, max(8*o.failures, o.enough*29/30))
}

// recover starts to let the backlog out.
func (o *outage) recover(now moment, failureTime time.Duration) {
	if len(o.waiters) == 0 {
		return
	}
	length := min(max(now-o.firstFailed, leastProbeGap), longestBuildUp)
	if o.recovery == nil {
		buildUp := min(length, max(now-o.waiters[0].failedAt, leastProbeGap))
		o.recovery = newRecovery(now, float64(len(o.waiters))/buildUp.Seconds(), failureTime)
	}
	o.recovery.end = max(o.recovery.end, now+slowestDrain*length)
	if o.last = now; o.scout != nil && o.scout.queue == &o.queue {
		o.moveToFront(o.scout) // its next wait would be long, so it goes while there is room
	}
	for _, m := range o.waiters {
		m.leaveAt = min(m.leaveAt, m.hurry(now))
		m.wakeBy(m.leaveAt, now)
	}
}

// floor returns the lowest rate that clears the backlog by the recovery's end.
func (o *outage) floor(now moment) float64 {
	return float64(len(o.waiters)+1) / max(o.recovery.end-now, time.Millisecond).Seconds()
}

// release lets out the waiters that are due, and returns when the next is.
func (o *outage) release(now moment, retrying int) moment {
	o.down = retrying > fewCalls && o.failures >= max(leastFailures, o.enough)
	switch {
	case len(o.waiters) == 0:
	case o.down:
		return o.probe(now)
	case o.recovery != nil && now < o.recovery.end:
		if next := o.drain(now, gap(max(o.recovery.rate, o.floor(now)))); next != never {
			return next
		}
	default:
		for len(o.waiters) > 0 {
			o.pop()
		}
	}
	o.recovery = nil
	return never
}

// probe lets a retry out if no attempt has been seen for a while.
func (o *outage) probe(now moment) moment {
	parts := time.Duration(min(max(len(o.waiters)/8, 8), 24))
	pause := min(max((o.lastFailed-o.firstFailed)/parts, leastProbeGap), mostProbeGap)
	if now >= max(o.lastFailed, o.lastProbe)+pause {
		o.lastProbe = now
		o.waiters[0].turns = 0 // the next probe is another call, which may have a better route
		if o.pop(); len(o.waiters) == 0 {
			return never
		}
	}
	return max(o.lastFailed, o.lastProbe) + pause
}

// futile reports whether the evidence is that m's last attempt would have failed.
func (o *outage) futile(m *member, now moment) bool {
	return o.down && !o.scouting() && !m.life.blind && o.successes == m.successes && now-o.lastFailed <= o.late(m)
}

// late returns how near to m's end a failure must be to count as evidence. With no
// first attempts the evidence comes from probes, and fresher costs only a few more.
func (o *outage) late(m *member) time.Duration {
	if o.onlyRetries {
		return m.life.late / 2
	}
	return m.life.late
}

// takesLastAttempt reports whether m, whose last attempt would start now, must make
// it, because too few others will show in time whether it is futile.
func (o *outage) takesLastAttempt(m *member, now moment) bool {
	fresh := o.late(m) - min(m.life.attempt, o.late(m)/2)
	if o.scouting() || m.life.blind || now-max(o.lastFailed, o.lastProbe) > fresh || o.doomed == dropsPerFailure {
		o.lastProbe, o.doomed = now, 0
		return true
	}
	o.doomed++
	return false
}
