package retryhttp

import (
	"errors"
	"io"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/retry/retry"
)

// net/http replays some requests by itself. Over HTTP/2 it replays any request
// whose stream was reset with PROTOCOL_ERROR, without limit, though the server
// may have acted on it. Over HTTP/1 it replays any request with a key header
// whose reused connection was lost. This file keeps it from both.

var (
	errStreamRefused = retry.Transient(errors.New("retryhttp: the server refused the HTTP/2 stream"))
	errConnRetired   = retry.Transient(errors.New("retryhttp: the HTTP/2 connection took no more requests"))
	errStreamEnded   = retry.Transient(errors.New("retryhttp: the server ended the HTTP/2 stream with no response"))
)

// mayUseHTTP2 reports whether req could go out over HTTP/2.
func (t *Transport) mayUseHTTP2(req *http.Request) bool {
	base, ok := t.base().(*http.Transport)
	return !ok || req.URL == nil || req.URL.Scheme != "http" || base.Protocols != nil && base.Protocols.UnencryptedHTTP2()
}

// watches reports whether attempt n gets a watch, even with no timeout. The first
// attempt of a plain GET does not, since it must allocate nothing.
func (c *call) watches(n int) bool { return c.needsWatch || n > 1 || hasBody(c.req) }

// mayNeedCancel reports whether preventReplay may need the attempt's context to
// be its own. It does not for a body that Close leaves readable, unless Prepare
// changes that.
func (c *call) mayNeedCancel() bool {
	return (c.req.GetBody == nil || !isNopCloser(c.req.Body) || c.t.Prepare != nil) && c.t.mayUseHTTP2(c.req)
}

// preventReplay changes w's request so that net/http does not replay it, except
// over HTTP/1 where that is safe. limit may be nil.
func (c *call) preventReplay(w *watch, limit *attemptLimit) {
	req := &w.req
	http2 := c.t.mayUseHTTP2(req)
	// A key must not cause a replay if it is blank, a redirect has taken it to another
	// server, or the replay could fail the request's own condition.
	ignoreKey := hasReplayHeader(req.Header) && (c.conditional || !c.repeatable && !traitsOf(req).repeatable)
	if hasBody(req) {
		switch {
		case http2 && !ignoreKey && req.GetBody != nil && c.t.expectsHTTP1(req):
			req.GetBody = w.onlyOverHTTP1(req.GetBody)
		case http2 || ignoreKey:
			req.GetBody = nil
		}
		if http2 && limit != nil && !isNopCloser(req.Body) {
			w.cancel = limit.cancel
		}
		return
	}
	if http2 && limit != nil {
		// One replay of an idempotent request hides a routine GOAWAY from the policy.
		w.cancel, w.mayReplay = limit.cancel, !c.needsWatch
	}
	if ignoreKey { // net/http looks only for the canonical names
		req.Header = req.Header.Clone()
		for _, name := range replayHeaders {
			if values, ok := req.Header[name]; ok {
				delete(req.Header, name)
				req.Header[strings.ToLower(name)] = values
			}
		}
	}
}

// noteProtocol records the protocol of a response to req, for expectsHTTP1.
func (t *Transport) noteProtocol(req *http.Request, resp *http.Response) {
	seen := &t.sawHTTP2
	if resp.ProtoMajor == 1 {
		seen = &t.sawHTTP1
	}
	if hasBody(req) && resp.TLS != nil && !seen.Load() {
		seen.Store(true)
	}
}

// expectsHTTP1 reports whether every upload over TLS so far has used HTTP/1. Then
// net/http keeps a GetBody, with which it replays a request that a stale connection
// took none of. Over HTTP/2 it must have none, or it would not say why a stream ended.
func (t *Transport) expectsHTTP1(req *http.Request) bool {
	_, direct := t.base().(*http.Transport)
	return direct && t.sawHTTP1.Load() && !t.sawHTTP2.Load() && req.URL != nil && req.URL.Scheme == "https"
}

// onlyOverHTTP1 returns a GetBody that fails if the attempt has got HTTP/2 after all.
func (w *watch) onlyOverHTTP1(getBody func() (io.ReadCloser, error)) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		if w.http2Conn() != nil {
			return nil, errStreamEnded
		}
		return getBody()
	}
}

// replayHeaders make net/http replay a request over HTTP/1, even when blank.
var replayHeaders = [...]string{keyHeader, "X-" + keyHeader}

func hasReplayHeader(h http.Header) bool {
	return slices.ContainsFunc(replayHeaders[:], func(name string) bool { return h[name] != nil })
}

// stopReplay cancels an attempt for which net/http seeks another connection, where
// that would do harm, and reports whether it has. next is that connection, if
// known. The caller holds w.mu.
func (w *watch) stopReplay(next net.Conn) bool {
	switch {
	case w.cancel == nil:
		return false
	case hasBody(&w.req):
		// With no GetBody, this follows only a connection that took no more streams.
		// net/http has closed the body by then, but would send it.
		if w.stage != connected || w.conns > 1 {
			return false
		}
		w.stopped = errConnRetired
	case w.stage != written || !w.http2:
		return false
	case w.mayReplay:
		w.mayReplay, w.stage = false, idle
		return false
	case sameConn(next, w.conn):
		// net/http does not use a connection again after PROTOCOL_ERROR or GOAWAY. So
		// the same one proves the third cause of a replay, a refused stream.
		w.stopped = errStreamRefused
	default:
		w.stopped = errStreamEnded
	}
	w.cancel(w.stopped)
	return true
}

func sameConn(a, b net.Conn) bool { return a != nil && reflect.ValueOf(a).Comparable() && a == b }

// notProcessedMessages are net/http's words for a request that had a connection,
// but that it did not write or the server passed over.
var notProcessedMessages = [...]string{
	"; REFUSED_STREAM; received from peer",
	"http2: Transport received Server's graceful shutdown GOAWAY",
	"http2: Transport received GOAWAY from server",
	"http2: client conn could not be established",
	"net/http: cannot rewind body after connection loss", // the HTTP/2 connection took no more streams
	"http: server closed idle connection",
}

func notProcessed(err error) bool {
	text := err.Error()
	return slices.ContainsFunc(notProcessedMessages[:], func(words string) bool { return strings.Contains(text, words) })
}
