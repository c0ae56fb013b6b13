package retryhttp

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// maxProbeTime limits retire, which waits only to dial or behind a blocked write.
	maxProbeTime = 250 * time.Millisecond
	// retireInterval is the least time between two connections that are retired for
	// a caller's deadline. A busy client misses many deadlines on a sound connection.
	retireInterval = time.Second
)

// avoidSilentConn keeps later attempts off the HTTP/2 connection on which this
// one timed out. net/http closes an HTTP/1 connection then, but keeps this.
func (c *call) avoidSilentConn(req *http.Request, err error) {
	conn := c.watch.http2Conn()
	switch {
	case req.URL == nil:
	case pastDeadline(c.req.Context()):
		c.t.retireAfterDeadline(req.URL, conn)
	case !os.IsTimeout(showTimeout(err)) || canceled(c.req):
	// The words are those of http.Transport's own ResponseHeaderTimeout.
	case conn != nil || strings.Contains(err.Error(), "http2: timeout awaiting response headers"):
		c.t.retire(req.URL, conn)
	}
}

// pastDeadline also reads the clock, since Client.Timeout may cut a request just
// before its context ends.
func pastDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline) || errors.Is(ctx.Err(), context.DeadlineExceeded)
}

// retireAfterDeadline is retire for the sake of an outer call's next attempt. conn
// is nil if the attempt is not known to have used HTTP/2.
func (t *Transport) retireAfterDeadline(u *url.URL, conn net.Conn) {
	last, now := t.lastRetired.Load(), time.Now()
	if last != nil && now.Sub(*last).Abs() < retireInterval {
		return
	}
	if _, direct := t.base().(*http.Transport); direct && conn == nil {
		// Once its context has ended, a request dials nothing, and is offered only an
		// HTTP/2 connection.
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		conn = t.probe(ended, u, false, nil)
	}
	if conn != nil && t.lastRetired.CompareAndSwap(last, &now) {
		t.retire(u, conn)
	}
}

// retire takes an HTTP/2 connection to u's server out of Base's pool, if it is
// the one that the next request would get. Nil stands for any that has been
// used. Its streams go on, and it closes after the last.
//
// Request.Close is the only way to do that. It is set once the connection is
// known, or each call that timed out would retire the replacement.
func (t *Transport) retire(u *url.URL, conn net.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), maxProbeTime)
	defer cancel()
	silent := func(next net.Conn) bool { return next != nil && (conn == nil || sameConn(next, conn)) }
	if _, direct := t.base().(*http.Transport); direct {
		t.probe(ctx, u, false, silent) // behind a blocked write, a second probe would not get past the first
	} else if silent(t.probe(ctx, u, false, nil)) {
		t.probe(ctx, u, true, nil)
	}
}

// probe returns the connection that Base gives a request for u, if that has been
// used before. The request is malformed, so net/http writes none of it, but first
// acts on its Close. That is retire, or else what retireIf says of the connection,
// which works only if Base does not copy the request.
func (t *Transport) probe(ctx context.Context, u *url.URL, retire bool, retireIf func(net.Conn) bool) net.Conn {
	var trace httptrace.ClientTrace
	req := (&http.Request{
		Method:        http.MethodOptions,
		URL:           &url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/"},
		Header:        http.Header{"Connection": {"probe"}}, // which HTTP/2 forbids
		ContentLength: 1,                                    // with no body, which HTTP/1 forbids
		Close:         retire,
	}).WithContext(httptrace.WithClientTrace(ctx, &trace))
	var used atomic.Pointer[net.Conn]
	used.Store(new(net.Conn))
	trace.GotConn = func(info httptrace.GotConnInfo) {
		if !info.Reused {
			info.Conn = nil
		}
		if used.Store(&info.Conn); retireIf != nil {
			req.Close = retireIf(info.Conn)
		}
	}
	if resp, err := t.base().RoundTrip(req); err == nil && resp != nil && resp.Body != nil {
		_ = resp.Body.Close()
	}
	return *used.Load()
}
