package retry

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// A State is what a call has used up. A scheduler stores it between attempts,
// and gives it to [Resume]. The zero State is a call that begins now.
type State struct {
	Attempts int       // the attempts made
	Last     error     `json:"-"` // the latest failure; to keep it, store its message yourself
	Start    time.Time // when the call began; zero is now
	Due      time.Time `json:",omitzero"` // when the wait before the next attempt ends; zero if none is granted

	// Progress restarts the rest.
	Retries int           // the retries counted against MaxRetries; zero is Attempts
	Kinds   []int         // those counted against each MaxRetriesIf, in the options' order
	Since   time.Time     // when MaxElapsed began to run; zero is Start
	Wait    time.Duration // the latest wait; after ErrBudget, the one that was refused
}

// State returns what the call has used up so far. In a loop from [NewLoop], the
// times are zero unless an option made it read the clock.
func (l *Loop) State() State {
	c := &l.call
	state := State{Attempts: c.attempts, Last: c.last, Retries: c.retries, Kinds: slices.Clone(c.kinds), Wait: c.wait}
	if c.timed {
		now := time.Now()
		reading := now.Sub(epoch)
		state.Start, state.Since = now.Add(c.start-reading), now.Add(c.since-reading)
		if l.phase == waiting || l.phase == fresh && l.hasDue {
			state.Due = state.Since.Add(c.due - c.since)
		}
	}
	return state
}

// Resume goes on with a call from a stored state, perhaps in another process.
// The state must be from before the first attempt, or from after a [Loop.Decide]
// that granted a retry, whose wait is taken as served. Since the work is stored
// and no caller is held up, two rules differ from [NewLoop]:
//
//   - If [MaxElapsed] has passed, [Loop.Next] and [Loop.Attempts] end the call
//     with [ErrMaxElapsed] before any attempt. A retry whose Due is inside
//     MaxElapsed is still made if it is picked up within 5 seconds of that.
//   - A spent [Budget] does not end the call. It doubles the wait, adding at
//     least a second.
func Resume(ctx context.Context, state State, opts ...Option) *Loop {
	l := &Loop{call: call{
		resumed: true, attempts: state.Attempts, last: state.Last,
		retries: cmp.Or(state.Retries, state.Attempts), kinds: slices.Clone(state.Kinds), wait: state.Wait,
	}}
	if state.Attempts < 0 || state.Retries < 0 || state.Wait < 0 || slices.ContainsFunc(state.Kinds, func(n int) bool { return n < 0 }) {
		l.phase, l.err = over, invalidf("State: no count or wait may be negative")
		return l
	}
	l.begin(ctx, opts)

	c, now := &l.call, time.Now()
	c.timed, l.hasDue = true, !state.Due.IsZero()
	c.start = readingAt(state.Start, now, now.Sub(epoch))
	c.since = readingAt(state.Since, now, c.start)
	c.due = readingAt(state.Due, now, now.Sub(epoch))
	return l
}

// readingAt returns what clock read at t, or fallback if t is zero. It goes by
// way of now, because the wall clock may have been set since epoch.
func readingAt(t, now time.Time, fallback time.Duration) time.Duration {
	if t.IsZero() {
		return fallback
	}
	const century = 100 * 365 * 24 * time.Hour // keeps differences of readings in range
	return now.Sub(epoch) - max(-century, min(now.Sub(t), century))
}

// pickUpGrace is how late a scheduler may be for a retry that fell due in time.
// Without it, the last attempt, which is due just at MaxElapsed, would never run.
const pickUpGrace = 5 * time.Second

// pickUp ends a resumed call that is past MaxElapsed. A negative limit leaves one
// attempt, here as everywhere.
func (l *Loop) pickUp() {
	c, limit, now := &l.call, l.settings().maxElapsed, clock()
	onTime := l.hasDue && c.due-c.since <= limit && now-c.due <= pickUpGrace
	if limit < 0 && c.attempts > 0 || limit > 0 && now-c.since > limit && !onTime {
		l.end(ErrMaxElapsed)
	}
	c.due = now
}
