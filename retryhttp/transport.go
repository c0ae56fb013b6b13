package retryhttp

import (
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/latency"
)

// A Transport is an [http.RoundTripper] that retries. The zero value applies
// the default policy to [http.DefaultTransport]. It is safe for concurrent use,
// as long as its fields do not change, and must not be copied after its first use.
//
// It has a [retry.Pacer] for each scheme, host and port, unless the policy has
// one or says [retry.NoPacing].
//
// A request's body is sent again through its GetBody; from its offset, if it is
// a regular file, a multipart file, or a section, bytes or strings reader; or
// from memory, if it is at most 1 MiB. Any other body is sent once.
type Transport struct {
	// Base makes each attempt. Nil is [http.DefaultTransport].
	Base http.RoundTripper

	// Policy decides whether and when a retry follows. Its AttemptTimeout runs
	// until a response's headers, not through its body.
	Policy *retry.Policy

	// Check returns nil to accept a response, or the failure for the policy to
	// judge. Nil is [CheckStatus]. It may read the first 64 KiB of the body, and
	// the caller still gets all of it. Its reads fail after AttemptTimeout, and
	// for a 4xx or 5xx after 500 ms at most. A request that is not repeatable is
	// repeated only if the response is a refusal, as most 4xx are, or the error
	// is marked [Refused].
	Check func(*http.Response) error

	// Prepare may change each attempt's own copy of the request, to sign it or
	// to set a token. Attempts are counted from 1. Its error is an attempt in
	// which nothing was sent. It is not called once a redirect has left the first
	// request's scheme, host and port.
	Prepare func(req *http.Request, attempt int) error

	// IdempotencyKeys gives a POST or PATCH that has no Idempotency-Key a random
	// one, the same for all its attempts, and so makes it repeatable. Set it only
	// for a server that documents the header: any other may apply a request twice.
	IdempotencyKeys bool

	// HedgeAfter, if above zero, starts another attempt of a repeatable request
	// that has had no response for this long, or for the server's recent 95th
	// percentile if that is longer. The first response that Check accepts wins.
	// Check and Prepare may then run for two attempts at once.
	HedgeAfter time.Duration

	// StallTimeout is the longest that one Read of a response's body may get
	// nothing. Then a download resumes, and any other body fails with a timeout.
	// Zero means AttemptTimeout, or else one minute, for a body that can resume,
	// and no limit for any other. Negative is no limit.
	StallTimeout time.Duration

	pacers    retry.Pacers
	latencies latency.Table[host]
	invalid   error // what was wrong with NewClient's options

	lastRetired        atomic.Pointer[time.Time] // when a caller's deadline last retired a connection
	sawHTTP1, sawHTTP2 atomic.Bool               // in an upload over TLS
}

// NewClient returns a client whose [Transport] follows opts. If they are
// invalid, each request fails with [retry.ErrInvalid].
func NewClient(opts ...retry.Option) *http.Client {
	policy, err := retry.NewPolicy(opts...)
	return &http.Client{Transport: &Transport{Policy: policy, invalid: err}}
}

// RoundTrip makes the attempts of one request. When the policy stops on a
// response it returns that response, unless the request's context has ended.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	scope := scopeOf(req.Context())
	if scope != noScope || !isPlainGet(req) || req.Response != nil || !t.plain() {
		return (&call{t: t, req: req, scope: scope}).roundTrip()
	}

	// A shortcut for the usual request and its usual response, which need no call.
	loop := retry.NewLoop(req.Context(), t.Policy)
	loop.Pace(&t.pacers, pacerKey(req))
	if _, ok := loop.Next(); !ok {
		return nil, showTimeout(loop.Err())
	}
	resp, err := t.base().RoundTrip(req)
	if err == nil && resp != nil && resp.Body != nil && resp.StatusCode < http.StatusBadRequest {
		resp.Request = req
		if _, _ = loop.Decide(nil); hasValidator(resp.Header) {
			(&call{t: t, req: req, scope: noScope}).resumable(resp, 0)
		}
		return resp, nil
	}
	c := call{t: t, req: req, scope: noScope, traits: traits{repeatable: true}}
	return c.complete(loop, c.receive(req, resp, err, nil, 1, 0))
}

// plain reports whether a GET's first attempt is the caller's request as it is,
// and a response below 400 goes back as it is.
func (t *Transport) plain() bool {
	return t.Prepare == nil && t.Check == nil && t.HedgeAfter <= 0 && t.StallTimeout <= 0 && t.invalid == nil && t.Policy.AttemptTimeout() == 0
}

// roundTrip is RoundTrip for any request.
func (c *call) roundTrip() (*http.Response, error) {
	if hasBody(c.req) {
		c.body.begin(c.req)
		defer c.body.end()
	}
	if c.t.invalid != nil || c.scope.invalid != nil {
		return nil, errors.Join(c.t.invalid, c.scope.invalid)
	}
	c.classify()
	if c.t.HedgeAfter > 0 && c.hedgeable() {
		return c.finish(c.hedge())
	}
	loop := retry.NewLoop(c.req.Context(), c.options(new([2]retry.Option))...)
	loop.Pace(&c.t.pacers, pacerKey(c.req))
	return c.complete(loop, outcome{})
}

// complete runs a call to its end, from the outcome of its latest attempt.
func (c *call) complete(loop *retry.Loop, latest outcome) (*http.Response, error) {
	resp, err := c.runAfter(loop, latest)
	if err == nil {
		_, _ = loop.Decide(nil)
		c.resumable(resp, loop.AttemptTimeout())
	}
	return c.finish(resp, err)
}

// finish returns the result of a call that has ended with err, on resp if that
// is not nil.
func (c *call) finish(resp *http.Response, err error) (*http.Response, error) {
	unsafe := c.unsafeToRestart()
	if err != nil && resp != nil {
		if ended := c.req.Context().Err(); ended != nil && errors.Is(err, ended) {
			_ = resp.Body.Close()
			resp = nil
		}
	}
	if resp == nil {
		if unsafe {
			return nil, notRepeatable(err, c.mayHaveApplied())
		}
		return nil, showTimeout(err)
	}

	if unsafe {
		c.guardBody(resp)
	}
	if err != nil || c.passOn || c.t.Check != nil && resp.StatusCode >= http.StatusBadRequest {
		n := &note{resentWithKey: c.resent, returned: true, unsafe: unsafe}
		n.outcomeUnknown = c.mayHaveApplied() && resp.StatusCode >= http.StatusBadRequest
		if c.passOn {
			n.reached, n.key = true, c.key
		}
		if err != nil {
			n.err = n.forOuterCall(err)
		}
		n.attach(resp, c.req)
	}
	return resp, nil
}

// CloseIdleConnections closes those of Base, if it has such a method.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.Base}).CloseIdleConnections()
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}
