package retry

import (
	"context"
	"errors"
	"time"

	"github.com/retry/retry/internal/delay"
	"github.com/retry/retry/internal/inline"
)

// A verdict is a wait, or a reason to stop.
type verdict struct {
	wait time.Duration
	stop error
}

var (
	// errFinal is the reason to stop when a failure is permanent or rejected,
	// and so goes back to the caller as it is.
	errFinal = errors.New("final")
	// errSlow is what Hedge submits when no attempt has failed, but none has
	// succeeded in time either.
	errSlow = errors.New("slow")
)

// leastPostponement is the least that a spent budget adds to a wait in a
// resumed call.
const leastPostponement = time.Second

// decide says whether and when another attempt follows a failure. It is the
// only place where that is decided, and the order of its checks is part of the
// API.
func (c *call) decide(ctx context.Context, s *settings, opts []Option, err error) (v verdict) {
	slow := err == errSlow //nolint:errorlint // never wrapped
	if slow {
		err = ErrNotDone
	} else {
		c.last = err
	}
	m := marksOf(err)
	if m.permanent {
		return verdict{stop: errFinal}
	}
	if ctx.Err() != nil {
		return verdict{stop: ended(ctx)}
	}
	if s.named.has(keyIf) && !accepted(opts, err) {
		return verdict{stop: errFinal}
	}

	var now time.Duration
	if s.named.has(keyTimed|keyLogger) || c.durable || c.hedged {
		now = clock()
	}
	if s.forever && s.maxRetryAfter > 0 {
		m.hint = min(m.hint, s.maxRetryAfter)
	}
	if c.hedged { // one attempt's hint also binds what follows from the others
		c.hinted = max(c.hinted, delay.Add(now, m.hint))
		m.hint = c.hinted - now
	}
	if m.progress {
		c.kinds = inline.List[int]{}
		c.retries, c.since, c.wait = 0, now, 0
	}

	// Under Hedge, a failure can arrive while a retry is already granted. It can
	// delay or cancel that retry, but is not charged for a second one.
	if !c.granted && s.retries != noCount && c.retries >= s.retries {
		return verdict{stop: ErrMaxRetries}
	}
	if s.named.has(keyRetriesIf) && !slow && !c.countKinds(opts, err) {
		return verdict{stop: ErrMaxRetries}
	}

	if s.maxRetryAfter > 0 && m.hint > s.maxRetryAfter {
		return verdict{stop: ErrMaxRetryAfter}
	}

	left := delay.Longest
	if s.maxElapsed != 0 {
		if left = c.left(s, now); left <= 0 || m.hint > left {
			return verdict{stop: ErrMaxElapsed}
		}
	}

	n := plusOne(c.retries)
	var hold time.Duration
	if m.hint > 0 {
		hold = min(left, s.jitter.Hint(m.hint, s.random(-n)))
	}
	if !slow && !c.granted {
		v.wait = min(left, s.scheduled(n, c.wait))
	}
	if c.hedged { // the schedule does not put off a hedge; only a hint does
		v.wait = min(v.wait, c.hedgeIn)
	}
	if deadline, ok := ctx.Deadline(); ok {
		room := time.Until(deadline)
		if max(v.wait, m.hint) >= room {
			return verdict{stop: context.DeadlineExceeded}
		}
		if hold >= room { // the hint fits, so its spread must not cost the attempt
			hold = m.hint
		}
	}
	v.wait = max(v.wait, hold)
	if c.granted {
		return v
	}

	c.wait = v.wait
	if s.budget != nil && !s.budget().Retry(now) {
		if !c.durable {
			return verdict{stop: ErrBudget}
		}
		v.wait = min(left, delay.Add(v.wait, max(v.wait, leastPostponement)))
	}
	c.retries, c.granted = n, true

	if s.named.has(keyOnRetry | keyLogger) {
		c.announce(ctx, s, opts, err, v.wait, now)
		spent := clock() - now
		if spent >= left {
			return verdict{stop: ErrMaxElapsed}
		}
		v.wait = remaining(v.wait, spent)
	}
	return v
}

// accepted reports whether every If holds for err.
func accepted(opts []Option, err error) bool {
	if err == ErrNotDone { //nolint:errorlint // wrapped, it is an inner call's failure, which If does see
		return true
	}
	var at cursor
	for c := at.next(opts, keyIf); c != nil; c = at.next(opts, keyIf) {
		if !c.cond(err) {
			return false
		}
	}
	return true
}

// countKinds counts err under each MaxRetriesIf that it meets, and reports
// whether they all allow a retry.
func (c *call) countKinds(opts []Option, err error) bool {
	var at cursor
	for i := 0; ; i++ {
		kind := at.next(opts, keyRetriesIf)
		if kind == nil {
			return true
		}
		if i == c.kinds.Len() {
			c.kinds.Append(0)
		}
		if kind.cond(err) {
			retries := c.kinds.At(i)
			if *retries >= kind.limit {
				return false
			}
			*retries++
		}
	}
}

// left returns the time until MaxElapsed is reached, and zero from then on.
func (c *call) left(s *settings, now time.Duration) time.Duration {
	elapsed := max(0, now-c.since)
	return max(s.maxElapsed, elapsed) - elapsed
}

// announce tells the logger and the hooks of a retry.
func (c *call) announce(ctx context.Context, s *settings, opts []Option, err error, wait, now time.Duration) {
	e := c.event(err, wait, now)
	if s.log != nil {
		s.log(ctx, e)
	}
	runHooks(ctx, opts, keyOnRetry, e)
}
