package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/retry/retry"
)

// A call is the attempts of one request.
type call struct {
	t     *Transport
	req   *http.Request // never changed
	scope *scope
	body  upload
	rest  *download // the download that this call resumes, if any
	watch *watch    // the latest attempt's, if it needs one

	repeatable bool
	keyed      bool   // it has an idempotency key
	key        string // the key, if we made it
	reached    bool   // some attempt may have taken effect
}

// An outcome is what an attempt came to. A response that Check refused has both
// resp and err.
type outcome struct {
	resp *http.Response
	err  error
	last bool // this call cannot go on, though an outer one might start afresh
}

var errNoResponse = errors.New("retryhttp: Base returned neither a response nor an error")

// options lists the call's policies in room. A lone policy is the core's
// fastest case.
func (c *call) options(room *[2]retry.Option) []retry.Option {
	room[0] = c.t.Policy
	if c.scope.policy == nil {
		return room[:1]
	}
	room[1] = c.scope.policy
	return room[:]
}

// run makes attempts until one succeeds, which it leaves to the caller to tell
// loop, or until the call stops. Then it returns the last attempt's response,
// if there is one, beside the error.
func (c *call) run(loop *retry.Loop) (*http.Response, error) {
	for {
		n, ok := loop.Next()
		if !ok {
			return nil, loop.Err()
		}
		var o outcome
		if c.rest != nil {
			o = c.rest.attempt(c, n, loop.AttemptTimeout())
		} else {
			o = c.attempt(n, loop.AttemptTimeout())
		}
		if o.err == nil {
			return o.resp, nil
		}
		if errors.Is(o.err, errReplay) && n > 1 {
			o.err = fmt.Errorf("%w, after: %w", o.err, loop.State().Last)
		}
		if o.last || !c.body.rewind(o.resp != nil) {
			_, _ = loop.Decide(retry.Permanent(o.err))
			return o.resp, o.err
		}
		if _, stop := loop.Decide(o.err); stop != nil {
			return o.resp, stop
		}
		if o.resp != nil {
			discard(c.req.Context(), o.resp)
		}
	}
}

// attempt makes attempt n, and judges what may follow it.
func (c *call) attempt(n int, timeout time.Duration) outcome {
	ctx := c.req.Context()
	var limit *headerLimit
	if timeout > 0 {
		ctx, limit = limitHeaders(ctx, timeout)
		defer limit.abandon()
	}

	req, err := c.request(ctx, n, limit != nil)
	if err != nil {
		return outcome{err: limit.lift(nil, err), last: errors.Is(err, errReplay)}
	}
	if !c.repeatable || c.keyed || c.key != "" {
		req, c.watch = watched(req, n > 1 || c.reached)
	}

	resp, err := c.t.base().RoundTrip(req) //nolint:bodyclose // it is the outcome's
	switch {
	case err != nil:
		resp = nil
	case resp == nil:
		err = retry.Permanent(errNoResponse)
	case resp.Body == nil: // as test doubles leave it
		resp.Body = http.NoBody
	}
	if err = limit.lift(resp, err); err != nil {
		return c.judgeError(err, c.watch.nothingSent())
	}

	c.t.limitStalls(resp)
	keyUsed := c.key != "" && (c.reached || c.watch.replayed())
	// Check sees what was sent. The caller, and the next hop of a redirect, see
	// the caller's request.
	resp.Request = req
	o := c.judgeResponse(resp, timeout)
	resp.Request = c.req
	if keyUsed && keepsMethod(resp) {
		c.passKeyOn(resp)
	}
	return o
}

// request returns the request of attempt n, which is the caller's own where
// nothing differs. ownCtx says that ctx is not the caller's.
func (c *call) request(ctx context.Context, n int, ownCtx bool) (*http.Request, error) {
	body, fresh, err := c.body.open()
	if err != nil {
		return nil, err
	}
	prepare := c.t.Prepare != nil && atOrigin(c.req)
	req := c.req
	switch {
	case prepare:
		if c.scope != noScope {
			// Idempotent does not speak for a token request that Prepare makes.
			ctx = noScope.attach(ctx)
		}
		req = req.Clone(ctx)
		req.Trailer = c.req.Trailer // the caller fills it in while the body is read
	case c.key != "":
		req = req.WithContext(ctx)
		req.Header = req.Header.Clone()
	case fresh || ownCtx:
		req = req.WithContext(ctx)
	default:
		return req, nil
	}
	if fresh {
		req.Body = body
	}
	if req.Header == nil {
		req.Header = make(http.Header)
	}
	if c.key != "" {
		req.Header[keyHeader] = []string{c.key}
	}
	if prepare {
		err = c.prepare(req, n)
	}
	return req, err
}

func (c *call) judgeResponse(resp *http.Response, timeout time.Duration) outcome {
	if c.rest != nil && resp.StatusCode/100 == 2 {
		// Not for Check, which expects a 200 and the start of a body.
		return outcome{resp: resp, err: c.rest.accept(resp), last: true}
	}
	refused := resp.StatusCode/100 == 4
	c.reached = c.reached || !refused || resp.StatusCode == http.StatusConflict
	o := outcome{resp: resp, err: c.t.check(resp, timeout)}
	switch {
	case o.err != nil:
		o.last = !c.repeatable && !refused
	case c.rest != nil:
		o.err, o.last = notPartial(resp), true
	}
	return o
}

func (c *call) judgeError(err error, nothingSent bool) outcome {
	c.reached = c.reached || !nothingSent
	switch {
	case !c.repeatable && !nothingSent:
		return outcome{err: retry.Permanent(err)}
	case notTLS(err), errors.Is(err, errReplay), c.req.Context().Err() == nil && canceled(c.req):
		return outcome{err: err, last: true}
	case hopeless(err):
		return outcome{err: retry.Permanent(err)}
	default:
		return outcome{err: err}
	}
}
