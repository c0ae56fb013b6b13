package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/retry/retry"
)

var (
	errOtherFile  = errors.New("the file has changed")
	errOtherRange = errors.New("the server sent another range")
)

// A download is a response's body that asks for the rest when it breaks off.
// Close may run during a Read.
type download struct {
	t        *Transport
	req      *http.Request
	version  validator
	encoding string
	owed     span  // what the reader has yet to get
	err      error // what every Read returns from now on, unless broken
	broken   bool  // err is a break, which the next Read must mend
	advanced bool  // bytes have come since the latest break

	closed  bool
	mu      sync.Mutex    // guards closed, and what follows
	body    io.ReadCloser // the current response's; only Read changes it
	resumed *resumption   // nil until the first break
}

// A resumption is the call that mends all the breaks of a download. Its first
// attempt is the response that broke.
type resumption struct {
	ctx     context.Context
	cancel  context.CancelFunc
	loop    *retry.Loop // while nobody is using it and the call goes on
	partEnd int64       // where the current response must end
}

// makeResumable makes resp's body a download, if a later response could be
// proved to continue it.
func makeResumable(t *Transport, req *http.Request, resp *http.Response) {
	// A body that the transport unzipped has no length either.
	if resp.ContentLength <= 0 || req.Method != http.MethodGet && req.Method != "" {
		return
	}
	version, ok := validatorOf(resp.Header)
	if !ok || resp.Uncompressed || len(resp.Trailer) > 0 || hasBody(req) || strings.EqualFold(first(resp.Header, "Accept-Ranges"), "none") {
		return
	}
	owed := span{0, resp.ContentLength, resp.ContentLength}
	if resp.StatusCode != http.StatusOK {
		if owed, ok = partOf(resp); !ok {
			return
		}
	}
	resp.Body = &download{
		t: t, req: req, body: resp.Body, version: version, encoding: first(resp.Header, "Content-Encoding"), owed: owed,
	}
}

// partOf returns the one range that a 206 holds.
func partOf(resp *http.Response) (span, bool) {
	part, ok := parseContentRange(first(resp.Header, "Content-Range"))
	return part, ok && resp.StatusCode == http.StatusPartialContent && (resp.ContentLength < 0 || resp.ContentLength == part.end-part.start)
}

func (d *download) Read(p []byte) (int, error) {
	for d.err == nil || d.broken {
		if d.broken {
			d.err, d.broken = d.resume(d.err), false
			continue
		}
		n, err := d.body.Read(p)
		d.owed.start += int64(n)
		d.advanced = d.advanced || n > 0
		switch {
		case d.resumed != nil && d.owed.start > d.resumed.partEnd:
			n, d.err = 0, fmt.Errorf("retryhttp: %w", errOtherRange)
			d.finish(d.err)
		case err == nil:
			return n, nil
		case d.owed.start >= d.owed.end:
			if d.err = err; d.owed.start == d.owed.end {
				d.err = io.EOF // whatever became of the connection
			}
			d.finish(nil)
			return n, d.err
		case err == io.EOF:
			d.err, d.broken = io.ErrUnexpectedEOF, true
		default:
			d.err, d.broken = err, true
		}
		if n > 0 {
			return n, nil
		}
	}
	return 0, d.err
}

// resume replaces the body that broke with one that continues it, or returns
// the reader's error.
func (d *download) resume(broke error) error {
	if canceled(d.req) || !d.version.strong() {
		d.finish(broke)
		return broke
	}
	c := call{t: d.t, scope: scopeOf(d.req.Context()), rest: d, repeatable: true}
	ctx, loop := d.detach(&c)
	if loop == nil {
		return broke // Close did it
	}

	failure := broke
	if d.advanced {
		failure, d.advanced = retry.Progress(broke), false
	}
	var resp *http.Response
	_, err := loop.Decide(failure)
	if err == nil {
		c.req = d.req.Clone(ctx)
		if c.req.Header == nil {
			c.req.Header = make(http.Header)
		}
		c.req.Header.Set("Range", d.rangeOwed())
		c.req.Header.Set("If-Range", d.version.value)
		resp, err = c.run(loop)
	}
	if err == nil {
		if d.attach(resp.Body, loop) {
			return nil
		}
		err = http.ErrBodyReadAfterClose
		_, _ = loop.Decide(retry.Permanent(err))
	}
	if resp != nil {
		_ = resp.Body.Close()
	}
	d.finish(err)
	switch {
	case !errors.Is(err, failure):
		return fmt.Errorf("retryhttp: download broke off (%w) and did not resume: %w", broke, err)
	case err == failure: //nolint:errorlint // the policy rejected it, and gave it back as it was
		return broke // with the mark, an outer call would start again for ever
	default:
		return err
	}
}

func (d *download) rangeOwed() string {
	if d.owed.end == d.owed.size {
		return fmt.Sprintf("bytes=%d-", d.owed.start)
	}
	return fmt.Sprintf("bytes=%d-%d", d.owed.start, d.owed.end-1)
}

// accept returns nil if resp provably continues the download.
func (d *download) accept(resp *http.Response) error {
	version, _ := validatorOf(resp.Header)
	part, ok := partOf(resp)
	switch {
	case version.value != d.version.value:
		return errOtherFile
	case resp.StatusCode != http.StatusPartialContent:
		return notPartial(resp)
	case !ok || part.start != d.owed.start || part.end > d.owed.end:
		return errOtherRange
	case part.size != d.owed.size || resp.Uncompressed || !strings.EqualFold(first(resp.Header, "Content-Encoding"), d.encoding):
		return errOtherFile
	}
	d.resumed.partEnd = part.end
	return nil
}

func notPartial(resp *http.Response) error {
	return fmt.Errorf("the server answered a range request with status %d", resp.StatusCode)
}

// detach closes the body that broke, and takes the call's loop, which is nil
// after Close.
func (d *download) detach(c *call) (context.Context, *retry.Loop) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, nil
	}
	_ = d.body.Close()
	d.body = http.NoBody
	if d.resumed == nil {
		ctx, cancel := context.WithCancel(d.req.Context())
		d.resumed = &resumption{ctx: ctx, cancel: cancel, loop: retry.NewLoop(ctx, c.options(new([2]retry.Option))...)}
		d.resumed.loop.Next()
	}
	loop := d.resumed.loop
	d.resumed.loop = nil
	return d.resumed.ctx, loop
}

// attach undoes detach with a new body, unless Close came between.
func (d *download) attach(body io.ReadCloser, loop *retry.Loop) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed {
		d.body, d.resumed.loop = body, loop
	}
	return !d.closed
}

// finish ends the resumption, if there is one, with err.
func (d *download) finish(err error) {
	r := d.resumed // Read sets it once, and Close comes here only after that
	if r == nil {
		return
	}
	d.mu.Lock()
	loop := r.loop
	r.loop = nil
	d.mu.Unlock()

	defer r.cancel()
	if loop != nil {
		_, _ = loop.Decide(retry.Permanent(err))
	}
}

func (d *download) Close() error {
	d.mu.Lock()
	body, closed, resumed := d.body, d.closed, d.resumed != nil
	d.closed = true
	d.mu.Unlock()
	if closed {
		return nil
	}
	if resumed {
		defer d.finish(nil)
	}
	return body.Close()
}

// resumable makes resp's body a download, if it can resume.
func (c *call) resumable(resp *http.Response, _ time.Duration) { makeResumable(c.t, c.req, resp) }

// attempt makes attempt n of a resumption.
func (d *download) attempt(c *call, n int, timeout time.Duration) outcome {
	return c.attempt(n, timeout)
}
