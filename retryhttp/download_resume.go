package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/retry/retry"
)

// A resumption is the call that handles the breaks of a download, one after
// another. Its first attempt is the response that broke.
type resumption struct {
	loop   *retry.Loop
	ctx    context.Context // the loop's
	cancel context.CancelFunc

	// The requests for one break have a context of their own, so that the call can
	// be interrupted without harm to the body that an earlier request brought.
	requestCtx    context.Context
	cancelRequest context.CancelFunc

	// The latest attempt:
	target   *http.Request // without the range
	asked    time.Time
	from, to int64 // where its response must start, and where it ends
}

// interrupt ends r's wait or request. r may be nil.
func (r *resumption) interrupt() {
	if r != nil {
		r.cancel()
		r.cancelRequest()
	}
}

// end ends r's call with err, unless it is over.
func (r *resumption) end(err error) {
	defer r.cancel()
	_, _ = r.loop.Decide(retry.Stop(err))
}

// resumeAfterBreak replaces the body that broke, or ends the download.
func (d *download) resumeAfterBreak() {
	broke := d.broke
	d.broke = nil
	if canceled(d.req) || !d.version.strong() {
		d.end(d.withEarlier(broke), broke)
		return
	}
	d.mu.Lock()
	r := d.claim()
	d.mu.Unlock()
	if r == nil {
		d.end(broke, nil) // Close caused it
		return
	}
	d.dropBody()
	if err := d.resume(r, broke); err != nil {
		d.end(err, nil)
	}
}

// withEarlier adds the failure before it to the error of a read that a deadline
// has cut. A cancellation stays bare: httputil.ReverseProxy knows it by ==.
func (d *download) withEarlier(cut error) error {
	if d.earlier == nil || cut == context.Canceled { //nolint:errorlint // as its readers compare it
		return cut
	}
	return showTimeout(fmt.Errorf("%w, after: %w", cut, d.earlier))
}

// claim returns the resumption for a new break, or nil after Close. The caller
// holds d.mu, and must go on to resume.
func (d *download) claim() *resumption {
	if d.closed {
		return nil
	}
	r := d.idle
	if r == nil {
		r = new(resumption)
		r.ctx, r.cancel = context.WithCancel(d.req.Context())
		c := d.newCall()
		r.loop = retry.NewLoop(r.ctx, c.options(new([2]retry.Option))...)
		r.loop.Pace(&d.t.pacers, pacerKey(d.target))
	}
	r.requestCtx, r.cancelRequest = context.WithCancel(d.req.Context())
	d.idle, d.busy = nil, r
	return r
}

func (d *download) newCall() *call {
	// The watch keeps net/http from replaying a request that is reset, without end.
	return &call{t: d.t, req: d.target, scope: scopeOf(d.req.Context()), rest: d, traits: traits{repeatable: true, needsWatch: true}}
}

// resume gives the download a body that continues it. Failing that, it ends r
// and returns the reader's error, and the old body stays as it was.
func (d *download) resume(r *resumption, broke error) error {
	failure := broke
	if d.advanced {
		failure, d.advanced = retry.Progress(broke), false
	}
	d.earlier = broke

	var resp *http.Response
	_, err := r.loop.Decide(failure)
	if err == nil {
		if d.http2 && errors.Is(broke, errStalled) {
			d.t.retire(d.target.URL, nil) // the whole connection may be silent
		}
		d.recheck.awaitSettled(r.ctx)
		c := d.newCall()
		resp, err = c.run(r.loop)
	}
	if err == nil {
		if err = d.adopt(r, resp); err == nil {
			return nil
		}
	}
	if resp != nil {
		_ = resp.Body.Close()
	}
	r.end(err)
	r.interrupt()
	if !errors.Is(err, broke) {
		err = notResumed(broke, err)
	}
	return showTimeout(err)
}

// adopt makes the body of r's latest attempt the current one, unless r was
// interrupted.
func (d *download) adopt(r *resumption, resp *http.Response) error {
	d.mu.Lock()
	if err := r.ctx.Err(); err != nil {
		d.mu.Unlock()
		return err
	}
	if r.from < d.next || d.recheck != nil && d.recheck.recent {
		d.recheck.rewind(r.from, r.asked)
	}
	d.target, d.next, d.partEnd, d.http2 = r.target, r.from, r.to, resp.ProtoMajor == 2
	old, release := d.body, d.release
	d.body, d.release, d.idle, d.busy = resp.Body, r.cancelRequest, r, nil
	d.mu.Unlock()

	_ = old.Close() // which ends a read that has stalled
	if release != nil {
		release()
	}
	return nil
}

// dropBody closes the current body, unless Close has.
func (d *download) dropBody() {
	d.mu.Lock()
	old, closed := d.body, d.closed
	d.body = http.NoBody
	d.mu.Unlock()
	if !closed {
		_ = old.Close()
	}
}

// attempt makes attempt n of a resumption, for c.
func (d *download) attempt(c *call, n int, timeout time.Duration) outcome {
	byDefault := timeout == 0 && d.t.StallTimeout == 0
	if timeout == 0 {
		timeout = d.stallLimit // Read is still waiting, and gets nothing
	}
	o := d.ask(c, d.target, false, n, timeout)
	if urlExpired(o) {
		o = d.renewURL(c, o, n, timeout)
	}
	if byDefault && errors.Is(o.err, errAttemptTimeout) {
		d.doubleStallLimit()
	}
	return o
}

// ask sends target with the range that the download needs. moved says that its
// URL is not the one that the last bytes came from.
func (d *download) ask(c *call, target *http.Request, moved bool, n int, timeout time.Duration) outcome {
	r := d.busy
	r.target, r.asked, r.from = target, time.Now(), d.recheck.resumeAt(d.next, moved)

	c.req = target.Clone(r.requestCtx)
	if c.req.Header == nil {
		c.req.Header = make(http.Header)
	}
	c.req.Header.Set("Range", span{r.from, d.owed.end, d.owed.size}.rangeHeader())
	c.req.Header.Del("If-Range")
	if value := d.version.ifRange(); value != "" {
		c.req.Header.Set("If-Range", value)
	}
	return c.attempt(n, timeout)
}

// accept returns nil if resp, a 2xx, provably continues the download.
func (d *download) accept(resp *http.Response) error {
	r := d.busy
	part, ok := spanOf(resp)
	fits := ok && part.start == r.from && part.end <= d.owed.end
	switch {
	case !d.version.matches(validatorOf(resp.Header)):
		return errOtherFile
	case !fits && resp.StatusCode != http.StatusPartialContent:
		return notPartial(resp)
	case !fits:
		return errOtherRange
	case part.size != d.owed.size || resp.Uncompressed || !strings.EqualFold(first(resp.Header, "Content-Encoding"), d.encoding):
		return errOtherFile
	}
	r.to = part.end
	return nil
}

func notPartial(resp *http.Response) error {
	return fmt.Errorf("%w with status %d", errNotPartial, resp.StatusCode)
}
