package retry

import (
	"cmp"
	"context"
	"time"

	"github.com/retry/retry/internal/delay"
)

// decide says whether and when another attempt follows a failure: it returns the
// wait, or the reason to stop. Its four steps are the only place where that is
// decided, and the order of their checks is part of the API.
func (c *call) decide(ctx context.Context, s *settings, opts []Option, err error) (wait time.Duration, stop error) {
	hint, stop := c.screen(ctx, s, opts, err)
	if stop != nil {
		return 0, stop
	}
	if !c.hasRetryLeft(s) || s.named.has(keyRetriesIf) && !c.countKinds(opts, c.last) {
		return 0, ErrMaxRetries
	}
	if wait, stop = c.fit(ctx, s, c.scheduled(s), hint); stop != nil {
		return 0, stop
	}
	return c.grant(ctx, s, opts, c.last, wait)
}

// screen records a failure, and stops the call if no retry may follow such an
// error. Otherwise it acts on Progress, and returns the error's hint.
func (c *call) screen(ctx context.Context, s *settings, opts []Option, err error) (hint time.Duration, stop error) {
	m := inspect(err)
	if stop = c.refuse(ctx, s, opts, withoutHealth(err), m); c.pace.Group != nil {
		c.observe(ctx, s, m, stop != nil)
	}
	if stop != nil {
		return 0, stop
	}

	if c.timed || s.named.has(keyLogger) {
		c.now = clock()
		c.longest = max(c.longest, c.now-c.due)
	}
	if m.has(markProgress) || c.progressed {
		c.retries, c.kinds, c.since, c.wait, c.longest = 0, nil, c.now, 0, 0
		c.progressed = false
		c.pace.Restart()
	}
	if s.forever && s.maxRetryAfter > 0 {
		return min(m.hint, s.maxRetryAfter), nil
	}
	return m.hint, nil
}

// refuse records a failure, and returns the reason why no retry may follow it, if any.
func (c *call) refuse(ctx context.Context, s *settings, opts []Option, err error, m marks) (stop error) {
	previous := c.last
	if c.last = err; m.has(markPermanent | markStop | markEndless) {
		return errFinal
	}
	if ctx.Err() != nil || pastDeadline(ctx) {
		if !c.cutShort {
			c.earlier, c.cutShort = previous, true
		}
		if ctx.Err() != nil {
			return contextReason(ctx)
		}
	}
	if s.named.has(keyIf) && !accepted(opts, err) || m.has(markExhausted) && c.leavesExhausted(s) {
		return errFinal
	}
	return nil
}

// pastDeadline can be true just before ctx ends. A socket that has the same
// deadline may time out first.
func pastDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}

// accepted reports whether every If holds for err.
func accepted(opts []Option, err error) bool {
	if err == ErrNotDone { //nolint:errorlint // wrapped, it is an inner call's failure, which If does see
		return true
	}
	for _, o := range opts {
		if cond := settingsOf(o).cond; cond != nil && !cond(err) {
			return false
		}
	}
	return true
}

// leavesExhausted reports whether the call returns an error that an inner call
// has retried in full. One that names a limit, a schedule or a timeout retries it.
func (c *call) leavesExhausted(s *settings) bool {
	return !c.retryExhausted && !s.namesLimit() && !s.named.has(keyRetriesIf|keySchedule|keyFactor) && s.attemptTimeout == 0
}

// hasRetryLeft reports whether the call's count allows another retry.
func (c *call) hasRetryLeft(s *settings) bool { return s.retries == noCount || c.retries < s.retries }

// retriesLeft returns how many retries the counts allow after the one that is
// granted, if the failure stays the same, or noCount.
func (c *call) retriesLeft(s *settings) int {
	switch {
	case s.retries == noCount:
		return c.kindsLeft - 1
	case c.kindsLeft == 0:
		return s.retries - c.retries
	}
	return min(s.retries-c.retries, c.kindsLeft-1)
}

// countKinds counts err under each MaxRetriesIf that it meets, and reports
// whether they all allow a retry.
func (c *call) countKinds(opts []Option, err error) bool {
	i := 0
	c.kindsLeft = 0
	for _, o := range opts {
		for kind := settingsOf(o).kinds; kind != nil; kind = kind.next {
			if i == len(c.kinds) {
				c.kinds = append(c.kinds, 0)
			}
			if kind.cond(err) {
				left := kind.retries - c.kinds[i]
				if left <= 0 {
					return false
				}
				c.kindsLeft = min(left, cmp.Or(c.kindsLeft, left))
				c.kinds[i]++
			}
			i++
		}
	}
	return true
}

// scheduled returns the schedule's wait before the next retry.
func (c *call) scheduled(s *settings) time.Duration { return s.scheduled(plusOne(c.retries), c.wait) }

// fit returns the wait that follows from a scheduled one and a hint, within
// MaxRetryAfter, MaxElapsed and the deadline.
func (c *call) fit(ctx context.Context, s *settings, wait, hint time.Duration) (_ time.Duration, stop error) {
	if s.maxRetryAfter > 0 && hint > s.maxRetryAfter {
		return 0, ErrMaxRetryAfter
	}
	left := c.timeLeft(s)
	if left == 0 || hint > left {
		return 0, ErrMaxElapsed
	}
	wait = min(wait, left)
	jitteredHint := hint
	if hint > 0 {
		jitteredHint = min(left, s.jitter.Hint(hint, s.random(-plusOne(c.retries))))
	}
	if deadline, ok := ctx.Deadline(); ok {
		room := time.Until(deadline)
		if s.retries == noCount && c.timed {
			wait = c.leaveRoomForLastAttempt(wait, room)
		}
		if max(wait, hint) >= room {
			return 0, context.DeadlineExceeded
		}
		if jitteredHint >= room { // Drop the jitter if it would pass the deadline.
			jitteredHint = hint
		}
	}
	return max(wait, jitteredHint), nil
}

// timeLeft returns the time until MaxElapsed is reached, and zero from then on.
func (c *call) timeLeft(s *settings) time.Duration {
	if s.maxElapsed == 0 {
		return delay.Longest
	}
	elapsed := max(0, c.now-c.since)
	return max(s.maxElapsed, elapsed) - elapsed
}

// leaveRoomForLastAttempt shortens a wait so that an attempt fits before the
// deadline, which is room away. It leaves twice the longest attempt, or 5% of the
// call's time if that is more. That attempt starts with no more than this reserve
// left, so no later wait is shortened.
func (c *call) leaveRoomForLastAttempt(wait, room time.Duration) time.Duration {
	reserve := max(delay.Add(c.longest, c.longest), (c.now-c.start)/20+room/20)
	if reserve < room-time.Microsecond { // the margin is for rounding in the reserve
		return min(wait, room-reserve)
	}
	return wait
}

// grant charges a retry to the budget and the count, and tells the hooks. It
// returns what they leave of the wait.
func (c *call) grant(ctx context.Context, s *settings, opts []Option, err error, wait time.Duration) (_ time.Duration, stop error) {
	c.wait = wait
	if s.budget != nil {
		if holding, _ := c.pace.Holding(); holding && c.mayHold && !c.unpaced {
			c.owesBudget = true
		} else if wait, stop = c.charge(ctx, s, wait); stop != nil {
			return 0, stop
		}
	}
	c.retries, c.due = plusOne(c.retries), delay.Add(c.now, wait)

	if s.named.has(keyOnRetry | keyLogger) {
		c.announceRetry(ctx, s, opts, err, wait)
		spent := clock() - c.now
		if spent >= c.timeLeft(s) {
			return 0, ErrMaxElapsed
		}
		wait = remaining(wait, spent)
	}
	return wait, nil
}
