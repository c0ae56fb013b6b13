package pace

import "time"

const (
	firstRate   = 10.0 // attempts a second, as a search begins
	leastRate   = 1.0 / 60
	overshoot   = 0.03 // how far above the measured rate the attempts run, to notice a rise
	leastSpan   = time.Second
	leastSample = 20 // with leastSpan, the least that a measurement covers
	mostPause   = 2 * time.Second
	memory      = 10 * time.Second // how long a rate is kept once no call is refused or queued
)

// A limit finds the rate that a shared limit allows, and lets attempts out at it.
//
// It first searches: each success raises the rate, until refusals are common.
// From then on it measures. The server's allowance (its token bucket, say) is empty
// at every refusal, so the successes between two refusals give the rate at which it
// refills, whatever burst it allows.
type limit struct {
	queue
	rate      float64 // attempts a second; zero until a limit is reached
	searching bool
	cautious  bool // the search has met the limit, but too early to measure it
	restarted bool // the search has begun again after a long run of refusals
	latency   time.Duration
	lastUsed  moment

	refusals    refusals
	refusing    bool   // the latest attempt was refused because of the rate
	refusedFrom moment // when that run of refusals began
	pausedUntil moment

	// The measurement under way.
	since            moment
	served, attempts int

	// While nothing is refused, the rate rises in steps, each three times the last.
	step      float64
	passed    float64 // the rate before the latest step
	steppedAt moment
	sinceStep int // successes
}

func (l *limit) reached() bool { return l.rate > 0 }

// quiet reports whether the rate is no longer worth keeping.
func (l *limit) quiet(now moment) bool { return !l.reached() || now-l.lastUsed > memory }

// admit reports whether an attempt may go without queueing.
func (l *limit) admit(now moment) bool {
	if len(l.waiters) == 0 && now >= l.pausedUntil && l.take(now, gap(l.rate)) {
		return true
	}
	l.lastUsed = now
	return false
}

// release lets out the waiters that are due, and returns when the next is.
func (l *limit) release(now moment) moment {
	switch {
	case len(l.waiters) == 0:
		return never
	case now < l.pausedUntil:
		return l.pausedUntil
	default:
		return l.drain(now, gap(l.rate))
	}
}

// succeeded records that m's attempt was served.
func (l *limit) succeeded(now moment, m *member) {
	if !m.attempt.limited { // it began before the limit was known
		if l.searching && !l.cautious {
			l.rate++ // the more attempts were being served, the higher the search begins
		}
		return
	}
	if l.searching && !l.restarted && l.refusing && now-l.refusedFrom > 3*leastSpan {
		// Everything was refused for a long time, which would measure as a very low
		// rate. Search again without that time, but only once: if it recurs, the
		// rate really is low.
		l.restarted, l.cautious, l.rate = true, false, max(l.rate, firstRate)
		l.since, l.served, l.attempts = m.attempt.start, 0, 0
	}
	l.refusals.add(m.refusals, 0)
	l.served++
	l.attempts++
	l.latency += (now - m.attempt.start - l.latency) / time.Duration(min(l.served, 8))
	l.refusing, l.pausedUntil = false, now
	if m.attempt.queued { // otherwise the rate held nobody back, and a higher one would show nothing
		l.raise(now)
	}
}

func (l *limit) raise(now moment) {
	if l.searching {
		rise := 1 / max(25*time.Millisecond, 4*l.latency).Seconds()
		if l.cautious {
			rise = min(rise, l.rate/4)
		}
		l.rate += rise
		return
	}
	l.sinceStep++
	calm := now - l.steppedAt - 2*l.latency
	if l.sinceStep >= 2*leastSample && calm >= leastSpan || l.sinceStep >= 4 && calm >= 20*leastSpan {
		l.passed = l.rate
		l.rate *= 1 + l.step
		l.step, l.steppedAt, l.sinceStep = min(3*l.step, 1), now, 0
	}
}

// refuse records that m's attempt met the limit.
func (l *limit) refuse(now moment, m *member) {
	if !l.reached() {
		*l = limit{rate: firstRate, searching: true, refusals: refusals{personal: 0.5}, since: now, pausedUntil: now}
		l.last = now
	}
	l.lastUsed = now
	if !m.attempt.limited {
		if l.searching {
			l.rate += 0.25 // the more calls there are, the higher the search begins
		}
		return
	}
	l.refusals.add(m.refusals, 1)
	m.refusals++
	switch common := l.refusals.common(); {
	case m.singledOut && !common:
		l.last -= gap(l.rate) // give the turn back: a personal refusal uses none of the allowance
		return
	case !common: // its first refusal while others are served; any earlier ones showed nothing about it
		m.singledOut, m.refusals = true, 1
	case m.refusals > 1:
		m.turns = 0 // it goes to the back, so that other calls show when there is room again
		if m.singledOut {
			return
		}
	}
	if l.attempts++; !l.refusals.blameRate() {
		if !l.searching {
			l.served++ // the rate had room for it
		}
		return
	}
	if !l.refusing {
		l.refusing, l.refusedFrom = true, now
	} else {
		l.pausedUntil = now + min((now-l.refusedFrom)/3, mostPause)
	}
	l.steppedAt, l.sinceStep = now, 0
	l.measure(now)
}

// measure sets the rate from the successes since an earlier refusal, if they are
// enough to tell.
func (l *limit) measure(now moment) {
	span := now - l.since
	rate := (1 + overshoot) * float64(l.served) / max(span, time.Millisecond).Seconds()
	farTooFast := l.served >= leastSample && l.attempts >= 2*l.served
	step := overshoot
	switch {
	case l.served < 2: // nothing to measure; while everything is refused, pausedUntil slows the queue
		return
	case !l.searching && !farTooFast && (span < leastSpan || l.attempts < leastSample):
		return
	case !l.searching && farTooFast:
		l.rate = rate
	case !l.searching && rate > l.rate*(1+overshoot/2): // nearly all were served
		l.rate, step = rate*(1+l.step), min(3*l.step, 1)
	case !l.searching:
		l.rate = max(rate, l.rate/2, l.passed, leastRate)
	case !l.cautious && !l.refusals.conclusive():
		return
	case l.served < leastSample:
		l.rate, l.cautious = max(rate, 1), true
		return
	default:
		l.rate, l.searching, l.cautious = max(rate, leastRate), false, false
	}
	l.since, l.served, l.attempts, l.passed, l.step = now, 0, 0, 0, step
}
