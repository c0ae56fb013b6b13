package retryhttp

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// A watch follows one attempt through net/http, whose errors do not tell what
// was sent: it may send a request, lose the connection, replay the request by
// itself, and report only that the second dial failed.
//
// It is the attempt's context and holds its request and its response's body, to
// save allocations.
type watch struct {
	context.Context
	req     http.Request
	trace   httptrace.ClientTrace
	body    finalBody
	isRetry bool
	asked   atomic.Bool  // for a connection
	conns   atomic.Int32 // that it got
}

type watchKey struct{}

// watched returns a copy of an attempt's request that reports to a watch.
func watched(req *http.Request, isRetry bool) (*http.Request, *watch) {
	w := &watch{isRetry: isRetry}
	w.trace.GetConn = func(string) { w.asked.Store(true) }
	w.trace.GotConn = func(httptrace.GotConnInfo) { w.conns.Add(1) }
	if w.Context = req.Context(); httptrace.ContextClientTrace(w.Context) != nil {
		w.Context = httptrace.WithClientTrace(w.Context, &w.trace) // which calls the caller's hooks too
	}
	w.req = *req.WithContext(w)
	return &w.req, w
}

func (w *watch) Value(key any) any {
	switch key {
	case watchKey{}:
		return w
	case traceKey:
		return &w.trace
	default:
		return w.Context.Value(key)
	}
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

// nothingSent reports whether the attempt provably got no connection. A Base
// that ignores httptrace proves nothing.
func (w *watch) nothingSent() bool {
	return w != nil && w.asked.Load() && w.conns.Load() == 0
}

// replayed reports whether net/http sent the request again by itself.
func (w *watch) replayed() bool { return w.conns.Load() > 1 }

// resentWithKey reports whether req has a key and went out before, in an
// earlier attempt or in a replay of net/http's own.
func resentWithKey(req *http.Request) bool {
	if req == nil {
		return false
	}
	w, ok := req.Context().Value(watchKey{}).(*watch)
	_, keyed := repeatable(req)
	return ok && keyed && (w.isRetry || w.replayed())
}
