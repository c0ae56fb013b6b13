package neterr

import (
	"net/url"
	"slices"
	"strings"
)

// httpLosses begin net/http's messages for a connection or an HTTP/2 stream that
// the server ended early. These errors have no exported type.
var httpLosses = [...]string{
	"http: server closed idle connection",
	"http2: server sent GOAWAY and closed the connection",
	"http2: Transport received ", // GOAWAY
	"http2: Transport: cannot retry err ",
	"http2: client connection lost",
	"http2: client conn ", // is closed, not usable, could not be established
	"net/http: cannot rewind body after connection loss",
}

// LostByHTTP reports whether err itself is net/http's error for a connection or
// stream that was lost. HTTP/1 gives an EOF or a reset for the same faults.
func LostByHTTP(err error) bool {
	text := err.Error()
	if strings.HasPrefix(text, "stream error: ") {
		return strings.HasSuffix(text, "received from peer")
	}
	return slices.ContainsFunc(httpLosses[:], func(start string) bool { return strings.HasPrefix(text, start) })
}

// WriteRedirectFailed reports whether err is an http.Client's own error for a
// redirect loop or a bad Location, in answer to a request other than GET or HEAD.
// The server may have acted on that request, and no transport sees this error.
func WriteRedirectFailed(err *url.Error) bool {
	if err.Op == "Get" || err.Op == "Head" || err.Err == nil {
		return false
	}
	if _, wraps := err.Err.(interface{ Unwrap() error }); wraps { // neither error wraps another
		return false
	}
	text := err.Err.Error()
	return text == "stopped after 10 redirects" || strings.HasPrefix(text, "failed to parse Location header ")
}
