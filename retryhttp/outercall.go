package retryhttp

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/phrase"
)

// ErrOutcomeUnknown is matched by the error of a request that may or may not
// have taken effect, and must not be sent again. One case is a POST whose
// connection was lost. Another is a conditional write whose retry was rejected,
// perhaps because the lost attempt had succeeded. The error is [retry.Permanent].
var ErrOutcomeUnknown = errors.New("retryhttp: the request's outcome is unknown")

// unsafeToRestart reports whether an outer call, which would begin again with
// the caller's request, could do harm.
func (c *call) unsafeToRestart() bool {
	return c.mayHaveApplied() || c.req.Response != nil && c.redirectedFromWrite()
}

// mayHaveApplied reports whether an attempt may have taken effect, and the
// request is not repeatable, would get a new key, or would fail its own condition.
func (c *call) mayHaveApplied() bool {
	return c.reached && (c.conditional || !c.scope.idempotent && (!c.repeatable || c.key != ""))
}

// redirectedFromWrite reports whether a request that must not be repeated took
// effect, and then redirected to this one.
func (c *call) redirectedFromWrite() bool {
	for hop := c.req.Response; hop != nil && hop.Request != nil; hop = hop.Request.Response {
		t := traitsOf(hop.Request)
		if !keepsMethod(hop) && (t.conditional || !t.repeatable && !c.scope.idempotent) {
			return true
		}
	}
	return false
}

// notRepeatable marks err so that no outer call retries it. When Client.Timeout
// fires only the message survives, so the core also knows the error by its words.
func notRepeatable(err error, outcomeUnknown bool) error {
	return showTimeout(&notRepeatableError{retry.Permanent(err), outcomeUnknown})
}

type notRepeatableError struct {
	cause          error
	outcomeUnknown bool
}

func (e *notRepeatableError) Error() string {
	return e.cause.Error() + " (" + phrase.NotRepeatable + ")"
}

func (e *notRepeatableError) Unwrap() error { return e.cause }

func (e *notRepeatableError) Is(target error) bool {
	return e.outcomeUnknown && target == ErrOutcomeUnknown
}

// guardBody keeps an outer call from repeating the request when resp's body
// breaks off.
func (c *call) guardBody(resp *http.Response) {
	if !wrappable(resp) {
		return
	}
	var body *guardedBody
	if c.watch != nil {
		body = &c.watch.body
	} else {
		body = new(guardedBody)
	}
	// Only a server's request has a RequestURI, and http.Client refuses one.
	*body = guardedBody{ReadCloser: resp.Body, proxied: c.req.RequestURI != ""}
	resp.Body = body
}

// wrappable reports whether resp has a body to wrap. An upgraded connection is
// none, and must stay an io.Writer.
func wrappable(resp *http.Response) bool {
	return resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols
}

// A guardedBody is a response's body whose failure is permanent.
type guardedBody struct {
	io.ReadCloser
	proxied bool // httputil.ReverseProxy logs a cancellation unless it comes bare
}

//nolint:errorlint // as their readers compare them
func (b *guardedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == nil || err == io.EOF || b.proxied && err == context.Canceled {
		return n, err
	}
	return n, notRepeatable(err, false)
}
