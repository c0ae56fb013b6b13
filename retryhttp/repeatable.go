package retryhttp

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
)

const keyHeader = "Idempotency-Key"

// traits is what a request's method and headers say about repeating it.
type traits struct {
	repeatable  bool
	hasKey      bool // an idempotency key, which counts only at the first request's origin
	conditional bool // a write with a precondition, such as If-Match
	needsWatch  bool // what follows an attempt depends on whether it was sent
}

// classify settles whether the request may be repeated, and makes its key.
func (c *call) classify() {
	method := c.req.Method
	if method == http.MethodGet || method == http.MethodHead {
		c.repeatable = true
		return
	}
	c.traits = traitsOf(c.req)
	c.repeatable = c.repeatable || c.scope.idempotent
	// After a 307 or 308, what an attempt before the redirect did still counts.
	// Under another key, or none, it would be done again.
	if n := noteOn(c.req.Response); n != nil {
		c.reached, c.key = n.reached, n.key
	}
	if c.t.IdempotencyKeys && !c.hasKey && (method == http.MethodPost || method == http.MethodPatch) && atOrigin(c.req) {
		c.repeatable = true
		if c.key == "" {
			c.key = newKey()
		}
	}
}

func traitsOf(req *http.Request) (t traits) {
	safe := safeMethod(req.Method)
	idempotent := safe || req.Method == http.MethodPut || req.Method == http.MethodDelete
	marked := false
	for name, values := range req.Header {
		switch {
		case !isKeyHeader(name):
			t.conditional = t.conditional || isPrecondition(name)
		case len(values) == 0:
			marked = true // net/http's way to mark a request without sending a key
		case strings.Trim(values[0], " \t\"") != "":
			t.hasKey = true
		}
	}
	t.conditional = !safe && (t.conditional || hasPreconditionInQuery(req))
	// A server that a redirect leads to has promised nothing about keys.
	t.repeatable = idempotent || marked || t.hasKey && atOrigin(req)
	t.needsWatch = !idempotent || t.hasKey || t.conditional
	return t
}

// safeMethod reports whether IANA's registry marks a method as safe.
func safeMethod(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "PRI", "PROPFIND", "QUERY", "REPORT", "SEARCH":
		return true
	default:
		return false
	}
}

// isKeyHeader knows the two names that net/http does.
func isKeyHeader(name string) bool {
	return len(name) >= len(keyHeader) && (strings.EqualFold(name, keyHeader) || strings.EqualFold(name, "X-"+keyHeader))
}

// isPrecondition reports whether "if" is a word of a header's name, as in
// If-Match and X-Goog-If-Generation-Match.
func isPrecondition(name string) bool {
	for word := range strings.SplitSeq(name, "-") {
		if len(word) == 2 && strings.EqualFold(word, "if") {
			return true
		}
	}
	return false
}

// hasPreconditionInQuery knows the form of Google Cloud Storage's JSON API.
func hasPreconditionInQuery(req *http.Request) bool {
	return req.URL != nil && (strings.Contains(req.URL.RawQuery, "ifGeneration") || strings.Contains(req.URL.RawQuery, "ifMetageneration"))
}

// newKey returns a random UUID. The header's draft standard asks for quotes
// around it, but many servers refuse those.
func newKey() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// keepsMethod reports whether resp is a redirect that sends the same request
// elsewhere.
func keepsMethod(resp *http.Response) bool {
	return resp.StatusCode == http.StatusTemporaryRedirect || resp.StatusCode == http.StatusPermanentRedirect
}
