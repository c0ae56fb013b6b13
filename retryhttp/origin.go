package retryhttp

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
)

// atOrigin reports whether no redirect on the way to req has left the first
// request's scheme, host and port. A redirect back to them does not count, since
// another server chose that URL.
func atOrigin(req *http.Request) bool {
	for hop := req.Response; hop != nil; hop = hop.Request.Response {
		if hop.Request == nil || !sameOrigin(hop.Request.URL, req.URL) {
			return false
		}
	}
	return true
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// hostOf returns u's scheme, host and port, written the same way for each URL of
// a server.
func hostOf(u *url.URL) host {
	if u == nil {
		return host{}
	}
	return host{u.Scheme, strings.ToLower(u.Hostname()), portOf(u)}
}

type host struct{ scheme, name, port string }

func portOf(u *url.URL) string { return cmp.Or(u.Port(), defaultPorts[u.Scheme]) }

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && portOf(a) == portOf(b) && sameHost(a.Hostname(), b.Hostname())
}

// sameHost ignores the case of ASCII alone. Unicode would fold some names
// together that DNS tells apart, such as those with σ and ς.
func sameHost(a, b string) bool {
	return a == b || strings.EqualFold(a, b) && !strings.ContainsFunc(a+b, func(r rune) bool { return r > 0x7f })
}
