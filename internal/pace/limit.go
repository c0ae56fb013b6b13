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

	// Of the latest attempts, a share under rare may be refused because of what
	// they ask for. A share over common means that they come too fast.
	rare   = 0.25
	common = 0.4
)

// A limit finds the rate that a shared limit allows, and lets attempts out at it.
//
// It first searches: each success raises the rate, until refusals are common.
// From then on it measures. The allowance is empty at every refusal, so the
// successes between two refusals give its rate, whatever its burst.
type limit struct {
	queue
	rate      float64 // attempts a second; zero until a limit is reached
	searching bool
	cautious  bool // the search has met the limit, but too early to measure it
	latency   time.Duration
	lastUsed  moment

	refused     float64 // the share of the latest attempts
	refusing    bool    // the latest was refused
	refusedFrom moment  // and all since then
	pausedUntil moment

	// Some calls are refused whatever the rate, for their key or their size.
	personal float64 // of the calls refused while others were served, the share refused again
	blame    float64 // the refusals that are put down to the rate, but not yet acted on

	// The measurement under way.
	since            moment
	served, attempts int

	// While nothing is refused, the rate rises by a step that triples.
	step        float64
	passed      float64 // the rate before the latest step
	steppedAt   moment
	sinceRaised int // successes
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

// succeeded records that an attempt which the limit let out was served.
func (l *limit) succeeded(now moment, m *member) {
	a := m.attempt
	if m.refusals == 1 {
		l.personal -= l.personal / 8
	}
	l.latency += (now - a.start - l.latency) / time.Duration(min(l.served+1, 8))
	l.served++
	l.attempts++
	l.refused -= l.refused / 16
	l.refusing, l.pausedUntil = false, now
	switch {
	case !a.queued: // the rate held nobody back, so this says nothing of a higher one
	case l.searching:
		rise := 1 / max(25*time.Millisecond, 4*l.latency).Seconds()
		if l.cautious {
			rise = min(rise, l.rate/4)
		}
		l.rate += rise
	default:
		if l.sinceRaised++; l.sinceRaised >= 2*leastSample && now-l.steppedAt >= leastSpan+2*l.latency {
			l.passed = l.rate
			l.rate *= 1 + l.step
			l.step, l.steppedAt, l.sinceRaised = min(3*l.step, 1), now, 0
		}
	}
}

// refuse records that m's attempt met the limit.
func (l *limit) refuse(now moment, m *member) {
	if !l.reached() {
		*l = limit{rate: firstRate, personal: 0.5, searching: true, since: now, pausedUntil: now}
		l.last = now
	}
	l.lastUsed = now
	if !m.attempt.limited { // it began before the limit was known
		if l.searching {
			l.rate += 0.25 // the more calls there are, the higher the search begins
		}
		return
	}
	if !l.tooFast(m) {
		return
	}
	if !l.refusing {
		l.refusing, l.refusedFrom = true, now
	} else {
		l.pausedUntil = now + min((now-l.refusedFrom)/3, mostPause)
	}
	l.step, l.steppedAt, l.sinceRaised = overshoot, now, 0
	l.measure(now)
}

// tooFast counts a refusal of m, and reports whether the rate is its cause.
func (l *limit) tooFast(m *member) bool {
	isRare := l.refused < rare
	if m.refusals++; m.refusals > 2 || m.refusals == 2 && isRare {
		if m.refusals == 2 {
			l.personal += (1 - l.personal) / 8
		}
		l.last -= gap(l.rate) // it used none of the allowance
		return false
	}
	l.attempts++
	l.refused += (1 - l.refused) / 16
	if !isRare {
		return true
	}
	if l.blame += 1 - l.personal; l.blame < 1 {
		if !l.searching {
			l.served++
		}
		return false
	}
	l.blame--
	return true
}

// measure sets the rate from the successes since an earlier refusal, if they are
// enough to tell.
func (l *limit) measure(now moment) {
	span := now - l.since
	rate := (1 + overshoot) * float64(l.served) / max(span, time.Millisecond).Seconds()
	switch {
	case l.searching && !l.cautious && l.refused < common, !l.searching && (span < leastSpan || l.attempts < leastSample):
		return
	case !l.searching:
		l.rate = max(rate, l.rate/2, l.passed, leastRate)
	case l.served < 2:
		l.refused = rare
		return
	case l.served < leastSample:
		l.rate, l.cautious = max(rate, 1), true
		return
	default:
		l.rate, l.searching, l.cautious = max(rate, leastRate), false, false
	}
	l.since, l.served, l.attempts, l.passed = now, 0, 0, 0
}
