package retryhttp

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync"
)

// A watch follows one attempt through net/http, whose errors do not tell what
// was sent: it may send a request, lose the connection, replay the request by
// itself, and report only that the second dial failed.
//
// It is the attempt's context and holds its request and its response's body, to
// save allocations.
type watch struct {
	context.Context
	req    http.Request
	trace  httptrace.ClientTrace
	body   guardedBody
	cancel context.CancelCauseFunc // if set, it stops a replay over HTTP/2

	mu        sync.Mutex
	asked     bool     // for a connection
	conns     int      // that it got
	conn      net.Conn // the latest
	http2     bool     // it speaks HTTP/2; known only after followHeaders
	stage     stage    // known only after followHeaders
	mayReplay bool     // one replay is still allowed
	stopped   error    // what ended the stream, if a replay was stopped
}

// A stage is how far the latest exchange has got. An attempt has several if Base
// fetches a token or answers a challenge.
type stage uint8

const (
	idle stage = iota // none has begun, or it has its response
	connected
	written // its headers, at least
)

// newWatch returns a watch whose req is a copy of an attempt's request.
func newWatch(req *http.Request) *watch {
	w := &watch{Context: req.Context()}
	w.trace.GetConn, w.trace.GotConn = w.getConn, w.gotConn
	w.req = *req.WithContext(w)
	return w
}

// followHeaders has the watch find out the protocol and the stage, which costs
// net/http an allocation for each header.
func (w *watch) followHeaders() {
	w.trace.WroteHeaderField = func(name string, _ []string) {
		if name == ":method" || name == "Host" { // one in each protocol
			w.mu.Lock()
			defer w.mu.Unlock()
			w.stage, w.http2 = written, name == ":method"
		}
	}
	w.trace.GotFirstResponseByte = func() { w.setStage(idle) }
	w.trace.Got1xxResponse = func(int, textproto.MIMEHeader) error {
		w.setStage(written) // that was not yet the response
		return nil
	}
}

func (w *watch) setStage(s stage) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stage = s
}

// start returns the request to send. The caller's own trace still runs.
func (w *watch) start() *http.Request {
	if httptrace.ContextClientTrace(w.Context) != nil {
		w.Context = httptrace.WithClientTrace(w.Context, &w.trace)
	}
	return &w.req
}

func (w *watch) getConn(string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asked = true
	w.stopReplay(nil)
}

func (w *watch) gotConn(info httptrace.GotConnInfo) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopReplay(info.Conn) {
		w.conns, w.conn, w.stage = w.conns+1, info.Conn, connected
	}
}

func (w *watch) Value(key any) any {
	if key == traceKey {
		return &w.trace
	}
	return w.Context.Value(key)
}

// traceKey is the key under which httptrace looks for a trace. A watch that
// answers to it needs no second context.
var traceKey = func() any {
	probe := keyProbe{Context: context.Background()}
	httptrace.ContextClientTrace(&probe)
	return probe.key
}()

// A keyProbe is a context that notes the key for which it is asked.
type keyProbe struct {
	context.Context
	key any
}

func (p *keyProbe) Value(key any) any {
	p.key = key
	return nil
}

// explain reports whether the server provably did not act on a failed attempt,
// and returns its error. A nil watch, or a Base that ignores httptrace, proves
// nothing.
func (w *watch) explain(err error) (harmless bool, _ error) {
	if w == nil {
		return false, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped != nil {
		return w.stopped != errStreamEnded && w.conns == 1, w.stopped //nolint:errorlint // never wrapped
	}
	return w.asked && w.conns == 0 || w.conns == 1 && notProcessed(err), err
}

// replayed reports whether net/http sent the request again by itself.
func (w *watch) replayed() bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.conns > 1
}

// http2Conn returns the attempt's connection if that is known to speak HTTP/2.
func (w *watch) http2Conn() net.Conn {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if conn, ok := w.conn.(*tls.Conn); w.http2 || ok && conn.ConnectionState().NegotiatedProtocol == "h2" {
		return w.conn
	}
	return nil
}
