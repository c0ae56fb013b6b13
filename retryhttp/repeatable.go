package retryhttp

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
)

const keyHeader = "Idempotency-Key"

// classify settles whether the request may be repeated, and makes its key.
func (c *call) classify() {
	method := c.req.Method
	if method == http.MethodGet || method == http.MethodHead {
		c.repeatable = true
		return
	}
	c.repeatable, c.keyed = repeatable(c.req)
	c.repeatable = c.repeatable || c.scope.idempotent
	if !c.t.IdempotencyKeys || c.keyed || method != http.MethodPost && method != http.MethodPatch {
		return
	}
	c.key = keyPassedOn(c.req)
	c.reached = c.key != ""
	if atOrigin(c.req) { // any other server has made no promise about keys
		c.keyed, c.repeatable = true, true
		if c.key == "" {
			c.key = newKey()
		}
	}
}

// repeatable reports whether req's method or headers allow a repeat, and
// whether it has a key.
func repeatable(req *http.Request) (ok, keyed bool) {
	for name, values := range req.Header {
		if !isKeyHeader(name) {
			continue
		}
		if len(values) == 0 {
			ok = true // net/http's way to mark a request without sending a key
		} else if strings.Trim(values[0], " \t\"") != "" {
			return true, true
		}
	}
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete, "QUERY":
		return true, false
	default:
		return ok, false
	}
}

// isKeyHeader knows the two names that net/http does.
func isKeyHeader(name string) bool {
	return len(name) >= len(keyHeader) && (strings.EqualFold(name, keyHeader) || strings.EqualFold(name, "X-"+keyHeader))
}

// newKey returns a random UUID in quotes, as the header's syntax asks.
func newKey() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf(`"%x-%x-%x-%x-%x"`, b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// A usedKey finds, in a context, the key that this redirect passes on.
type usedKey struct{ redirect *http.Response }

// passKeyOn gives the next hop of a redirect the key that we made. Under another
// key, or none, what an earlier attempt did would be done again.
func (c *call) passKeyOn(resp *http.Response) {
	resp.Request = c.req.WithContext(context.WithValue(c.req.Context(), usedKey{resp}, c.key))
}

// keyPassedOn returns the key that the previous hop passed on to req, if any.
func keyPassedOn(req *http.Request) (key string) {
	if hop := req.Response; hop != nil && hop.Request != nil {
		key, _ = hop.Request.Context().Value(usedKey{hop}).(string)
	}
	return key
}

// keepsMethod reports whether resp is a redirect that sends the same request
// elsewhere.
func keepsMethod(resp *http.Response) bool {
	return resp.StatusCode == http.StatusTemporaryRedirect || resp.StatusCode == http.StatusPermanentRedirect
}
