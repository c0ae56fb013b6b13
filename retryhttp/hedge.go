package retryhttp

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/latency"
)

// hedgeable reports whether two attempts of the request may be under way at
// once. Of two conditional writes one must fail, and trailers are filled in once.
func (c *call) hedgeable() bool {
	return c.repeatable && !c.conditional && c.req.Trailer == nil && c.body.concurrent()
}

// A race is a call whose attempts overlap. Each runs on a copy of the call, since
// a loser may still be running when RoundTrip returns.
//
// Attempts do not use the contexts that HedgeOpen gives them. Those end when an
// attempt fails, and the caller may yet get its response.
type race struct {
	timeout time.Duration
	latency *latency.Tracker

	mu         sync.Mutex
	call       call // what the next attempt starts from
	started    int
	running    []*runner // oldest first; one that has succeeded stays
	rejected   []*runner // their responses are still open, since one may go to the caller
	earlier    error     // the latest failure
	overlapped bool      // two attempts have been under way at once
	over       bool
}

// A runner is one attempt of a race.
type runner struct {
	call
	ctx      context.Context
	limit    *attemptLimit
	n        int
	began    time.Time
	resp     *http.Response
	inMemory bool // resp holds no connection
	final    bool // its failure ends the call
}

// hedge is run for a call whose attempts may overlap.
func (c *call) hedge() (*http.Response, error) {
	r := &race{call: *c, timeout: c.attemptTimeout(), latency: c.t.latencies.For(hostOf(c.req.URL))}
	// A loser may still read the headers when the caller is free to change them.
	r.call.req = c.req.WithContext(c.req.Context())
	r.call.req.Header = c.req.Header.Clone()

	var last *runner
	defer func() { r.end(c, last) }()
	after := max(c.t.HedgeAfter, r.latency.P95()+1) // an attempt that takes just as long is not slow
	last, release, err := retry.HedgeOpen(c.req.Context(), after, r.attempt, (*runner).discard,
		c.t.Policy, c.scope.policy, c.t.pacers.For(pacerKey(c.req)))
	release()
	if last == nil || last.resp == nil || err != nil && !r.claim(last) {
		return nil, err
	}
	last.resp.Request = c.req
	if err == nil {
		c.resumable(last.resp, r.timeout)
	}
	return last.resp, err
}

func (c *call) attemptTimeout() time.Duration {
	if c.scope.policy == nil {
		return c.t.Policy.AttemptTimeout()
	}
	both, _ := retry.NewPolicy(c.t.Policy, c.scope.policy) // HedgeOpen reports the error
	return both.AttemptTimeout()
}

func (r *race) attempt(context.Context) (*runner, error) {
	a := r.start()
	if a == nil {
		return nil, context.Canceled
	}
	defer a.body.leave()
	defer a.limit.release()
	o := a.send(a.ctx, a.limit, a.n, r.timeout)
	if a.resp = o.resp; o.err == nil {
		r.succeed()
		return a, nil
	}
	a.final = o.last || retry.IsPermanent(o.err)
	a.inMemory = a.resp != nil && !a.final && buffer(a.req.Context(), a.resp)
	return a, a.failure(o, r.fail(a, o.err))
}

// start returns a new attempt, or nil if the race is over.
func (r *race) start() *runner {
	r.closeRejected() // this attempt may need the connection
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over {
		return nil
	}
	r.started++
	a := &runner{call: r.call, n: r.started, began: time.Now()}
	a.race, a.body = r, r.call.body.fork()
	a.ctx, a.limit = limitAttempt(a.req.Context(), r.timeout)
	r.running = append(r.running, a)
	r.overlapped = r.overlapped || len(r.running) > 1
	return a
}

// succeed records the server's latency, counted from the oldest attempt under
// way. By the winner's own time, a server that is often slow would look fast.
func (r *race) succeed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.over {
		r.latency.Observe(time.Since(r.running[0].began))
	}
}

// fail records a's failure, and returns the one before it.
func (r *race) fail(a *runner, err error) (earlier error) {
	r.mu.Lock()
	r.running = slices.DeleteFunc(r.running, func(other *runner) bool { return other == a })
	r.call.reached = r.call.reached || a.reached
	earlier, r.earlier = r.earlier, err
	if a.resp != nil && !a.inMemory {
		r.rejected = append(r.rejected, a)
	}
	over := r.over
	r.mu.Unlock()
	if over {
		r.closeRejected()
	}
	return earlier
}

// claim takes a's rejected response for the caller, unless it has been closed.
func (r *race) claim(a *runner) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.Index(r.rejected, a)
	if i >= 0 {
		r.rejected = slices.Delete(r.rejected, i, i+1)
	}
	return i >= 0 || a.inMemory
}

// closeRejected closes the responses that will not go to the caller.
func (r *race) closeRejected() {
	r.mu.Lock()
	rejected := r.rejected
	r.rejected = nil
	if !r.over && slices.ContainsFunc(rejected, func(a *runner) bool { return a.final }) {
		r.rejected, rejected = rejected, nil // the race is about to end
	}
	r.mu.Unlock()
	for _, a := range rejected {
		a.discard()
	}
}

// end cancels the losers, and tells c what the race has done. last is the attempt
// on which it ended, or nil.
func (r *race) end(c *call, last *runner) {
	defer r.closeRejected()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.over = true
	for _, a := range r.running {
		if a != last {
			a.limit.cancel(nil)
		}
	}
	c.body = r.call.body
	c.reached = r.call.reached || len(r.running) > 0 && r.overlapped
	if last != nil {
		c.reached, c.resent, c.conditional = c.reached || last.reached, last.resent, last.conditional // Prepare may add a condition
		c.passOn = last.passOn || r.overlapped && last.resp != nil && keepsMethod(last.resp)
	}
}

// hasOverlapped reports whether an attempt may have had a rival. r may be nil.
func (r *race) hasOverlapped() bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.overlapped
}

func (a *runner) discard() { _ = a.resp.Body.Close() }
