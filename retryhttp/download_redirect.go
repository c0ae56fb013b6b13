package retryhttp

import (
	"errors"
	"net/http"
	"slices"
	"time"
)

// maxRedirects is http.Client's own limit.
const maxRedirects = 10

var (
	errOtherOrigin      = errors.New("the first URL now redirects to another origin")
	errTooManyRedirects = errors.New("the first URL now redirects too often")
)

// urlExpired reports whether o is what a signed URL gets once it has expired.
// Stores differ on the status.
func urlExpired(o outcome) bool {
	if o.resp == nil {
		return false
	}
	switch o.resp.StatusCode {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone:
		status, ok := errors.AsType[*StatusError](o.err)
		return !ok || status.RetryAfter() == 0 // one with a hint is a rate limit
	default:
		return isRedirectToFollow(o)
	}
}

// isRedirectToFollow reports whether o is a redirect that Check accepted.
func isRedirectToFollow(o outcome) bool {
	return errors.Is(o.err, errNotPartial) && o.resp != nil && o.resp.StatusCode/100 == 3 && first(o.resp.Header, "Location") != ""
}

// redirectChain returns the requests that led to req, first to last. It returns
// nil if there was no redirect, or one of them is not safe to send again.
func redirectChain(req *http.Request) []*http.Request {
	if req.Response == nil {
		return nil
	}
	chain := []*http.Request{req}
	for req.Response != nil {
		if req = req.Response.Request; req == nil || !isPlainGet(req) {
			return nil
		}
		chain = append(chain, req)
	}
	slices.Reverse(chain)
	return chain
}

// renewURL asks the first URL of a redirected download for the rest, after the
// last one has expired.
//
// A transport cannot see the client's CheckRedirect or cookie jar. So it goes
// only to the origins that the client went to, in the same order, and sends each
// the headers that the client sent it.
func (d *download) renewURL(c *call, expired outcome, n int, timeout time.Duration) outcome {
	chain := redirectChain(d.req)
	if chain == nil {
		return expired
	}
	o, hop, url := expired, 0, chain[0].URL
	for range maxRedirects {
		discard(c.req.Context(), o.resp)
		target := chain[hop].WithContext(d.req.Context())
		target.URL, target.Cancel = url, d.req.Cancel //nolint:staticcheck // Client.Timeout still uses it
		if o = d.ask(c, target, true, n, timeout); !isRedirectToFollow(o) {
			// Files of one size that were written together have the same date.
			if o.err == nil && url.Path != d.target.URL.Path && d.version.dateOnly(d.owed.size) {
				o.err, o.last = errOtherFile, true
			}
			return o
		}

		var err error
		if url, err = url.Parse(first(o.resp.Header, "Location")); err != nil {
			return o
		}
		atURL := func(req *http.Request) bool { return sameOrigin(req.URL, url) }
		if ahead := slices.IndexFunc(chain[hop+1:], atURL); ahead >= 0 {
			hop += 1 + ahead
		} else if !atURL(chain[hop]) {
			o.err = errOtherOrigin
			return o
		}
	}
	o.err = errTooManyRedirects
	return o
}
