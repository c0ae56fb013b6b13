package retryhttp_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// A kind is a sort of request.
type kind struct {
	method     string
	header     http.Header
	marked     bool
	repeatable bool
	keyed      bool
}

var kinds = map[string]kind{
	"GET":           {method: "GET", repeatable: true},
	"HEAD":          {method: "HEAD", repeatable: true},
	"OPTIONS":       {method: "OPTIONS", repeatable: true},
	"TRACE":         {method: "TRACE", repeatable: true},
	"PUT":           {method: "PUT", repeatable: true},
	"DELETE":        {method: "DELETE", repeatable: true},
	"QUERY":         {method: "QUERY", repeatable: true},
	"PROPFIND":      {method: "PROPFIND", repeatable: true},
	"REPORT":        {method: "REPORT", repeatable: true},
	"SEARCH":        {method: "SEARCH", repeatable: true},
	"POST":          {method: "POST"},
	"PATCH":         {method: "PATCH"},
	"LOCK":          {method: "LOCK"},
	"marked":        {method: "POST", marked: true, repeatable: true},
	"key":           {method: "POST", header: header("Idempotency-Key", `"a"`), repeatable: true, keyed: true},
	"X key":         {method: "POST", header: header("X-Idempotency-Key", "a"), repeatable: true, keyed: true},
	"lowercase key": {method: "PATCH", header: http.Header{"idempotency-key": {"a"}}, repeatable: true, keyed: true},
	"unsent key":    {method: "POST", header: http.Header{"Idempotency-Key": nil}, repeatable: true},
	"blank key":     {method: "POST", header: header("Idempotency-Key", " ")},
}

func (k kind) request(t *testing.T, url string) *http.Request {
	req := request(t, k.method, url, strings.NewReader("payload"))
	if k.header != nil {
		req.Header = k.header
	}
	if k.marked {
		req = req.WithContext(retryhttp.Idempotent(req.Context()))
	}
	return req
}

func attemptsIf(retried bool) int {
	if retried {
		return 3
	}
	return 1
}

func TestAStatusIsRetriedOnlyWhereThatIsSafe(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
			var status int
			_, _ = fmt.Sscanf(r.URL.Path, "/%d", &status)
			statuses(status)(w, r, n)
		})
		for name, k := range kinds {
			for status, retried := range map[int]bool{
				425: true, 429: true, 529: true,
				408: k.repeatable, 520: k.repeatable, 522: k.repeatable, 524: k.repeatable,
				500: k.repeatable, 502: k.repeatable, 503: k.repeatable, 504: k.repeatable,
				200: false, 400: false, 401: false, 404: false, 409: false, 499: false, 501: false, 505: false, 525: false, 526: false,
			} {
				s.hits.Store(0)
				got := send(s.transport, k.request(t, fmt.Sprint(s.URL, "/", status)))
				require.Equal(t, attemptsIf(retried), s.received(), "%s, %d", name, status)
				last := fmt.Sprint("reply ", s.received())
				if k.method == "HEAD" {
					last = ""
				}
				got.requireIs(t, status, last)
			}
		}
	})
}

func TestAConflictIsRetriedOnlyOnARetryOfAKeyedRequest(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, statuses(429, 409, 201))
		for _, check := range []func(*http.Response) error{nil, retryhttp.CheckStatus} {
			s.transport.Check = check
			for name, k := range kinds {
				s.hits.Store(0)
				got := send(s.transport, k.request(t, s.URL))
				require.Equal(t, map[bool]int{true: 201, false: 409}[k.keyed], got.status, name)
			}
		}
	})
	require.NoError(t, retryhttp.CheckStatus(&http.Response{StatusCode: 409}))
}

func TestAConflictAfterAReplayByNetHTTPIsRetried(t *testing.T) {
	s := http1.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
		if n == 2 {
			_, _ = io.Copy(io.Discard, r.Body)
			hangUp()
		}
		statuses(200, 0, 409, 201)(w, r, n)
	})
	s.get(t).requireIs(t, 200, "reply 1")
	s.transport.Policy = quick(retry.MaxRetries(1))
	send(s.transport, kinds["key"].request(t, s.URL)).requireIs(t, 201, "reply 4")
}

func TestALostConnectionRepeatsOnlyARepeatableRequest(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, func(_ http.ResponseWriter, r *http.Request, _ int) {
			_, _ = io.Copy(io.Discard, r.Body)
			hangUp()
		})
		for name, k := range kinds {
			s.hits.Store(0)
			err := send(s.transport, k.request(t, s.URL)).err
			require.Equal(t, attemptsIf(k.repeatable), s.received(), name)
			require.Equal(t, k.repeatable, errors.Is(err, retry.ErrMaxRetries), name)
			require.Equal(t, !k.repeatable, retry.IsPermanent(err), name)
		}
	})
}

func TestAPostOnAReusedConnectionIsSentOnceEvenInsideAnOuterCall(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for name, body := range bodies {
			s := p.serve(t, func(_ http.ResponseWriter, r *http.Request, n int) {
				if _, _ = io.Copy(io.Discard, r.Body); n > 1 {
					hangUp()
				}
			})
			s.get(t).requireIs(t, 200, "")
			err := quick().Do(t.Context(), func(context.Context) error {
				req, _ := body.request(t, "POST", s.URL, "payload")
				return send(s.transport, req).err
			})
			require.Error(t, err, name)
			require.Equal(t, 2, s.received(), name)
			require.EqualValues(t, 1, s.conns.Load(), name)
		}
	})
}

func TestARefusedConnectionIsRetriedForAnyRequest(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, name := range []string{"GET", "POST", "key"} {
			s := p.serve(t, statuses(200))
			dials := s.refuseDials(t, 2)
			send(s.transport, kinds[name].request(t, s.URL)).requireIs(t, 200, "reply 1")
			require.EqualValues(t, 3, dials.Load())
		}
	})
}

func TestAPostThatNeverLeftIsNotPermanent(t *testing.T) {
	for _, keys := range []bool{false, true} {
		s := http1.serve(t, statuses(200))
		s.refuseDials(t, 3)
		s.transport.IdempotencyKeys = keys
		err := send(s.transport, kinds["POST"].request(t, s.URL)).err
		require.ErrorIs(t, err, retry.ErrMaxRetries)
		require.False(t, retry.IsPermanent(err))
	}
}

// net/http replays a request with a key, so here the dial error follows a POST
// that arrived.
func TestADialErrorAfterAReplayByNetHTTPProvesNothing(t *testing.T) {
	s := http1.serve(t, func(_ http.ResponseWriter, r *http.Request, n int) {
		if _, _ = io.Copy(io.Discard, r.Body); n == 2 {
			hangUp()
		}
	})
	dials := s.refuseDials(t, 0)
	dial := s.base.DialContext
	s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dials.CompareAndSwap(1, 2) {
			return nil, &net.OpError{Op: "dial", Err: errors.New("refused")}
		}
		return dial(ctx, network, addr)
	}
	s.get(t).requireIs(t, 200, "")
	s.transport.IdempotencyKeys, s.transport.Policy = true, quick(retry.MaxRetries(0))
	err := send(s.transport, kinds["POST"].request(t, s.URL)).err
	require.ErrorContains(t, err, "dial: refused")
	require.ErrorIs(t, err, retryhttp.ErrOutcomeUnknown)
	require.Equal(t, 2, s.received())
}

func TestABaseThatIgnoresTracesProvesNothing(t *testing.T) {
	attempts := 0
	base := fake(func(*http.Request) (*http.Response, error) {
		attempts++
		return nil, &net.OpError{Op: "dial", Err: errors.New("refused")}
	})
	require.Error(t, send(&retryhttp.Transport{Base: base}, request(t, "POST", fakeURL, nil)).err)
	require.Equal(t, 1, attempts)
}

func TestAnAttemptTimeoutRepeatsOnlyARepeatableRequest(t *testing.T) {
	eachProtocolAtOnce(t, func(t *testing.T, p protocol) {
		for _, name := range []string{"PUT", "POST"} {
			s := p.serve(t, func(_ http.ResponseWriter, r *http.Request, n int) {
				if _, _ = io.Copy(io.Discard, r.Body); n == 2 {
					stall(r)
				}
			})
			s.get(t).requireIs(t, 200, "") // no handshake falls within the timeout
			s.transport.Policy = quick(retry.AttemptTimeout(time.Second))
			got := send(s.transport, kinds[name].request(t, s.URL))
			if name == "PUT" {
				got.requireIs(t, 200, "")
				require.Equal(t, 3, s.received())
				continue
			}
			require.Equal(t, 2, s.received())
			require.ErrorIs(t, got.err, context.DeadlineExceeded)
			require.NotErrorIs(t, got.err, context.Canceled)
			require.True(t, os.IsTimeout(got.err))
			require.True(t, retry.IsPermanent(got.err))
		}
	})
}

func TestAPostWhoseDialTimesOutIsRetried(t *testing.T) {
	s := http1.serve(t, statuses(200))
	var dials atomic.Int32
	s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dials.Add(1) == 1 {
			<-t.Context().Done()
			return nil, t.Context().Err()
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	s.transport.Policy = quick(retry.AttemptTimeout(time.Second))
	t.Parallel()
	send(s.transport, kinds["POST"].request(t, s.URL)).requireIs(t, 200, "reply 1")
}

func TestWhatCannotHealIsNotRetried(t *testing.T) {
	faults := map[string]func(*server, *http.Request){
		"scheme":       func(_ *server, r *http.Request) { r.URL.Scheme = "gopher" },
		"no host":      func(_ *server, r *http.Request) { r.URL.Host = "" },
		"port":         func(_ *server, r *http.Request) { r.URL.Host = "127.0.0.1:99999" },
		"query":        func(_ *server, r *http.Request) { r.URL.RawQuery = "a\nb" },
		"header name":  func(_ *server, r *http.Request) { r.Header.Set("a b", "c") },
		"header value": func(_ *server, r *http.Request) { r.Header.Set("A", "b\nc") },
		"trailer":      func(_ *server, r *http.Request) { r.Trailer = header("A", "b\nc") },
		"length":       func(_ *server, r *http.Request) { r.ContentLength = 2 },
		"authority":    func(s *server, _ *http.Request) { s.base.TLSClientConfig.RootCAs = x509.NewCertPool() },
		"server name":  func(s *server, _ *http.Request) { s.base.TLSClientConfig.ServerName = "other.invalid" },
		"no client certificate": func(s *server, _ *http.Request) {
			s.TLS.ClientAuth = tls.RequireAnyClientCert
		},
	}
	// For these, net/http may report the connection's end in place of its cause.
	hidden := map[string]string{"no client certificate": "certificate", "length": "ContentLength"}
	for name, spoil := range faults {
		for _, method := range []string{"PUT", "POST"} {
			t.Run(name+"/"+method, func(t *testing.T) {
				s, seen := withTLS.serve(t, statuses(200)), new(hooks)
				s.transport.Policy = quick(seen.option())
				req := kinds[method].request(t, s.URL)
				spoil(s, req)
				cause, racy := hidden[name]
				if racy {
					s.transport.Policy = quick(seen.option(), retry.MaxRetries(50))
				}
				err := send(s.transport, req).err
				require.True(t, retry.IsPermanent(err), "%v", err)
				for _, e := range seen.retries.all() {
					require.True(t, racy, "%v", e.Err)
					require.NotContains(t, e.Err.Error(), cause)
				}
			})
		}
	}
}

func TestAServerWithoutTLSIsReportedAsWithoutUs(t *testing.T) {
	for _, method := range []string{"GET", "POST"} {
		s := http1.serve(t, statuses(200))
		err := send(s.transport, request(t, method, strings.Replace(s.URL, "http:", "https:", 1), nil)).err
		require.ErrorIs(t, err, http.ErrSchemeMismatch)
		require.EqualValues(t, 1, s.conns.Load())
	}
}

func TestOneKeyServesAllAttemptsOfARequest(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		var keys list[string]
		s := p.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
			keys.add(strings.Join(r.Header.Values("Idempotency-Key"), "|"))
			statuses(500, 409, 201, 200)(w, r, n)
		})
		s.transport.IdempotencyKeys = true
		req := kinds["POST"].request(t, s.URL)
		send(s.transport, req).requireIs(t, 201, "reply 3")
		require.Empty(t, req.Header)
		for _, name := range []string{"PATCH", "blank key", "key", "lowercase key", "PUT"} {
			require.NoError(t, send(s.transport, kinds[name].request(t, s.URL)).err)
		}

		got := keys.all()
		require.Equal(t, []string{got[0], got[0], got[0], got[3], got[4], `"a"`, "a", ""}, got)
		require.NotEqual(t, got[0], got[3])
		for _, key := range got[:5] {
			require.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, key)
		}
	})
}

func TestAnOuterCallDoesNotSendAPostAgainUnderANewKey(t *testing.T) {
	s := http1.serve(t, func(http.ResponseWriter, *http.Request, int) { hangUp() })
	s.transport.IdempotencyKeys = true
	err := quick().Do(t.Context(), func(context.Context) error {
		return send(s.transport, request(t, "POST", s.URL, nil)).err
	})
	require.ErrorIs(t, err, retry.ErrMaxRetries)
	require.Equal(t, 3, s.received())
}

func TestAnOuterCallDoesNotRepeatAPostWhoseRedirectFailed(t *testing.T) {
	for name, posts := range map[string]int{"POST": 1, "marked": 3, "key": 3} {
		var got atomic.Int32
		s := http2.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
			if r.Method == "GET" {
				hangUp()
			}
			got.Add(1)
			http.Redirect(w, r, "/receipt", http.StatusSeeOther)
		})
		require.Error(t, quick().Do(t.Context(), func(context.Context) error {
			return send(s.transport, kinds[name].request(t, s.URL)).err
		}))
		require.EqualValues(t, posts, got.Load(), name)
	}
}
