package retryhttp_test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestTLSWithNothingInCommonGetsOneAttempt(t *testing.T) {
	for name, spoil := range map[string]func(server, client *tls.Config){
		"the server is too old": func(s, c *tls.Config) { s.MaxVersion, c.MinVersion = tls.VersionTLS12, tls.VersionTLS13 },
		"the client is too old": func(s, c *tls.Config) { s.MinVersion, c.MaxVersion = tls.VersionTLS13, tls.VersionTLS12 },
		"curves":                func(_, c *tls.Config) { c.CurvePreferences = []tls.CurveID{tls.X25519} },
		"protocols":             func(_, c *tls.Config) { c.NextProtos = []string{"other"} },
		"no version at all":     func(_, c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS13, tls.VersionTLS12 },
	} {
		s, seen := withTLS.serve(t, statuses(200)), new(hooks)
		spoil(s.TLS, s.base.TLSClientConfig)
		err := send(s.transportWith(seen.option()), request(t, "GET", s.URL, nil)).err
		require.True(t, retry.IsPermanent(err), "%s: %v", name, err)
		require.Empty(t, seen.retries.all(), name)
	}
}

func TestATLSServerInTroubleIsRetried(t *testing.T) {
	s := withTLS.serve(t, statuses(200))
	s.TLS.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, io.EOF }
	require.ErrorIs(t, s.get(t).err, retry.ErrMaxRetries)
}

func TestAProxyThatRefusesUsGetsOneAttempt(t *testing.T) {
	target := withTLS.serve(t, statuses(200))
	for status, retried := range map[int]bool{407: false, 403: false, 405: false, 429: true, 502: true, 503: true} {
		proxy := http1.serve(t, statuses(status))
		target.base.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()})
		require.Error(t, target.get(t).err)
		require.Equal(t, attemptsIf(retried), proxy.received(), status)
	}
}

func TestASOCKSProxyThatRefusesUsGetsOneAttempt(t *testing.T) {
	target := withTLS.serve(t, statuses(200))
	for name, c := range map[string]struct {
		replies string
		retried bool
	}{
		"no method":      {"\x05\xff", false},
		"wrong password": {"\x05\x02" + "\x01\x01", false},
		"ruleset":        {"\x05\x00" + "\x05\x02\x00\x01", false},
		"target is down": {"\x05\x00" + "\x05\x05\x00\x01", true},
	} {
		proxy, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		var conns list[bool]
		go func() {
			for conn, err := proxy.Accept(); err == nil; conn, err = proxy.Accept() {
				conns.add(true)
				_, _ = io.WriteString(conn, c.replies)
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}
		}()
		target.base.Proxy = http.ProxyURL(&url.URL{Scheme: "socks5", Host: proxy.Addr().String(), User: url.UserPassword("a", "b")})
		require.Error(t, target.get(t).err)
		require.Len(t, conns.all(), attemptsIf(c.retried), name)
		proxy.Close()
	}
}
