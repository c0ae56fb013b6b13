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
// It is the attempt's context and holds its request, to save allocations.
type watch struct {
	context.Context
	req     http.Request
	trace   httptrace.ClientTrace
	isRetry bool
	asked   atomic.Bool  // for a connection
	conns   atomic.Int32 // that it got
}

type watchKey struct{}

// watched returns a copy of the request of attempt n that reports to a watch.
func watched(req *http.Request, n int) (*http.Request, *watch) {
	w := &watch{isRetry: n > 1}
	w.trace.GetConn = func(string) { w.asked.Store(true) }
	w.trace.GotConn = func(httptrace.GotConnInfo) { w.conns.Add(1) }
	w.Context = httptrace.WithClientTrace(req.Context(), &w.trace)
	w.req = *req.WithContext(w)
	return &w.req, w
}

func (w *watch) Value(key any) any {
	if key == (watchKey{}) {
		return w
	}
	return w.Context.Value(key)
}

// nothingSent reports whether the attempt provably got no connection. A Base
// that ignores httptrace proves nothing.
func (w *watch) nothingSent() bool {
	return w != nil && w.asked.Load() && w.conns.Load() == 0
}

// resentWithKey reports whether req has a key and went out before, in an
// earlier attempt or in a replay of net/http's own.
func resentWithKey(req *http.Request) bool {
	if req == nil {
		return false
	}
	w, ok := req.Context().Value(watchKey{}).(*watch)
	_, keyed := repeatable(req)
	return ok && keyed && (w.isRetry || w.conns.Load() > 1)
}
