package retryhttp

import (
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
	// A server that a redirect led to has made no promise about keys.
	if c.t.IdempotencyKeys && !c.keyed && (method == http.MethodPost || method == http.MethodPatch) && atOrigin(c.req) {
		c.key, c.keyed, c.repeatable = newKey(), true, true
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

// unsafeToRestart reports whether an outer call, which would begin again with
// the caller's request, could apply it twice although our own retries could
// not: it would get a new key, or repeat a POST that redirected to this request.
func (c *call) unsafeToRestart() bool {
	if c.scope.idempotent {
		return false
	}
	if c.key != "" && c.reached {
		return true
	}
	for hop := c.req.Response; hop != nil && hop.Request != nil; hop = hop.Request.Response {
		passedOn := hop.StatusCode == http.StatusTemporaryRedirect || hop.StatusCode == http.StatusPermanentRedirect
		if ok, _ := repeatable(hop.Request); !ok && !passedOn {
			return true
		}
	}
	return false
}
