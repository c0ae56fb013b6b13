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

// permanentMessages are the standard library's words for the failures that
// every attempt would meet. These errors have no type.
var permanentMessages = [...]string{
	// The request cannot be sent.
	"unsupported protocol scheme",
	"net/http: invalid ", // header, trailer or method
	"net/http: can't write control character",
	"http: nil Request.",
	"http: no Host in request URL",
	"invalid Host header",
	"http: ContentLength=",
	"http: Request.ContentLength=",
	"request body larger than specified content length",
	"request header list larger than peer's advertised limit",
	"invalid request :path",
	"invalid Connection request header",
	"invalid Transfer-Encoding request header",
	"invalid Upgrade request header",
	"invalid Trailer key",

	// The two sides have no TLS in common, or ours is set up wrongly.
	"tls: server selected unsupported protocol version",
	"tls: server chose an unconfigured cipher suite",
	"tls: server selected unadvertised ALPN protocol",
	"tls: failed to parse certificate from server",
	"tls: no supported ", // versions or curves
	"tls: invalid NextProtos value",
	"tls: either ServerName or InsecureSkipVerify must be specified",

	// A SOCKS proxy refuses our credentials or the target.
	"no acceptable authentication methods",
	"unsupported authentication method",
	"username/password authentication failed",
	"invalid username/password",
	"connection not allowed by ruleset",
	"command not supported",
	"address type not supported",
}

// passingAlerts are the TLS alerts that come from damage on the way or from a
// server in trouble. Every other one rejects what we offered.
var passingAlerts = [...]tls.AlertError{
	10, // unexpected_message
	20, // bad_record_mac
	21, // decryption_failed
	22, // record_overflow
	30, // decompression_failure
	50, // decode_error
	51, // decrypt_error
	80, // internal_error
	90, // user_canceled
}

// cannotHeal reports whether every attempt would end in err.
func cannotHeal(err error) bool {
	if retry.IsType[*tls.CertificateVerificationError](err) || retry.IsType[x509.UnknownAuthorityError](err) ||
		retry.IsType[x509.HostnameError](err) || retry.IsType[x509.CertificateInvalidError](err) ||
		retry.IsType[*net.AddrError](err) {
		return true
	}
	text := err.Error()
	if _, alert, ok := strings.Cut(text, "remote error: "); ok && strings.HasPrefix(alert, "tls: ") {
		return !slices.ContainsFunc(passingAlerts[:], func(a tls.AlertError) bool { return strings.HasPrefix(alert, a.Error()) })
	}
	return proxyRefused(err) || slices.ContainsFunc(permanentMessages[:], func(words string) bool { return strings.Contains(text, words) })
}

// proxyRefused reports whether err is a proxy's answer to CONNECT with a status
// that is not worth a retry. net/http keeps only the status's text.
func proxyRefused(err error) bool {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	text := strings.TrimSpace(err.Error())
	for code := http.StatusBadRequest; code <= http.StatusNetworkAuthenticationRequired; code++ {
		if text != "" && strings.EqualFold(text, http.StatusText(code)) {
			return !retryable(code)
		}
	}
	return false
}

// notTLS reports whether the server does not speak TLS. That cannot heal either,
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
