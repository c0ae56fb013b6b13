package retryhttp

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/retry/retry"
)

// judgeResponse returns the outcome of attempt n, which got resp.
func (c *call) judgeResponse(resp *http.Response, n int, timeout time.Duration) outcome {
	code := resp.StatusCode
	if c.rest != nil && code/100 == 2 {
		// Not for Check, which expects a 200 and the start of a body.
		return outcome{resp: resp, err: c.rest.accept(resp), health: retry.Healthy, last: true}
	}
	keyed := c.hasKey || c.key != ""
	reachedBefore := c.reached || keyed && c.watch.replayed() || (keyed || c.conditional) && c.race.hasOverlapped()
	c.resent, c.passOn = keyed && (n > 1 || reachedBefore), reachedBefore && keepsMethod(resp)
	if c.conditional && reachedBefore && (code == http.StatusPreconditionFailed || code == http.StatusConflict && !keyed) {
		discard(c.req.Context(), resp)
		c.reached = true
		err := fmt.Errorf("%w: the retry of a conditional write got %w", ErrOutcomeUnknown, &StatusError{Code: code})
		return outcome{err: err, health: retry.Healthy, last: true}
	}

	o := outcome{resp: resp, err: c.t.check(resp, timeout, c.resent)}
	refused := refusal(resp) || o.err != nil && markedRefused(o.err)
	c.reached = reachedBefore || !refused || keyed && code == http.StatusConflict
	switch {
	case o.err != nil:
		o.last = !c.repeatable && !refused || retryIsNoUse(o.err)
	case c.rest != nil:
		o.err, o.last = notPartial(resp), true
	default:
		return o
	}
	_, hasWait := hintOf(resp.Header)
	o.health = healthOf(code, hasWait)
	return o
}

// judgeError returns the outcome of an attempt for which Base returned err.
func (c *call) judgeError(err error) outcome {
	harmless, err := c.watch.explain(err)
	c.reached = c.reached || !harmless
	permanent := !c.repeatable && !harmless
	o := outcome{err: err}
	switch {
	case notTLS(err), errors.Is(err, errReplay), c.req.Context().Err() == nil && canceled(c.req):
		o.last = true
	case cannotHeal(err):
		permanent = true
	default:
		o.health = retry.Failing
	}
	if permanent {
		o.err = retry.Permanent(err)
	}
	return o
}

// failure returns the error of a failed attempt for the policy to judge. earlier
// is the failure before it, or nil.
func (c *call) failure(o outcome, earlier error) error {
	err := o.err
	if !o.last && !retry.IsPermanent(err) && c.body.rewind(o.resp != nil) {
		return retry.WithHealth(err, o.health)
	}
	// The core returns this error as it is, and these say nothing of what went wrong first.
	if earlier != nil && (canceled(c.req) || errors.Is(err, errReplay) || errors.Is(err, ErrOutcomeUnknown)) {
		err = fmt.Errorf("%w, after: %w", err, earlier)
	}
	return retry.WithHealth(retry.Stop(err), o.health)
}
