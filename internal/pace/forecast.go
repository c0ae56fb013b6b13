package pace

import (
	"time"

	"github.com/retry/retry/internal/delay"
)

// Limits are what a call has left when one of its retries is due.
type Limits struct {
	Age     time.Duration // since its first failure
	Attempt time.Duration // what a failure takes

	Retries           int           // after this one; negative for no count
	Elapsed, Deadline time.Duration // the time until each, or delay.Longest
}

// A Limit is what ends a call.
type Limit uint8

// The kinds of limit.
const (
	Count Limit = iota
	Elapsed
	Deadline
)

// A Forecast is how a call would go on with no pacer, if every attempt failed.
type Forecast struct {
	Limit Limit

	left   time.Duration // until Limit ends the call
	slack  time.Duration // from then until MaxElapsed or the deadline
	short  bool          // the call has too little time to be held
	urgent bool          // the deadline is so near that even a short hold may leave no time for a slow success
	tight  bool          // the deadline comes soon after the end, so a slow success must start early
}

// A Forecaster is given the call's age and the time that a failure takes.
type Forecaster func(age, attempt time.Duration) Forecast

// Forecast returns the call's forecast. wait gives the ith wait from now, from 1.
func (l Limits) Forecast(wait func(i int) (jittered, unjittered time.Duration)) Forecast {
	f := Forecast{Limit: Elapsed, left: l.Elapsed}
	whole := min(l.Elapsed, l.Deadline)
	// A call with no count makes its last attempt this long before its deadline. One
	// with a count plans no such attempt, and leaves half as much, to return in.
	room := max(l.Age/20+l.Deadline/20, 2*l.Attempt)
	if l.Retries >= 0 {
		jittered, unjittered := l.schedule(wait)
		if whole, room = min(whole, unjittered), room/2; jittered < f.left {
			f.Limit, f.left = Count, jittered
		}
	}
	if l.Deadline != delay.Longest {
		if left := max(0, l.Deadline-max(room, l.Attempt)); left < f.left {
			f.Limit, f.left = Deadline, left
		}
		f.tight = l.Deadline-f.left < little || f.Limit == Deadline
	}
	f.urgent = l.Deadline < blip+little
	f.slack = min(l.Elapsed, l.Deadline) - f.left
	// It can take three times as long as a failure to see that the dependency is back
	// (see expire), and the deadline must leave room for an attempt after that.
	f.short = delay.Add(l.Age, whole) < time.Second || l.Deadline/4 < l.Attempt
	return f
}

// schedule returns the time that the count's attempts and waits would take.
func (l Limits) schedule(wait func(i int) (jittered, unjittered time.Duration)) (jittered, unjittered time.Duration) {
	// A long count is not walked to its end: the rest are taken to be like the last.
	const walked, last = 128, 32
	var tail time.Duration
	jittered, unjittered = l.Attempt, l.Attempt
	for i := 1; i <= min(l.Retries, walked); i++ {
		j, u := wait(i)
		j, u = delay.Add(j, l.Attempt), delay.Add(max(j, u), l.Attempt)
		jittered, unjittered = delay.Add(jittered, j), delay.Add(unjittered, u)
		if i > walked-last {
			tail += j / last
		}
	}
	if l.Retries > walked {
		rest := delay.Times(tail, l.Retries-walked)
		return delay.Add(jittered, rest), delay.Add(unjittered, rest)
	}
	return jittered, unjittered
}

// A life is the time for which a call may be held.
type life struct {
	Forecast
	known   bool
	end     moment
	span    time.Duration // from the call's first failure to end
	attempt time.Duration // what a failure takes
	grace   time.Duration // how long past end it may stay in a backlog that is leaving
	late    time.Duration // a failure this near to end is evidence for dropping the call
	blind   bool          // no failure is evidence, so the call makes its last attempt at end
}

// little is the time left under which a retry does not queue behind a backlog.
const little = 5 * time.Second

func newLife(f Forecast, now moment, age, attempt time.Duration) life {
	left := min(f.left, century)
	l := life{Forecast: f, known: true, end: now + left, span: age + left, attempt: attempt}
	// A call may be dropped in error if the dependency returns within late of its
	// end, so late is a small part of its life.
	if l.late = l.span / 32; f.Limit != Count {
		l.late /= 2 // a batch of such calls ends together, so an error would cost them all
	}
	l.late = min(max(l.late, 15*time.Millisecond), 100*time.Millisecond) + attempt/16
	// With no pacer, a call that is limited by time starts its last attempt at end.
	// Slow failures that arrive by then began too early to show how that would go.
	l.blind = f.Limit != Count && attempt > l.late
	// A server that failed slowly was overloaded, and would be again if every call
	// left the backlog at its end. A call that only a count limits can stay longer, and
	// still make all its attempts.
	if f.Limit == Count && !f.tight && f.slack > l.span {
		l.grace = min(24*min(max(0, attempt-slowFailure), time.Minute), time.Minute, f.slack/2)
	}
	return l
}

// lastAttempt returns when a call that is still held starts its last attempt, if
// it makes one. That is early enough for the calls that end with it to see it fail.
func (l *life) lastAttempt() moment {
	if l.blind {
		return l.end
	}
	return l.end - l.attempt - l.late/4
}

// hurry returns when m leaves a backlog whatever its place, so that it still has
// time to succeed.
func (m *member) hurry(now moment) moment {
	l := &m.life
	left := l.end - now
	if l.tight {
		return max(l.end-max(l.span/4, little+time.Second), now+min(left/10, m.wait))
	}
	if l.Limit == Count && l.slack > l.span {
		return max(l.end+l.grace-l.attempt, now)
	}
	return max(l.end-l.span/4, now+left/2)
}
