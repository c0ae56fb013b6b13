package retryhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func TestTheZeroTransportAndNewClientWork(t *testing.T) {
	s := http1.serve(t, statuses(503, 200, 503))
	send(new(retryhttp.Transport), request(t, "GET", s.URL, nil)).requireIs(t, 200, "reply 2")
	client := retryhttp.NewClient(quick())
	sendBy(client, request(t, "GET", s.URL, nil)).requireIs(t, 503, "reply 5")
	client.CloseIdleConnections()
}

func TestCloseIdleConnectionsReachesTheBase(t *testing.T) {
	s := http1.serve(t, statuses(200))
	s.get(t).requireIs(t, 200, "reply 1")
	(&http.Client{Transport: s.transport}).CloseIdleConnections()
	s.get(t).requireIs(t, 200, "reply 2")
	require.EqualValues(t, 2, s.conns.Load())
}

func TestARequestThatCannotStartSendsNothingAndClosesItsBody(t *testing.T) {
	s := http1.serve(t, statuses(200))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	invalid := retryhttp.WithOptions(retryhttp.WithOptions(t.Context(), retry.MaxRetries(-1)), retry.Fixed(0))
	for _, body := range bodies {
		for _, c := range []struct {
			ctx    context.Context
			client *http.Client
			want   error
		}{
			{t.Context(), retryhttp.NewClient(retry.MaxRetries(-1)), retry.ErrInvalid},
			{invalid, retryhttp.NewClient(), retry.ErrInvalid},
			{ended, retryhttp.NewClient(), context.Canceled},
		} {
			req, closes := body.request(t, "PUT", s.URL, "payload")
			require.ErrorIs(t, sendBy(c.client, req.WithContext(c.ctx)).err, c.want)
			closes.requireClosedOnce(t)
		}
	}
	require.Zero(t, s.received())
}

func TestOptionsForOneRequestAreLaidOverThePolicy(t *testing.T) {
	attempts, seen := 0, new(hooks)
	transport := &retryhttp.Transport{Base: answering(&attempts, 503, nil), Policy: quick(seen.option())}
	ctx := retryhttp.WithOptions(t.Context(), retry.MaxRetries(4), retry.Name("a"))
	ctx = retryhttp.WithOptions(retryhttp.Idempotent(ctx), retry.Name("b"))
	send(transport, request(t, "POST", fakeURL, nil).WithContext(ctx)).requireIs(t, 503, "")
	require.Equal(t, 5, attempts)
	require.Equal(t, "b", seen.done.all()[0].Name)

	send(transport, request(t, "GET", fakeURL, nil)).requireIs(t, 503, "")
	require.Equal(t, 5+3, attempts)
}

func TestHooksSeeEachRetryAndOneEnd(t *testing.T) {
	for _, c := range []struct {
		method           string
		status, attempts int
		fails            bool
	}{{"GET", 200, 1, false}, {"GET", 404, 1, false}, {"GET", 503, 3, true}, {"POST", 503, 1, true}} {
		seen := new(hooks)
		transport := &retryhttp.Transport{Base: answering(new(int), c.status, nil), Policy: quick(seen.option())}
		send(transport, request(t, c.method, fakeURL, nil)).requireIs(t, c.status, "")
		require.Len(t, seen.retries.all(), c.attempts-1)
		require.Len(t, seen.done.all(), 1)
		done := seen.done.all()[0]
		require.Equal(t, c.attempts, done.Attempt)
		require.Equal(t, c.fails, done.Err != nil)
		require.Equal(t, c.fails, retry.IsType[*retryhttp.StatusError](done.Err))
	}
}

func TestABudgetCountsEachRequestOnceAndPaysOnlyForRetriesMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		transport := &retryhttp.Transport{Base: answering(&attempts, 503, nil), Policy: quick(retry.MaxRetries(100), retry.NewBudget(0.5, 0))}
		for range 19 {
			send(transport, request(t, "POST", fakeURL, nil)).requireIs(t, 503, "")
		}
		send(transport, request(t, "GET", fakeURL, nil)).requireIs(t, 503, "")
		require.Equal(t, 20+10, attempts)
	})
}

func TestEveryStopButAnEndedContextReturnsTheResponse(t *testing.T) {
	for name, option := range map[string]retry.Option{
		"count":    retry.MaxRetries(0),
		"elapsed":  retry.MaxElapsed(time.Second),
		"hint":     retry.MaxRetryAfter(time.Second),
		"rejected": retry.If(retry.Is(io.EOF)),
		"budget":   retry.NewBudget(0, 0),
		"deadline": retry.Fixed(time.Hour),
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			attempts, body, start := 0, spyOn("busy"), time.Now()
			base := answering(&attempts, 503, func() io.ReadCloser { return body }, "Retry-After", "2")
			send(&retryhttp.Transport{Base: base, Policy: quick(option)}, request(t, "GET", fakeURL, nil).WithContext(ctx)).requireIs(t, 503, "busy")
			require.Equal(t, 1, attempts, name)
			require.Zero(t, time.Since(start), name)
		})
	}
}

func TestAnEndedContextGivesAnErrorAndClosesTheResponse(t *testing.T) {
	for _, after := range []time.Duration{0, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			body, start := spyOn("busy"), time.Now()
			base := answering(new(int), 503, func() io.ReadCloser {
				time.AfterFunc(after, cancel)
				synctest.Wait()
				return body
			})
			err := send(&retryhttp.Transport{Base: base, Policy: quick(retry.Fixed(time.Hour))}, request(t, "GET", fakeURL, nil).WithContext(ctx)).err
			require.ErrorIs(t, err, context.Canceled)
			require.ErrorContains(t, err, "HTTP 503 Service Unavailable")
			require.Equal(t, after, time.Since(start))
			require.EqualValues(t, 1, body.closes.Load())
		})
	}
}

func TestABaseThatReturnsNothingIsAnError(t *testing.T) {
	base := fake(func(*http.Request) (*http.Response, error) { return nil, nil })
	require.ErrorContains(t, send(&retryhttp.Transport{Base: base}, request(t, "GET", fakeURL, nil)).err, "neither a response nor an error")
}

func TestOurMessagesHoldNoSecrets(t *testing.T) {
	s := http1.serve(t, func(w http.ResponseWriter, _ *http.Request, n int) {
		if n > 1 {
			hangUp()
		}
		w.Header().Set("Retry-After", "secret")
		http.Error(w, "secret", http.StatusServiceUnavailable)
	})
	var logged bytes.Buffer
	s.transport.Policy = quick(retry.Logger(slog.New(slog.NewTextHandler(&logged, nil))))
	req := request(t, "PUT", strings.Replace(s.URL, "//", "//user:secret@", 1)+"/?token=secret", strings.NewReader("secret"))
	req.Header.Set("Authorization", "secret")
	err := errors.Unwrap(send(s.transport, req).err) // http.Client adds the URL itself
	require.ErrorIs(t, err, retry.ErrMaxRetries)
	require.Contains(t, logged.String(), "HTTP 503")
	require.NotContains(t, err.Error()+logged.String(), "secret")
}

func TestThirtyAttemptsUseOneConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		page := noise(1, 64<<10)
		s := p.serve(t, func(w http.ResponseWriter, _ *http.Request, n int) {
			w.WriteHeader(503)
			fmt.Fprint(w, page[:len(page)>>(n%2*10)])
		})
		s.transport.Policy = quick(retry.MaxRetries(29))
		s.get(t).requireIs(t, 503, page)
		require.Equal(t, 30, s.received())
		require.EqualValues(t, 1, s.conns.Load())
	})
}

func TestAnEndlessOrStalledErrorBodyIsAbandoned(t *testing.T) {
	eachProtocolAtOnce(t, func(t *testing.T, p protocol) {
		s := p.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
			statuses(503, 503, 200)(w, r, n)
			for n == 1 && r.Context().Err() == nil {
				_, _ = w.Write(make([]byte, 1024))
			}
			if flush(w); n == 2 {
				stall(r)
			}
		})
		s.get(t).requireIs(t, 200, "reply 3")
	})
}

func TestAStalledErrorBodyCostsAQuarterSecondOfTheWait(t *testing.T) {
	for wait, want := range map[time.Duration]time.Duration{0: 250 * time.Millisecond, time.Second: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			base := answering(new(int), 503, func() io.ReadCloser {
				stalled, _ := io.Pipe()
				return stalled
			})
			start := time.Now()
			resp, err := (&retryhttp.Transport{Base: base, Policy: quick(retry.MaxRetries(1), retry.Fixed(wait))}).RoundTrip(request(t, "GET", fakeURL, nil))
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			require.Equal(t, want, time.Since(start))
		})
	}
}

func TestAnAttemptTimeoutSparesASlowBody(t *testing.T) {
	eachProtocolAtOnce(t, func(t *testing.T, p protocol) {
		s := p.serve(t, func(w http.ResponseWriter, _ *http.Request, _ int) {
			flush(w)
			time.Sleep(time.Second)
			fmt.Fprint(w, "slow")
		})
		s.transport.Policy = quick(retry.AttemptTimeout(500*time.Millisecond), retry.MaxRetries(20))
		s.get(t).requireIs(t, 200, "slow")
	})
}

func TestEachAttemptsContextEndsAndALateResponseIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var contexts []context.Context
		var spies []*spy
		base := fake(func(req *http.Request) (*http.Response, error) {
			contexts = append(contexts, req.Context())
			switch len(contexts) {
			case 1:
				return nil, io.EOF
			case 2:
				<-req.Context().Done()
				return nil, io.ErrClosedPipe
			case 3:
				<-req.Context().Done()
			}
			spies = append(spies, spyOn("body"))
			return &http.Response{StatusCode: 503, Body: spies[len(spies)-1]}, nil
		})
		seen, start := new(hooks), time.Now()
		policy := quick(retry.MaxRetries(4), retry.AttemptTimeout(time.Second), seen.option())
		resp, err := (&retryhttp.Transport{Base: base, Policy: policy}).RoundTrip(request(t, "GET", fakeURL, nil))
		require.NoError(t, err)
		require.Equal(t, 2*time.Second, time.Since(start))
		require.ErrorIs(t, seen.retries.all()[1].Err, io.ErrClosedPipe)
		require.ErrorIs(t, seen.retries.all()[1].Err, context.DeadlineExceeded)
		require.ErrorIs(t, seen.retries.all()[2].Err, context.DeadlineExceeded)

		time.Sleep(time.Hour)
		require.NoError(t, contexts[4].Err())
		require.NoError(t, resp.Body.Close())
		for _, ctx := range contexts {
			require.Error(t, ctx.Err())
		}
		for _, body := range spies {
			require.EqualValues(t, 1, body.closes.Load())
		}
	})
}

// setEveryField makes a transport take its slower paths, which copy and wrap.
func setEveryField(transport *retryhttp.Transport) {
	transport.Policy = quick(retry.AttemptTimeout(time.Hour))
	transport.IdempotencyKeys = true
	transport.Prepare = func(req *http.Request, _ int) error {
		req.Header.Set("Authorization", "token")
		req.URL.RawQuery = "signed"
		return nil
	}
	transport.Check = func(resp *http.Response) error {
		_, _ = io.Copy(io.Discard, resp.Body)
		return retryhttp.CheckStatus(resp)
	}
}

func eachSetup(t *testing.T, h handler, test func(*testing.T, *server)) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		t.Run("plain", func(t *testing.T) { test(t, p.serve(t, h)) })
		t.Run("every field set", func(t *testing.T) {
			s := p.serve(t, h)
			setEveryField(s.transport)
			test(t, s)
		})
	})
}

func TestTheCallersRequestIsUnchangedAndItsTraceRuns(t *testing.T) {
	eachSetup(t, statuses(429, 200), func(t *testing.T, s *server) {
		var conns list[bool]
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { conns.add(c.Reused) }})
		req, _ := bodies["buffered"].request(t, "POST", s.URL+"/a?b", "payload")
		req = req.WithContext(ctx)
		req.Header.Set("A", "b")
		before := req.Clone(ctx)
		got := send(s.transport, req)
		got.requireIs(t, 200, "reply 2")
		require.Equal(t, before, req)
		require.Same(t, req, got.Request)
		require.Len(t, conns.all(), 2)
	})
}

func TestRedirectsAndCookiesWork(t *testing.T) {
	eachSetup(t, func(w http.ResponseWriter, r *http.Request, n int) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case n%2 == 1:
			w.WriteHeader(429)
		case r.URL.Path == "/":
			http.SetCookie(w, &http.Cookie{Name: "a", Value: "b"})
			http.Redirect(w, r, "/next", http.StatusTemporaryRedirect)
		default:
			fmt.Fprintf(w, "%s %s", r.Header["Cookie"], body)
		}
	}, func(t *testing.T, s *server) {
		jar, err := cookiejar.New(nil)
		require.NoError(t, err)
		got := sendBy(&http.Client{Transport: s.transport, Jar: jar}, kinds["POST"].request(t, s.URL))
		got.requireIs(t, 200, "[a=b] payload")
		require.Equal(t, "/next", got.Request.URL.Path)
	})
}

func TestTrailersPassBothWays(t *testing.T) {
	eachSetup(t, func(w http.ResponseWriter, r *http.Request, n int) {
		w.Header().Set("Trailer", "Echo")
		statuses(200)(w, r, n)
		w.Header().Set("Echo", r.Trailer.Get("Sum"))
	}, func(t *testing.T, s *server) {
		body, feed := io.Pipe()
		req := request(t, "POST", s.URL, body)
		req.Trailer = http.Header{"Sum": nil}
		go func() {
			_, _ = feed.Write(make([]byte, 1<<20))
			req.Trailer.Set("Sum", "42")
			feed.Close()
		}()
		got := send(s.transport, req)
		got.requireIs(t, 200, "reply 1")
		require.Equal(t, "42", got.Trailer.Get("Echo"))
	})
}

func TestClientTimeoutAndCancellationEndTheCall(t *testing.T) {
	arrived := make(chan struct{}, 1)
	eachSetup(t, func(_ http.ResponseWriter, r *http.Request, _ int) {
		if r.URL.Path == "/tell" {
			arrived <- struct{}{}
		}
		stall(r)
	}, func(t *testing.T, s *server) {
		ctx, cancel := context.WithCancel(t.Context())
		legacy := make(chan struct{})
		go func() {
			<-arrived
			cancel()
			<-arrived
			close(legacy)
		}()
		err := send(s.transport, request(t, "GET", s.URL+"/tell", nil).WithContext(ctx)).err
		require.ErrorIs(t, err, context.Canceled)
		require.False(t, os.IsTimeout(err))

		req := request(t, "GET", s.URL+"/tell", nil)
		req.Cancel = legacy //nolint:staticcheck // old clients still use it
		err = send(s.transport, req).err
		require.ErrorContains(t, err, "request canceled")
		require.False(t, retry.GaveUp(err))
		require.Equal(t, 2, s.received())

		err = sendBy(&http.Client{Transport: s.transport, Timeout: 20 * time.Millisecond}, request(t, "GET", s.URL, nil)).err
		require.True(t, os.IsTimeout(err), "%v", err)

		ctx, cancel = context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		err = send(s.transport, request(t, "GET", s.URL, nil).WithContext(ctx)).err
		require.True(t, os.IsTimeout(err), "%v", err)
		require.LessOrEqual(t, s.received(), 4)
	})
}

func proxyTo(t *testing.T, s *server) *server {
	target, err := url.Parse(s.URL)
	require.NoError(t, err)
	proxy := &httputil.ReverseProxy{Transport: s.transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	return http1.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) { proxy.ServeHTTP(w, r) })
}

func TestAReverseProxyRetriesWithTheBody(t *testing.T) {
	eachSetup(t, func(w http.ResponseWriter, r *http.Request, n int) {
		body, _ := io.ReadAll(r.Body)
		if n < 3 {
			w.WriteHeader(502)
		}
		_, _ = w.Write(body)
	}, func(t *testing.T, s *server) {
		front, payload := proxyTo(t, s), noise(1, 100<<10)
		send(front.base, request(t, "PUT", front.URL, strings.NewReader(payload))).requireIs(t, 200, payload)
	})
}

func TestAnUpgradedConnectionCarriesBytesBothWays(t *testing.T) {
	for _, p := range []protocol{http1, withTLS} {
		s := p.serve(t, func(w http.ResponseWriter, _ *http.Request, n int) {
			if n%2 == 1 {
				w.WriteHeader(503)
				return
			}
			conn, buffered, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\nEtag: \"a\"\r\n\r\n")
			_, _ = io.Copy(conn, buffered)
		})
		echo := func(transport http.RoundTripper, url string) {
			req := request(t, "GET", url, nil)
			req.Header = header("Connection", "Upgrade", "Upgrade", "echo")
			resp, err := transport.RoundTrip(req)
			require.NoError(t, err)
			defer resp.Body.Close()
			require.Implements(t, (*io.Writer)(nil), resp.Body)
			fmt.Fprintln(resp.Body.(io.Writer), "ping")
			var got string
			_, err = fmt.Fscanln(resp.Body, &got)
			require.NoError(t, err)
			require.Equal(t, "ping", got)
		}
		echo(s.transport, s.URL)
		setEveryField(s.transport)
		echo(s.transport, s.URL)
		front := proxyTo(t, s)
		echo(front.base, front.URL)
	}
}

func TestASuccessAllocatesLittle(t *testing.T) {
	for _, c := range []struct {
		name, method string
		header       http.Header
		want         float64
	}{
		{"GET", "GET", nil, 0},
		{"resumable GET", "GET", header("Etag", `"a"`), 1}, // the body
		{"PUT", "PUT", nil, 0},
		{"POST", "POST", nil, 3},
		{"empty POST", "POST", nil, 10}, // only a context of its own can stop HTTP/2 from replaying it
	} {
		var resp http.Response
		body := io.NopCloser(nil)
		base := fake(func(*http.Request) (*http.Response, error) {
			resp = http.Response{StatusCode: 200, Header: c.header, ContentLength: 1, Body: body}
			return &resp, nil
		})
		transport, req := &retryhttp.Transport{Base: base, Policy: quick()}, request(t, c.method, fakeURL, strings.NewReader("payload"))
		if c.name != "POST" {
			req.Body = nil
		}
		require.Equal(t, c.want, testing.AllocsPerRun(100, func() {
			resp, _ := transport.RoundTrip(req)
			resp.Body.Close()
		}), c.name)
	}
}
