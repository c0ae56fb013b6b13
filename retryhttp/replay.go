package retryhttp

import (
	"errors"
	"io"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/retry/retry"
)

// net/http replays some requests by itself. Over HTTP/2 it replays any request
// whose stream was reset with PROTOCOL_ERROR, without limit, though the server
// may have acted on it. Over HTTP/1 it replays any request with a key header
// whose reused connection was lost. This file keeps it from both.

var (
	errStreamRefused = retry.Transient(errors.New("retryhttp: the server refused the HTTP/2 stream"))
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
// be its own. Prepare may remove the body.
func (c *call) mayNeedCancel() bool {
	return (!hasBody(c.req) || c.t.Prepare != nil) && c.t.mayUseHTTP2(c.req)
}

// preventReplay changes w's request so that net/http does not replay it, except
// over HTTP/1 where that is safe. limit may be nil.
func (c *call) preventReplay(w *watch, limit *attemptLimit) {
	req := &w.req
	http2 := c.t.mayUseHTTP2(req)
	// A key is false if it is blank, or a redirect has taken it to another server.
	falseKey := !c.repeatable && hasReplayHeader(req.Header) && !traitsOf(req).repeatable
	if hasBody(req) {
		if http2 || falseKey {
			req.GetBody = nil
		}
		if http2 && !isNopCloser(req.Body) {
			w.upload.body = req.Body
			req.Body = &w.upload
		}
		return
	}
	if http2 && limit != nil {
		// One replay of an idempotent request hides a routine GOAWAY from the policy.
		w.cancel, w.mayReplay = limit.cancel, !c.needsWatch
	}
	if falseKey { // net/http looks only for the canonical names
		req.Header = req.Header.Clone()
		for _, name := range replayHeaders {
			if values, ok := req.Header[name]; ok {
				delete(req.Header, name)
				req.Header[strings.ToLower(name)] = values
			}
		}
	}
}

// replayHeaders make net/http replay a request over HTTP/1, even when blank.
var replayHeaders = [...]string{keyHeader, "X-" + keyHeader}

func hasReplayHeader(h http.Header) bool {
	return slices.ContainsFunc(replayHeaders[:], func(name string) bool { return h[name] != nil })
}

// stopReplay cancels an attempt that seeks a connection after it has been sent
// over HTTP/2, and reports whether it did. next is that connection, if known.
// The caller holds w.mu.
func (w *watch) stopReplay(next net.Conn) bool {
	if w.cancel == nil || !w.http2 {
		return false
	}
	if w.mayReplay {
		w.mayReplay, w.http2 = false, false
		return false
	}
	// net/http does not use a connection again after PROTOCOL_ERROR or GOAWAY. So
	// the same one proves the third cause of a replay, a refused stream.
	if w.stopped = errStreamEnded; sameConn(next, w.conn) {
		w.stopped = errStreamRefused
	}
	w.cancel(w.stopped)
	return true
}

func sameConn(a, b net.Conn) bool { return a != nil && reflect.ValueOf(a).Comparable() && a == b }

// A lateClosingBody is a request's body that stays open, as long as it is unread,
// until Base returns. When an HTTP/2 connection turns out to take no more streams,
// net/http closes the body, and with no GetBody then sends it on another.
type lateClosingBody struct {
	body io.ReadCloser

	mu       sync.Mutex
	passOn   bool // Close takes effect at once
	closeDue bool
}

func (b *lateClosingBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	closed := b.closeDue
	b.passOn = true
	b.mu.Unlock()
	if closed {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.body.Read(p)
}

func (b *lateClosingBody) Close() error {
	b.mu.Lock()
	now := b.passOn
	b.closeDue = !now // a second Close takes the place of the first
	b.mu.Unlock()
	if !now {
		return nil
	}
	return b.body.Close()
}

// reopen undoes a Close that has not taken effect.
func (b *lateClosingBody) reopen() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closeDue = false
}

// baseReturned closes the body if that is due.
func (b *lateClosingBody) baseReturned() {
	b.mu.Lock()
	due := b.closeDue
	b.passOn, b.closeDue = true, false
	b.mu.Unlock()
	if due {
		_ = b.body.Close()
	}
}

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
