package retryhttp

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/retry/retry"
)

// A call holds the state of one request across its attempts.
type call struct {
	t     *Transport
	req   *http.Request // never changed
	scope *scope
	body  upload
	rest  *download // the download that this call resumes, if any
	race  *race     // the race that this is an attempt of, if any
	watch *watch    // the latest attempt's, if it needs one

	traits
	key     string // the idempotency key, if we made it
	reached bool   // some attempt may have taken effect
	resent  bool   // the latest attempt had a key, and was not the first to send it
	passOn  bool   // the latest attempt is redirected, and an earlier one may have taken effect
}

// An outcome is the result of an attempt. A response that Check rejected has both
// resp and err.
type outcome struct {
	resp   *http.Response
	err    error
	health retry.Health // what err shows of the server
	last   bool         // this call must stop, though an outer call may start again
}

var errNoResponse = errors.New("retryhttp: Base returned neither a response nor an error")

// options returns the call's policies, stored in room so that nothing is
// allocated. A lone policy is the core's fastest case.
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
func (c *call) run(loop *retry.Loop) (*http.Response, error) { return c.runAfter(loop, outcome{}) }

// runAfter is run for a call whose latest attempt has ended in o. The zero
// outcome stands for none.
func (c *call) runAfter(loop *retry.Loop, o outcome) (*http.Response, error) {
	for o.err != nil || o.resp == nil {
		if o.err != nil {
			if _, stop := loop.Decide(c.failure(o, loop.State().Last)); stop != nil {
				return o.resp, stop
			}
			o.resp = c.keepForDrop(loop, o.resp)
		}
		n, ok := loop.Next()
		if !ok {
			return o.resp, loop.Err()
		}
		if c.rest != nil {
			o = c.rest.attempt(c, n, loop.AttemptTimeout())
		} else {
			o = c.attempt(n, loop.AttemptTimeout())
		}
	}
	return o.resp, nil
}

// keepForDrop frees the connection of a response that a retry is to replace. If
// the pacer may yet drop that retry, it returns the response, held in memory.
func (c *call) keepForDrop(loop *retry.Loop, resp *http.Response) *http.Response {
	if resp == nil {
		return nil
	}
	if buffer(c.req.Context(), resp) && loop.MayDrop() {
		return resp
	}
	_ = resp.Body.Close()
	loop.MustRetry()
	return nil
}

// pacerKey names req's server.
func pacerKey(req *http.Request) retry.PacerKey {
	if u := req.URL; u != nil {
		return retry.PacerKey{Scheme: u.Scheme, Host: u.Host}
	}
	return retry.PacerKey{}
}

// attempt makes attempt n, and judges what may follow it.
func (c *call) attempt(n int, timeout time.Duration) outcome {
	ctx := c.req.Context()
	var limit *attemptLimit
	if timeout > 0 || c.watches(n) && c.mayNeedCancel() {
		ctx, limit = limitAttempt(ctx, timeout)
		defer limit.release()
	}
	return c.send(ctx, limit, n, timeout)
}

// send is attempt with its context made. limit is nil if ctx is the caller's.
func (c *call) send(ctx context.Context, limit *attemptLimit, n int, timeout time.Duration) outcome {
	req, err := c.request(ctx, n, limit != nil)
	if err != nil {
		return outcome{err: limit.stop(nil, err), last: errors.Is(err, errReplay)}
	}
	if timeout > 0 || c.watches(n) {
		req = c.watched(req, limit)
	}

	resp, err := c.t.base().RoundTrip(req) //nolint:bodyclose // it is the outcome's
	return c.receive(req, resp, err, limit, n, timeout)
}

// receive returns the outcome of attempt n, for which Base returned resp and err.
func (c *call) receive(req *http.Request, resp *http.Response, err error, limit *attemptLimit, n int, timeout time.Duration) outcome {
	switch {
	case err != nil:
		resp = nil
	case resp == nil:
		err = retry.Permanent(errNoResponse)
	case resp.Body == nil: // as test doubles leave it
		resp.Body = http.NoBody
	}
	if err = limit.stop(resp, err); err != nil {
		c.avoidSilentConn(req, err)
		return c.judgeError(err)
	}
	c.t.noteProtocol(req, resp)
	c.t.limitStalls(resp)

	// Check sees what was sent. The caller, and the next hop of a redirect, see
	// the caller's request.
	resp.Request = req
	o := c.judgeResponse(resp, n, timeout)
	resp.Request = c.req
	return o
}

// watched returns a copy of an attempt's request that reports to c.watch.
func (c *call) watched(req *http.Request, limit *attemptLimit) *http.Request {
	c.watch = newWatch(req)
	if limit != nil && c.t.mayUseHTTP2(req) {
		c.watch.followHeaders()
	}
	c.preventReplay(c.watch, limit)
	return c.watch.start()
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
			// Idempotent must not apply to a token request that Prepare makes.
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
		if !safeMethod(req.Method) && traitsOf(req).conditional {
			c.conditional, c.needsWatch = true, true
		}
	}
	return req, err
}
