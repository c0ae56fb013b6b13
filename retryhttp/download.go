package retryhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

var (
	errOtherFile  = errors.New("the file has changed")
	errOtherRange = errors.New("the server sent another range")
	errNotPartial = errors.New("the server answered a range request")
)

// A download is a response's body that asks for the rest when it breaks off or
// stalls. Close may run during a Read.
type download struct {
	t        *Transport
	req      *http.Request // of the first response
	target   *http.Request // req, or the same with a renewed URL
	version  validator
	encoding string

	// These belong to Read, or to a rescue while Read waits.
	stallLimit time.Duration // how long a Read may get nothing; zero is no limit
	owed       span          // what the reader has yet to get
	next       int64         // the offset of body's next byte, which is before owed during a recheck
	partEnd    int64         // where body must end; zero for the first
	recheck    *recheck      // made when the reader gets its first bytes
	http2      bool          // body is a stream on a shared connection
	started    bool          // the reader has had some
	advanced   bool          // it has come further since the latest break
	broke      error         // a break that Read has yet to resume from
	earlier    error         // the break before that
	err        error         // what every Read returns from now on

	mu      sync.Mutex // guards what follows
	closed  bool
	body    io.ReadCloser
	release context.CancelFunc // ends body's context; nil for the first
	idle    *resumption        // between two breaks
	busy    *resumption        // while it looks for a new body
	rescue  *rescue            // for the read that has stalled
}

// resumable makes resp's body a download, if a later response could be proved
// to continue it.
func (c *call) resumable(resp *http.Response, attemptTimeout time.Duration) {
	req := c.req
	// A body that the transport unzipped has no length either.
	if resp.ContentLength <= 0 || !isPlainGet(req) {
		return
	}
	version := validatorOf(resp.Header)
	if !version.present() || resp.Uncompressed || len(resp.Trailer) > 0 || strings.EqualFold(first(resp.Header, "Accept-Ranges"), "none") {
		return
	}
	owed, ok := spanOf(resp)
	if !ok {
		return
	}
	d := &download{
		t: c.t, req: req, target: req, version: version, encoding: first(resp.Header, "Content-Encoding"),
		owed: owed, next: owed.start, body: resp.Body, http2: resp.ProtoMajor == 2,
	}
	d.stallLimit = max(0, cmp.Or(c.t.StallTimeout, attemptTimeout, defaultStallTimeout))
	resp.Body = d
}

func isPlainGet(req *http.Request) bool {
	return (req.Method == http.MethodGet || req.Method == "") && !hasBody(req)
}

// spanOf returns the part of a file that resp holds: all of it for a 200, or the
// one range of a 206.
func spanOf(resp *http.Response) (span, bool) {
	if resp.StatusCode == http.StatusOK {
		return span{0, resp.ContentLength, resp.ContentLength}, resp.ContentLength > 0
	}
	part, ok := parseContentRange(first(resp.Header, "Content-Range"))
	return part, ok && resp.StatusCode == http.StatusPartialContent && (resp.ContentLength < 0 || resp.ContentLength == part.end-part.start)
}

func (d *download) Read(p []byte) (int, error) {
	for d.err == nil {
		switch {
		case d.broke != nil:
			d.resumeAfterBreak()
		case d.next < d.owed.start:
			d.reread()
		default:
			if n, ok := d.deliver(p); ok {
				return n, d.err
			}
		}
	}
	return 0, d.err
}

// deliver reads bytes that are new to the reader. It reports false if it has
// nothing to return because the body has failed or was replaced.
func (d *download) deliver(p []byte) (n int, ok bool) {
	n, err := d.readBody(p)
	if n > 0 {
		if !d.started && d.next < d.owed.end {
			d.started, d.recheck = true, newRecheck(d.version, d.owed, d.req.Response != nil)
		}
		d.recheck.record(p[:n])
		d.owed.start, d.advanced = d.next, true
	}
	switch {
	case err == nil:
		return n, true
	case d.err != nil, err == errReplaced: //nolint:errorlint // never wrapped
	case d.owed.start < d.owed.end:
		d.broke = err
	case d.owed.start == d.owed.end:
		d.end(io.EOF, nil) // whatever became of the connection
	default:
		d.end(err, nil) // Base gave more than its ContentLength
	}
	return n, n > 0
}

// reread reads bytes that the reader has had, and gives them to the recheck.
func (d *download) reread() {
	buffer := make([]byte, min(d.owed.start-d.next, 32<<10))
	for d.next < d.owed.start {
		n, err := d.readBody(buffer[:min(int64(len(buffer)), d.owed.start-d.next)])
		if d.err != nil || err == errReplaced { //nolint:errorlint // never wrapped
			return
		}
		if differs := d.recheck.compare(buffer[:n], d.next); differs != nil {
			d.end(notResumed(d.earlier, differs), differs)
			return
		}
		// The next response for a recent file starts over, so nothing is gained.
		d.advanced = d.advanced || n > 0 && !d.recheck.recent
		if d.broke = err; err != nil {
			return
		}
	}
}

// readBody reads from the current body, and keeps count of the offset.
func (d *download) readBody(p []byte) (int, error) {
	n, err := d.readOrRescue(p)
	if d.next += int64(n); d.partEnd > 0 && d.next > d.partEnd {
		d.end(notResumed(d.earlier, errOtherRange), errOtherRange)
		return 0, d.err
	}
	if err == io.EOF && d.next < d.owed.end { //nolint:errorlint // as readers return it
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// end makes readErr the result of every Read, and finishes with outcome.
func (d *download) end(readErr, outcome error) {
	d.err = readErr
	d.finish(outcome)
}

// finish frees what the download holds, but for its body. If there is a
// resumption, its call ends with outcome.
func (d *download) finish(outcome error) {
	d.mu.Lock()
	r, release := d.idle, d.release
	d.idle = nil
	d.mu.Unlock()
	if release != nil {
		defer release()
	}
	if r != nil {
		r.end(outcome)
	}
}

func (d *download) Close() error {
	d.mu.Lock()
	body, closed := d.body, d.closed
	d.closed = true
	d.busy.interrupt()
	d.mu.Unlock()
	if closed {
		return nil
	}
	defer d.finish(nil)
	return body.Close()
}

// notResumed is the reader's error when a break was followed by err.
func notResumed(broke, err error) error {
	return fmt.Errorf("retryhttp: download broke off (%w) and did not resume: %w", broke, err)
}
