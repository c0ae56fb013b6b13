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
	defaultPort := ":80"
	if u.Scheme == "https" {
		defaultPort = ":443"
	}
	return host{Scheme: u.Scheme, Host: strings.ToLower(strings.TrimSuffix(u.Host, defaultPort))}
}

type host struct{ Scheme, Host string }

func sameOrigin(a, b *url.URL) bool {
	port := defaultPorts[a.Scheme]
	return a.Scheme == b.Scheme && cmp.Or(a.Port(), port) == cmp.Or(b.Port(), port) && sameHost(a.Hostname(), b.Hostname())
}

// sameHost ignores the case of ASCII alone. Unicode would fold some names
// together that DNS tells apart, such as those with σ and ς.
func sameHost(a, b string) bool {
	return a == b || strings.EqualFold(a, b) && !strings.ContainsFunc(a+b, func(r rune) bool { return r > 0x7f })
}
