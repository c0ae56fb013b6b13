package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// eachPost runs a test for a POST with each kind of body, and with none.
func eachPost(t *testing.T, test func(t *testing.T, body string, post func(url string) *http.Request)) {
	for _, name := range []string{"none", "GetBody", "file", "buffered"} {
		t.Run(name, func(t *testing.T) {
			test(t, name, func(url string) *http.Request {
				if name == "none" {
					return request(t, "POST", url, nil)
				}
				req, _ := bodies[name].request(t, "POST", url, "payload")
				return req
			})
		})
	}
}

func TestAPostThatIsResetWithProtocolErrorIsSentOnce(t *testing.T) {
	eachHTTP2(t, func(t *testing.T, encrypted bool) {
		eachPost(t, func(t *testing.T, _ string, post func(string) *http.Request) {
			s := serveFrames(t, encrypted, func(s h2Stream) { s.reset(protocolError) })
			for i, base := range []http.RoundTripper{s.base, cloning(s.base)} {
				s.transport.Base = base
				err := retry.Do(t.Context(), func(context.Context) error { return send(s.transport, post(s.URL)).err })
				require.ErrorIs(t, err, retryhttp.ErrOutcomeUnknown)
				require.NotErrorIs(t, err, context.Canceled)
				require.Equal(t, i+1, s.received())
			}
		})
	})
}

func TestAKeyedPostThatIsResetWithProtocolErrorFollowsThePolicy(t *testing.T) {
	eachPost(t, func(t *testing.T, _ string, post func(string) *http.Request) {
		s := serveFrames(t, true, func(s h2Stream) { s.reset(protocolError) })
		s.transport.IdempotencyKeys = true
		require.ErrorIs(t, send(s.transport, post(s.URL)).err, retry.ErrMaxRetries)
		require.Equal(t, 3, s.received())
	})
}

func TestAnIdempotentRequestThatIsResetWithProtocolErrorMakesNoStorm(t *testing.T) {
	s := serveFrames(t, true, func(s h2Stream) { s.reset(protocolError) })
	require.ErrorIs(t, send(s.transport, kinds["PUT"].request(t, s.URL)).err, retry.ErrMaxRetries)
	require.Equal(t, 3, s.received())

	s.hits.Store(0)
	require.ErrorIs(t, send(s.transportWith(retry.AttemptTimeout(time.Hour)), request(t, "GET", s.URL, nil)).err, retry.ErrMaxRetries)
	require.Equal(t, 2*3, s.received())

	s = serveFrames(t, true, func(s h2Stream) { s.reset([]byte{internalError, protocolError}[min(s.n-1, 1)]) })
	require.ErrorIs(t, s.get(t).err, retry.ErrMaxRetries)
	require.Equal(t, 1+2*2, s.received())
}

func TestAPostWhoseStreamWasRefusedIsRetried(t *testing.T) {
	eachHTTP2(t, func(t *testing.T, encrypted bool) {
		eachPost(t, func(t *testing.T, _ string, post func(string) *http.Request) {
			s := serveFrames(t, encrypted, func(s h2Stream) {
				if s.n == 5 {
					s.ok()
				} else {
					s.reset(refusedStream)
				}
			})
			err := send(s.transport, post(s.URL)).err
			require.ErrorIs(t, err, retry.ErrMaxRetries)
			require.False(t, retry.IsPermanent(err))
			require.Equal(t, 3, s.received())
			send(s.transport, post(s.URL)).requireIs(t, 200, "")
		})
	})
}

func TestAPostThatGoAwayPassedOverIsRetriedWhereThatIsProved(t *testing.T) {
	eachHTTP2(t, func(t *testing.T, encrypted bool) {
		eachPost(t, func(t *testing.T, body string, post func(string) *http.Request) {
			s := serveFrames(t, encrypted, func(s h2Stream) {
				if s.n == 1 {
					s.goAway(0)
				} else {
					s.ok()
				}
			})
			if got := send(s.transport, post(s.URL)); body == "none" { // it looks the same as PROTOCOL_ERROR
				require.ErrorIs(t, got.err, retryhttp.ErrOutcomeUnknown)
				require.Equal(t, 1, s.received())
			} else {
				got.requireIs(t, 200, "")
			}
		})
	})
}

func TestAPostThatGoAwayCoversIsSentOnce(t *testing.T) {
	eachPost(t, func(t *testing.T, _ string, post func(string) *http.Request) {
		s := serveFrames(t, true, func(s h2Stream) {
			s.goAway(s.id)
			s.conn.Close()
		})
		require.ErrorIs(t, send(s.transport, post(s.URL)).err, retryhttp.ErrOutcomeUnknown)
		require.Equal(t, 1, s.received())
	})
}

func TestPostsSurviveAServerThatKeepsRetiringConnections(t *testing.T) {
	for _, kind := range []string{"GetBody", "buffered"} {
		var applied list[string]
		s := http2.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
			if _, _ = io.Copy(io.Discard, r.Body); n%25 == 0 {
				w.Header().Set("Connection", "close") // which sends GOAWAY
			}
			applied.add(r.URL.Path)
		})
		transport := s.transportWith(retry.MaxRetries(50))
		var workers sync.WaitGroup
		for worker := range 10 {
			workers.Go(func() {
				for i := range 30 {
					req, body := bodies[kind].request(t, "POST", fmt.Sprint(s.URL, "/", worker, "/", i), "payload")
					// The server may also close a connection before an answer is read.
					if err := send(transport, req).err; err != nil {
						assert.NotContains(t, err.Error(), "closed Body")
						assert.NotErrorIs(t, err, os.ErrClosed)
					}
					assert.Eventually(t, func() bool { return body.closes.Load() == 1 }, patience, time.Millisecond)
				}
			})
		}
		workers.Wait()
		paths := slices.Sorted(slices.Values(applied.all()))
		require.Greater(t, len(paths), 290)
		require.Len(t, slices.Compact(paths), len(paths), "a POST was applied twice")
	}
}

func TestABaseMayMakeRequestsOfItsOwnWithTheAttemptsContext(t *testing.T) {
	eachPost(t, func(t *testing.T, _ string, post func(string) *http.Request) {
		s := http2.serve(t, statuses(200))
		s.transport.Base = fake(func(req *http.Request) (*http.Response, error) {
			send(s.base, request(t, "GET", s.URL+"/token", nil).WithContext(req.Context())).requireIs(t, 200, "reply 1")
			return s.base.RoundTrip(req)
		})
		send(s.transport, post(s.URL)).requireIs(t, 200, "reply 2")
	})
}

func TestAnInterimResponseDoesNotAllowAReplay(t *testing.T) {
	s := serveFrames(t, true, func(s h2Stream) {
		s.write(frameHeaders, endHeaders, 0x08, 3, '1', '0', '3') // :status, by its index in HPACK
		s.reset(protocolError)
	})
	require.ErrorIs(t, send(s.transport, request(t, "POST", s.URL, nil)).err, retryhttp.ErrOutcomeUnknown)
	require.Equal(t, 1, s.received())
}

func TestAKeyThatDoesNotCountIsSentOnceOnAReusedConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, body := range []string{"", "payload"} {
			for key, redirected := range map[string]bool{" ": false, "a": true} {
				var keys list[string]
				s := p.serve(t, func(_ http.ResponseWriter, r *http.Request, n int) {
					if _, _ = io.Copy(io.Discard, r.Body); n > 1 {
						keys.add(r.Header.Get("Idempotency-Key"))
						hangUp()
					}
				})
				s.get(t).requireIs(t, 200, "")
				url := s.URL
				if redirected {
					url = p.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
						http.Redirect(w, r, s.URL, http.StatusTemporaryRedirect)
					}).URL
				}
				require.ErrorIs(t, retry.Do(t.Context(), func(context.Context) error {
					req := request(t, "POST", url, strings.NewReader(body))
					req.Header.Set("Idempotency-Key", key)
					return send(s.transport, req).err
				}), retryhttp.ErrOutcomeUnknown)
				require.Len(t, keys.all(), 1)
				require.Equal(t, strings.TrimSpace(key), strings.TrimSpace(keys.all()[0]))
			}
		}
	})
}

// An unwritable connection fails its writes while broken is set.
type unwritable struct {
	net.Conn
	broken *atomic.Bool
}

func (c unwritable) Write(p []byte) (int, error) {
	if c.broken.Swap(false) {
		return 0, errors.New("broken pipe")
	}
	return c.Conn.Write(p)
}

func TestNetHTTPStillReplaysAPostOfWhichItWroteNothing(t *testing.T) {
	for _, p := range []protocol{http1, withTLS} {
		for _, body := range []string{"", "payload"} {
			s := p.serve(t, statuses(200))
			broken := new(atomic.Bool)
			s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, addr)
				return unwritable{conn, broken}, err
			}
			for _, want := range []string{"reply 1", "reply 2"} {
				send(s.transport, request(t, "POST", s.URL, strings.NewReader(body))).requireIs(t, 200, want)
				broken.Store(true)
			}
		}
	}
}

func TestAPostIsSentOnceOverHTTP2AfterOthersHaveUsedHTTP1(t *testing.T) {
	old, s := withTLS.serve(t, statuses(200)), serveFrames(t, true, func(s h2Stream) { s.reset(protocolError) })
	s.base.TLSClientConfig.RootCAs.AddCert(old.Certificate())
	send(s.transport, kinds["POST"].request(t, old.URL)).requireIs(t, 200, "reply 1")
	requireOutcomeUnknown(t, send(s.transport, kinds["POST"].request(t, s.URL)).err)
	require.Equal(t, 1, s.received())
}

func TestALostConnectionIsTransientOverEachProtocol(t *testing.T) {
	faults := map[string]func(s *server, w http.ResponseWriter){
		"no answer": func(*server, http.ResponseWriter) {},
		"closed":    func(s *server, _ http.ResponseWriter) { go s.CloseClientConnections() },
		"half a body": func(_ *server, w http.ResponseWriter) {
			_, _ = io.WriteString(w, "half")
			flush(w)
		},
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		for name, fault := range faults {
			var s *server
			s = p.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
				if fault(s, w); name == "closed" {
					stall(r)
				}
				hangUp()
			})
			s.transport.Policy = quick(retry.MaxRetries(0))
			got := s.get(t)
			err := errors.Join(got.err, got.readErr)
			require.True(t, retry.IsTransient(err), "%s: %v", name, err)
		}
	})
	s := serveFrames(t, true, func(s h2Stream) {
		s.goAway(s.id)
		s.conn.Close()
	})
	s.transport.Policy = quick(retry.If(retry.IsTransient))
	require.ErrorIs(t, s.get(t).err, retry.ErrMaxRetries)
}
