package retry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/retry/retry/internal/pace"
)

// A call is the state of one call, which every driver keeps in the same way.
//
// Its methods take the context, settings and options as arguments. As fields
// they would all escape to the heap along with the error.
type call struct {
	attempts     int         // started so far
	last         error       // the latest failure
	earlier      error       // if cutShort, the last failure from before the context ended
	timer        *time.Timer // made by the first wait
	retryingDone func()      // from the OnFirstRetry hooks

	pace       pace.Call // its Group is nil if the call has no pacer
	dropReason error     // why the call stops if the pacer drops its retry

	// Readings of clock, where timed is true.
	start time.Duration // when the call began
	now   time.Duration // when the current decision began
	due   time.Duration // when the latest attempt was to start

	// What Progress restarts.
	retries   int           // granted so far
	kindsLeft int           // the fewest retries that a MaxRetriesIf had left for the latest failure, or 0
	kinds     []int         // granted under each MaxRetriesIf
	since     time.Duration // the clock from which MaxElapsed runs
	wait      time.Duration // the latest wait
	longest   time.Duration // the longest attempt

	timed          bool // the call reads the clock
	resumed        bool // it came from Resume
	retryExhausted bool // it retries an error on which an inner call has given up
	retrying       bool // hooks have been told of a retry
	progressed     bool // the attempt under way has done useful work
	cutShort       bool // a failure came after the context had ended

	unpaced          bool // the next attempt does not wait for the pacer
	mayHold, mayDrop bool // what the pacer may do to the next retry
	dropped          bool // it has ended the call
	owesBudget       bool // the next retry is charged when it goes out
}

// begin does what the options need done before the first attempt.
func (c *call) begin(s *settings) {
	if s.named.has(keyTimed | keyPacer | keyAdapter) {
		c.prepare(s)
	}
}

// prepare is apart so that begin can be inlined.
func (c *call) prepare(s *settings) {
	if s.named.has(keyTimed) {
		c.startClock(s)
	}
	if s.pacer != nil && s.pace != paceNone {
		c.pace.Group, c.pace.Key = s.pacer()
	}
}

// lacksPacer reports whether the call has PaceAll and no pacer to apply it with.
func (c *call) lacksPacer(s *settings) bool { return s.pace == paceAll && c.pace.Group == nil }

func (c *call) startClock(s *settings) {
	now := clock()
	c.timed, c.start, c.since, c.due = true, now, now, now
	if s.budget != nil && c.attempts == 0 {
		s.budget().Call(now)
	}
}

// next waits, and counts the attempt that follows. If the context has ended or the
// pacer drops the retry, it returns the reason to stop instead.
func (c *call) next(ctx context.Context, s *settings, wait time.Duration) (stop error) {
	if c.pace.Group != nil && !c.unpaced && (c.attempts > 0 || s.pace == paceAll) {
		stop = c.awaitTurn(ctx, s, wait)
	} else if wait > 0 {
		c.sleep(ctx, wait)
	}
	if c.owesBudget && stop == nil && ctx.Err() == nil {
		c.now, c.owesBudget = clock(), false
		if wait, stop = c.charge(ctx, s, 0); wait > 0 {
			c.sleep(ctx, wait)
		}
	}
	if stop != nil {
		return stop
	}
	if ctx.Err() != nil {
		return contextReason(ctx)
	}
	c.countAttempt()
	return nil
}

func (c *call) countAttempt() { c.attempts = plusOne(c.attempts) }

// noteProgress makes the next failure count as if it were marked Progress.
func (c *call) noteProgress() {
	if !c.progressed {
		c.progressed = true
		c.noteHealthy()
	}
}

// noteHealthy says that the attempt under way has reached a working dependency.
// The failure before it no longer explains how the call ends.
func (c *call) noteHealthy() {
	c.last = nil
	if c.pace.Succeed(); c.retrying {
		c.stopRetrying()
	}
}

// plusOne saturates, for a call that runs forever where an int has 32 bits.
func plusOne(n int) int { return min(n, math.MaxInt-1) + 1 }

// sleep returns after d, or when the context ends.
func (c *call) sleep(ctx context.Context, d time.Duration) {
	fired, done := c.setTimer(d), ctx.Done()
	if done == nil {
		<-fired // unlike time.Sleep, this does not park for a wait that is already over
		return
	}
	select {
	case <-fired:
	case <-done:
		c.timer.Stop()
	}
}

// setTimer sets the call's one timer.
func (c *call) setTimer(d time.Duration) <-chan time.Time {
	if c.timer == nil {
		c.timer = time.NewTimer(d)
	} else {
		c.timer.Reset(d)
	}
	return c.timer.C
}

// contextReason returns an error that matches both the error and the cause of a
// context that has ended.
func contextReason(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	switch {
	case cause == nil: // a context of the caller's own making
		return err
	case Is(err)(cause):
		return cause
	default:
		return fmt.Errorf("%w (%w)", err, cause)
	}
}

// errFinal is the reason to stop when the last failure goes back to the caller
// as it is, not inside an *Error.
var errFinal = errors.New("final")

// finish ends the call for a reason to stop, or with success for nil. It returns
// the call's error.
func (c *call) finish(ctx context.Context, s *settings, opts []Option, stop error) error {
	if stop != nil {
		c.pace.End()
	} else if c.pace.Succeed(); !c.retrying && !s.named.has(keyOnDone) {
		return nil
	}
	return c.report(ctx, s, opts, stop)
}

// report makes the call's error, and tells the hooks that the call ends.
//
//nolint:errorlint // a context's cause may wrap any of these reasons
func (c *call) report(ctx context.Context, s *settings, opts []Option, stop error) (err error) {
	gaveUp := stop != nil && stop != errFinal
	if gaveUp {
		ownLimit := stop == ErrMaxRetries || stop == ErrMaxElapsed || stop == ErrMaxRetryAfter || stop == ErrBudget
		err = &Error{Attempts: c.attempts, Reason: stop, Last: c.last, earlier: c.earlier,
			held: c.pace.Held(), exhausted: ownLimit && (c.attempts > 1 || c.dropped)}
	} else if stop != nil {
		err = spendMarks(c.last)
	}
	if s.named.has(keyOnRetry | keyOnDone | keyLogger) {
		c.announceEnd(ctx, s, opts, err, gaveUp)
	}
	return err
}

// epoch is the origin of clock's readings.
var epoch = time.Now()

// clock reads the monotonic clock, at half the cost of time.Now. Only the
// difference of two readings means anything: inside a synctest bubble they are
// negative.
func clock() time.Duration { return time.Since(epoch) }

// remaining returns what is left of a wait that began spent ago. It ignores
// parts of a millisecond, so that a quick hook leaves the wait as announced.
func remaining(wait, spent time.Duration) time.Duration {
	return max(0, wait-spent.Truncate(time.Millisecond))
}
