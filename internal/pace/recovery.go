package pace

import (
	"math"
	"time"
)

const (
	leastMargin = 0.05 // the share of attempts that a recovery may cause to fail
	shareSpan   = 200  // the outcomes over which the share of successes is taken
)

// A recovery is the rate at which a backlog leaves. Each outcome moves the rate
// by its difference from the target, so the rate settles where that share of
// attempts succeed: just above the capacity, whatever that is.
type recovery struct {
	rate   float64       // retries a second
	target float64       // the share of attempts that should succeed
	lag    time.Duration // how long a retry takes to show its outcome
	end    moment        // the backlog is gone by then, whatever fails

	share    float64 // the share of successes among the latest outcomes
	outcomes int     // how many share covers
	troubled bool    // an attempt has failed
}

// newRecovery starts at the rate at which the backlog built up. It starts lower
// after slow failures, which are the mark of a server that was overloaded.
func newRecovery(now moment, rate float64, failureTime time.Duration) *recovery {
	rate /= min(max(1, 1.5*failureTime.Seconds()-0.5), 4)
	return &recovery{rate: rate, target: 1 - leastMargin, lag: failureTime, end: now}
}

// time notes how long an attempt took.
func (r *recovery) time(now moment, a attempt) {
	if a.retry && !a.presumed {
		r.lag += (now - a.start - r.lag) / 2
	}
}

// gain returns by how much one outcome can move the rate. It is less where outcomes
// come late, or the rate would overshoot before they showed it.
func (r *recovery) gain() float64 { return 0.5 / max(r.lag.Seconds(), 0.25) }

func (r *recovery) succeeded(retry bool) {
	r.add(1)
	if retry && !r.troubled {
		r.rate += r.gain() * r.gain() / 8
	}
	if r.outcomes == shareSpan {
		r.target = max(r.target, r.reachable())
	}
}

// failed slows the recovery, but not below floor.
func (r *recovery) failed(floor float64) {
	r.troubled = true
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
	r.rate += r.gain() * (outcome - r.target)
}

// reachable returns a target so far under the present share that chance alone will
// not take the share below it.
func (r *recovery) reachable() float64 {
	return max(0, r.share-leastMargin-0.15*math.Sqrt(r.share*(1-r.share)))
}
