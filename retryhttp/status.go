package retryhttp

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A StatusError is a response whose status is worth a retry. Conditions and
// hooks see it; the caller gets the response itself.
type StatusError struct {
	Code int

	hint time.Duration
}

// Error gives the status, and nothing else of the request or the response.
func (e *StatusError) Error() string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(e.Code) + " " + http.StatusText(e.Code))
}

// RetryAfter returns the hint in the response's Retry-After header, or zero.
func (e *StatusError) RetryAfter() time.Duration { return e.hint }

// CheckStatus is the default [Transport.Check]. It returns a *[StatusError] for
// 408, 425, 429, 500, 502, 503 and 504. It does so for 409 only where a
// Transport has sent a keyed request again, since it then means that the server
// is still at work on the earlier one.
func CheckStatus(resp *http.Response) error {
	switch resp.StatusCode {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests,
		http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
	case http.StatusConflict:
		if !resentWithKey(resp.Request) {
			return nil
		}
	default:
		return nil
	}
	return &StatusError{Code: resp.StatusCode, hint: retryAfter(resp.Header)}
}
