package retryhttp

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry"
)

const (
	statusClientClosed = 499 // a gateway's word for a request that was cancelled under way
	statusOverloaded   = 529 // as LLM APIs send it
)

// A StatusError is a response whose status is a failure. Conditions and hooks
// see it; the caller gets the response itself.
type StatusError struct {
	Code int

	hint    time.Duration
	noRetry bool // a retry would get the same answer
}

// Error gives the status, and nothing else of the request or the response.
func (e *StatusError) Error() string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(e.Code) + " " + http.StatusText(e.Code))
}

// RetryAfter returns the hint in the response's headers, or zero.
func (e *StatusError) RetryAfter() time.Duration { return e.hint }

// ErrorType returns the status, such as "503", for telemetry.
func (e *StatusError) ErrorType() string { return strconv.Itoa(e.Code) }

// Health returns what the status shows a [retry.Pacer] of the server.
func (e *StatusError) Health() retry.Health { return healthOf(e.Code, e.hint > 0) }

func healthOf(code int, hasWait bool) retry.Health {
	switch {
	case code == http.StatusTooManyRequests, code == http.StatusForbidden && hasWait:
		return retry.Limited
	case code == statusOverloaded:
		return retry.Failing | retry.Limited
	case code >= http.StatusInternalServerError:
		return retry.Failing
	default:
		return retry.Healthy
	}
}

// CheckStatus is the default [Transport.Check]. It returns an error that holds
// a *[StatusError] for each response that the package's table retries, and for
// any other 5xx that came through a [Transport].
//
// On a response that a Transport has returned, the error carries the same marks
// as that of [Err], so it is safe to return from an outer call. On any other
// response it has no mark.
func CheckStatus(resp *http.Response) error {
	n := noteOn(resp)
	if n == nil {
		if failure := statusFailure(resp, false); failure != nil && (retryable(resp.StatusCode) || !failure.noRetry) {
			return failure
		}
		return nil
	}
	failure := statusFailure(resp, n.resentWithKey)
	if failure == nil {
		return nil
	}
	return n.marked(failure)
}

// statusFailure returns the failure that resp is, or nil. resentWithKey says
// that its request has an idempotency key and was sent before: a 409 then means
// that the server is still at work on the earlier one.
func statusFailure(resp *http.Response, resentWithKey bool) *StatusError {
	code := resp.StatusCode
	if code < http.StatusBadRequest {
		return nil
	}
	hint, hinted := hintOf(resp.Header)
	worthRetry := retryable(code) || code == http.StatusForbidden && hinted || code == http.StatusConflict && resentWithKey
	advice := adviceOf(resp.Header)
	if advice == adviceRetry || advice == adviceRetryIfRepeatable {
		worthRetry = true
	}
	if !worthRetry && code/100 != 5 {
		return nil
	}
	return &StatusError{Code: code, hint: hint, noRetry: !worthRetry || advice == adviceStop}
}

// retryable reports whether a status tends to pass, whatever its headers.
func retryable(code int) bool {
	switch code {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, statusOverloaded,
		http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	default:
		return 520 <= code && code <= 524 // Cloudflare lost or could not reach the origin
	}
}

// refusal reports whether resp says that the server did not act on the request.
// A 408 does not: timeout middleware sends it while the handler runs on.
func refusal(resp *http.Response) bool {
	code := resp.StatusCode
	if code < http.StatusBadRequest {
		return false
	}
	switch adviceOf(resp.Header) {
	case adviceRetry:
		return true
	case adviceRetryIfRepeatable:
		return false
	default:
		return code == statusOverloaded || code/100 == 4 && code != http.StatusRequestTimeout && code != statusClientClosed
	}
}

// An advice is what a response's headers say about a retry. It outranks the status.
type advice uint8

const (
	adviceNone advice = iota
	adviceStop
	adviceRetry
	adviceRetryIfRepeatable // Stripe presumes an idempotency key
)

func adviceOf(h http.Header) advice {
	generic, stripe := strings.TrimSpace(first(h, "X-Should-Retry")), strings.TrimSpace(first(h, "Stripe-Should-Retry"))
	switch {
	case strings.EqualFold(generic, "false"), strings.EqualFold(stripe, "false"):
		return adviceStop
	case strings.EqualFold(generic, "true"):
		return adviceRetry
	case strings.EqualFold(stripe, "true"):
		return adviceRetryIfRepeatable
	default:
		return adviceNone
	}
}

// Refused marks a failure from [Transport.Check] as one on which the server did
// not act, so that any request may be repeated. It gives nil for nil, and
// changes neither the message nor [errors.Is].
func Refused(err error) error {
	if err == nil {
		return nil
	}
	return &refusedError{err}
}

type refusedError struct{ error }

func (e *refusedError) Unwrap() error { return e.error }

func markedRefused(err error) bool { return retry.IsType[*refusedError](err) }
