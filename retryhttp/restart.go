package retryhttp

import (
	"context"
	"io"
	"net/http"

	"github.com/retry/retry"
)

// unsafeToRestart reports whether an outer call, which would begin again with
// the caller's request, could apply it twice: it is not repeatable, would get a
// new key, or is a POST that redirected to this request.
func (c *call) unsafeToRestart() bool {
	if c.scope.idempotent {
		return false
	}
	if c.reached && (!c.repeatable || c.key != "") {
		return true
	}
	for hop := c.req.Response; hop != nil && hop.Request != nil; hop = hop.Request.Response {
		if ok, _ := repeatable(hop.Request); !ok && !keepsMethod(hop) {
			return true
		}
	}
	return false
}

// guard keeps an outer call from an unsafe repeat when resp's body breaks off.
func (c *call) guard(resp *http.Response) {
	// An upgraded connection must stay an io.Writer.
	if !c.unsafeToRestart() || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		return
	}
	var body *finalBody
	if c.watch != nil {
		body = &c.watch.body
	} else {
		body = new(finalBody)
	}
	body.ReadCloser, resp.Body = resp.Body, body
}

// A finalBody is a response's body whose failure is permanent.
type finalBody struct{ io.ReadCloser }

// Read leaves a cancellation bare: it ends an outer call anyway, and
// httputil.ReverseProxy knows it by ==.
func (b *finalBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF && err != context.Canceled { //nolint:errorlint // as their readers compare them
		err = showTimeout(retry.Permanent(err))
	}
	return n, err
}
