package retryhttp

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// maxProbeTime limits retire, which waits only if it has to dial.
const maxProbeTime = 250 * time.Millisecond

// avoidSilentConn keeps later attempts off the HTTP/2 connection on which this
// one timed out. net/http closes an HTTP/1 connection then, but keeps this.
func (c *call) avoidSilentConn(req *http.Request, err error) {
	if !os.IsTimeout(showTimeout(err)) || canceled(c.req) {
		return
	}
	// The words are those of http.Transport's own ResponseHeaderTimeout.
	if conn := c.watch.http2Conn(); conn != nil || strings.Contains(err.Error(), "http2: timeout awaiting response headers") {
		c.t.retire(req.URL, conn)
	}
}

// retire takes an HTTP/2 connection to u's server out of Base's pool, if it is
// the one that the next request would get. Nil stands for any that has been
// used. Its streams go on, and it closes after the last.
func (t *Transport) retire(u *url.URL, conn net.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), maxProbeTime)
	defer cancel()
	// Look first, or each call that timed out would retire the replacement.
	if next := t.probe(ctx, u, false); next != nil && next.Reused && (conn == nil || sameConn(next.Conn, conn)) {
		t.probe(ctx, u, true)
	}
}

// probe returns the connection that Base gives a request for u, or nil. That
// request is malformed, so net/http writes none of it. But it first acts on
// Request.Close, the only way to retire one connection.
func (t *Transport) probe(ctx context.Context, u *url.URL, retire bool) *httptrace.GotConnInfo {
	var got atomic.Pointer[httptrace.GotConnInfo]
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { got.Store(&info) }})
	req := http.Request{
		Method:        http.MethodOptions,
		URL:           &url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/"},
		Header:        http.Header{"Connection": {"probe"}}, // which HTTP/2 forbids
		ContentLength: 1,                                    // with no body, which HTTP/1 forbids
		Close:         retire,
	}
	if resp, err := t.base().RoundTrip(req.WithContext(ctx)); err == nil && resp != nil && resp.Body != nil {
		_ = resp.Body.Close()
	}
	return got.Load()
}
