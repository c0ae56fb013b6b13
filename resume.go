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
	state := State{Attempts: c.attempts, Last: c.last, Retries: c.retries, Wait: c.wait}
	for i := range c.kinds.Len() {
		state.Kinds = append(state.Kinds, *c.kinds.At(i))
	}
	if c.durable || l.plan().named.has(keyTimed) {
		now := time.Now()
		reading := now.Sub(epoch)
		state.Start, state.Since = now.Add(c.start-reading), now.Add(c.since-reading)
	}
	return state
}

// Resume goes on with a call from a stored state, perhaps in another process.
// The state must be from before the first attempt, or from after a [Loop.Decide]
// that granted a retry, whose wait is taken as served. Since the work is stored
// and no caller is held up, two rules differ from [NewLoop]:
//
//   - If [MaxElapsed] has passed, [Loop.Next] and [Loop.Attempts] end the call
//     with [ErrMaxElapsed] before any attempt. That includes the attempt after a
//     wait that was shortened to the limit: to make it, move Since forward by the
//     lateness that you allow.
//   - A spent [Budget] does not end the call. It doubles the wait, adding at
//     least a second.
func Resume(ctx context.Context, state State, opts ...Option) *Loop {
	l := &Loop{call: call{durable: true, attempts: state.Attempts, last: state.Last, retries: cmp.Or(state.Retries, state.Attempts), wait: state.Wait}}
	if state.Attempts < 0 || state.Retries < 0 || state.Wait < 0 || slices.ContainsFunc(state.Kinds, func(n int) bool { return n < 0 }) {
		l.phase, l.err = over, invalidf("State: no count or wait may be negative")
		return l
	}
	l.begin(ctx, opts)

	c := &l.call
	for _, n := range state.Kinds {
		c.kinds.Append(n)
	}
	now := time.Now()
	c.start = readingAt(state.Start, now, now.Sub(epoch))
	c.since = readingAt(state.Since, now, c.start)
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

// expired reports whether a resumed call is past MaxElapsed. A negative limit
// leaves one attempt, here as everywhere.
func (l *Loop) expired() bool {
	limit := l.plan().maxElapsed
	if limit < 0 {
		return l.call.attempts > 0
	}
	return limit > 0 && clock()-l.call.since > limit
}
