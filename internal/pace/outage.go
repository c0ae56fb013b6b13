package pace

import (
	"math"
	"time"
)

// A dependency is down once more than fewCalls are retrying, and leastFailures
// retries have failed with no success between them.
const (
	fewCalls      = 8
	leastFailures = 50
	mostFailures  = 1000 // where successes are rare even in good times
)

// While it is down and no attempt is seen, a retry goes out after an eighth of
// the outage's length so far, within these bounds.
const (
	leastProbeGap = 20 * time.Millisecond
	mostProbeGap  = time.Second
)

// A backlog is let out over about as long as it took to build, but as if that
// were at most longestBuildUp. Failures can make that slowestDrain times longer.
const (
	longestBuildUp = 20 * time.Second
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
	firstFailed moment // the first that did
	lastFailed  moment
	lastProbe   moment
}

func (o *outage) holding() bool { return o.down || o.recovery != nil }

// failed records a failed attempt. took is how long failures take.
func (o *outage) failed(now moment, retry bool, took time.Duration) {
	if !o.failing {
		o.failing, o.firstFailed, o.lastProbe = true, now, now
	}
	o.lastFailed = now
	if retry {
		o.failures++
	}
	if o.recovery != nil && !o.down {
		o.recovery.failed(o.floor(now), took)
	}
}

// succeeded records a success.
func (o *outage) succeeded(now moment, retry bool) {
	o.successes++
	o.failures, o.failing = 0, false
	if o.down {
		o.down = false
		o.recover(now)
	}
	if o.recovery != nil {
		o.recovery.succeeded(retry)
	}
}

// learn notes that a success ended the present run of failures. Where most calls
// go to a dead route, long runs are usual, and only a much longer one is an outage.
func (o *outage) learn() {
	o.enough = min(mostFailures, max(4*o.failures, o.enough*9/10))
}

// recover starts to let the backlog out.
func (o *outage) recover(now moment) {
	if len(o.waiters) == 0 {
		return
	}
	length := min(max(now-o.firstFailed, leastProbeGap), longestBuildUp)
	if o.recovery == nil {
		buildUp := min(length, max(now-o.waiters[0].failedAt, leastProbeGap))
		o.recovery = &recovery{rate: float64(len(o.waiters)) / buildUp.Seconds(), target: 1 - leastMargin, gain: mostGain, end: now}
	}
	o.recovery.end = max(o.recovery.end, now+slowestDrain*length)
	o.last = now
	for _, m := range o.waiters {
		m.wakeBy(m.hurry(now), now)
	}
}

// floor returns the rate that clears the backlog by the recovery's end.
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
	pause := min(max((o.lastFailed-o.firstFailed)/8, leastProbeGap), mostProbeGap)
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
	return o.down && o.successes == m.successes && now-o.lastFailed <= m.life.late
}

// needsProbe reports whether m, whose last attempt would start now, must make
// it, because no other attempt will show in time whether it is futile.
func (o *outage) needsProbe(m *member, now moment) bool {
	fresh := m.life.late - min(m.life.attempt, m.life.late/2)
	return !o.down || o.successes != m.successes || now-max(o.lastFailed, o.lastProbe) > fresh
}

const (
	mostGain    = 2    // by how much one outcome can move a recovery's rate
	leastMargin = 0.05 // the share of attempts that a recovery may cause to fail
	shareSpan   = 200  // the outcomes over which the share of successes is taken
)

// A recovery is the rate at which a backlog leaves. Each outcome moves the rate
// by its difference from the target, so the rate settles where that share of
// attempts succeed: just above the capacity, whatever that is.
type recovery struct {
	rate   float64 // retries a second
	gain   float64
	target float64
	end    moment // the backlog is gone by then, whatever fails

	share    float64 // of the latest outcomes, the successes
	outcomes int
	troubled bool // an attempt has failed
}

func (r *recovery) succeeded(retry bool) {
	r.add(1)
	if retry && !r.troubled {
		r.rate += 0.5
	}
	if r.outcomes == shareSpan {
		r.target = max(r.target, r.reachable())
	}
}

// failed slows the recovery, but not below floor. took is how long a failure
// takes: the later the news, the gentler the steering has to be.
func (r *recovery) failed(floor float64, took time.Duration) {
	r.troubled = true
	r.gain = min(mostGain, 0.5/took.Seconds())
	if r.add(0); r.rate < floor {
		// Slowing down has not helped, so these failures have another cause.
		r.rate = floor
		if r.outcomes >= shareSpan/8 {
			r.target = min(r.target, r.reachable())
		}
	}
}

func (r *recovery) add(outcome float64) {
	r.outcomes = min(r.outcomes+1, shareSpan)
	r.share += (outcome - r.share) / float64(r.outcomes)
	r.rate += r.gain * (outcome - r.target)
}

// reachable returns a target that is under the present share by more than chance.
func (r *recovery) reachable() float64 {
	return max(0, r.share-leastMargin-0.15*math.Sqrt(r.share*(1-r.share)))
}
