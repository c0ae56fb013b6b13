package retryhttp

import (
	"net/http"
	"strings"
	"time"
)

// settledAge is how long before a response its file must have last changed for
// Last-Modified to identify it. The date has whole seconds, and may come from
// another clock than Date does.
const settledAge = time.Minute

// A validator identifies one version of a file.
type validator struct {
	value string // an ETag, or else a Last-Modified
	date  string // with a Last-Modified, the response's Date
}

// validatorOf returns a response's validator, if it may be a strong one.
// Beside a weak ETag, a date is not allowed to stand in.
func validatorOf(h http.Header) (v validator, ok bool) {
	if etag := first(h, "Etag"); etag != "" {
		return validator{value: etag}, len(etag) > 2 && etag[0] == '"' && strings.HasSuffix(etag, `"`)
	}
	if v.value = first(h, "Last-Modified"); v.value != "" {
		v.date = first(h, "Date")
	}
	return v, v.date != ""
}

// strong finishes what validatorOf began. Dates are slow to parse, so that
// waits until a download breaks off.
func (v validator) strong() bool {
	if v.date == "" {
		return true
	}
	modified, err1 := parseDate(v.value)
	sent, err2 := parseDate(v.date)
	return err1 == nil && err2 == nil && sent.Sub(modified) >= settledAge
}

// first is Header.Get for a name that is already canonical.
func first(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
