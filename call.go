package retry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/retry/retry/internal/inline"
)

// A call is the state of one call, which every driver keeps in the same way.
//
// Its methods take the context, settings and options as arguments. As fields
// they would all escape to the heap along with the error.
type call struct {
	attempts int           // started so far
	last     error         // the latest failure
	name     string        // set only if a hook or logger will see it
	start    time.Duration // the clock when the call began, if an option needs it
	timer    *time.Timer   // made by the first wait
	granted  bool          // a retry was decided on, and has yet to start
	durable  bool          // the call came from Resume
	hedged   bool          // attempts overlap
	hinted   time.Duration // if hedged: the clock until which a hint holds
	hedgeIn  time.Duration // if hedged: the time until the next hedge is due

	// What Progress restarts.
	retries int              // granted so far
	kinds   inline.List[int] // granted under each MaxRetriesIf
	since   time.Duration    // the clock from which MaxElapsed runs
	wait    time.Duration    // the latest wait
}

// begin does what the options need done before the first attempt.
func (c *call) begin(s *settings, opts []Option) {
	if s.named.has(keyTimed | keyLogger) {
		c.prepare(s, opts)
	}
}

func (c *call) prepare(s *settings, opts []Option) {
	if s.named.has(keyHooks | keyLogger) {
		c.name, _ = nameOf(opts)
	}
	if s.named.has(keyTimed) {
		c.start = clock()
		c.since = c.start
	}
	if s.budget != nil && c.attempts == 0 {
		s.budget().Call(c.start)
	}
}

// next waits, and counts the attempt that follows. If the context has ended, it
// returns that as the reason to stop instead.
func (c *call) next(ctx context.Context, wait time.Duration) (stop error) {
	if wait > 0 {
		alarm := c.alarm(wait)
		if done := ctx.Done(); done == nil {
			<-alarm // unlike time.Sleep, this does not park for a wait that is already over
		} else {
			select {
			case <-alarm:
			case <-done:
				c.stopAlarm()
			}
		}
	}
	if ctx.Err() != nil {
		return ended(ctx)
	}
	c.count()
	return nil
}

// count notes that an attempt has started.
func (c *call) count() {
	c.attempts = plusOne(c.attempts)
	c.granted = false
}

// plusOne saturates, for a call that runs forever where an int has 32 bits.
func plusOne(n int) int { return min(n, math.MaxInt-1) + 1 }

// alarm sets the call's one timer.
func (c *call) alarm(wait time.Duration) <-chan time.Time {
	if c.timer == nil {
		c.timer = time.NewTimer(wait)
	} else {
		c.timer.Reset(wait)
	}
	return c.timer.C
}

func (c *call) stopAlarm() {
	if c.timer != nil {
		c.timer.Stop()
	}
}

// ended returns an error that matches both the error and the cause of a context
// that has ended.
func ended(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	switch {
	case cause == nil: // a context of the caller's own making
		return err
	case errors.Is(cause, err):
		return cause
	default:
		return fmt.Errorf("%w (%w)", err, cause)
	}
}

// result turns a reason to stop into the call's error. No reason is success.
func (c *call) result(stop error) error {
	if stop == nil {
		return nil
	}
	if stop == errFinal { //nolint:errorlint // never wrapped
		return c.last
	}
	return &Error{Attempts: c.attempts, Reason: stop, Last: c.last}
}

// end runs the OnDone hooks.
func (c *call) end(ctx context.Context, s *settings, opts []Option, err error) {
	if s.named.has(keyOnDone) {
		runHooks(ctx, opts, keyOnDone, c.event(err, 0, clock()))
	}
}

func (c *call) event(err error, wait, now time.Duration) Event {
	return Event{Name: c.name, Attempt: c.attempts, Err: err, Delay: wait, Elapsed: now - c.start}
}
