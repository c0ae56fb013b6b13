package retryhttp

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/retry/retry"
)

// malformed holds net/http's words for a request that it cannot send. These
// errors have no type.
var malformed = [...]string{
	"unsupported protocol scheme",
	"net/http: invalid ", // header, trailer or method
	"net/http: can't write control character",
	"http: nil Request.",
	"http: no Host in request URL",
	"http: invalid Host header",
	"http: ContentLength=",
	"http: Request.ContentLength=",
	"request body larger than specified content length",
	"invalid Connection request header",
	"invalid Transfer-Encoding request header",
	"invalid Upgrade request header",
	"invalid Trailer key",
}

// hopeless reports whether every attempt would end in err.
func hopeless(err error) bool {
	if retry.IsType[*tls.CertificateVerificationError](err) || retry.IsType[x509.UnknownAuthorityError](err) ||
		retry.IsType[x509.HostnameError](err) || retry.IsType[x509.CertificateInvalidError](err) ||
		retry.IsType[*net.AddrError](err) {
		return true
	}
	text := err.Error()
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return strings.Contains(text, "certificate") // a TLS alert: the server refused ours
	}
	return slices.ContainsFunc(malformed[:], func(words string) bool { return strings.Contains(text, words) })
}

// notTLS reports whether the server does not speak TLS. That is hopeless too,
// but http.Client explains it only if the error comes without a mark.
func notTLS(err error) bool { return retry.IsType[tls.RecordHeaderError](err) }

// canceled reports whether req's context or its Cancel channel has ended it.
func canceled(req *http.Request) bool {
	select {
	case <-req.Cancel: //nolint:staticcheck // Client.Timeout still uses it
		return true
	default:
		return req.Context().Err() != nil
	}
}
