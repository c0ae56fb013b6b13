package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func addToken(req *http.Request, attempt int) error {
	req.Header.Add("Token", fmt.Sprint(attempt))
	return nil
}

func TestPrepareStartsFromTheCallersRequestEachTime(t *testing.T) {
	var tokens list[[]string]
	s := http1.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		tokens.add(r.Header["Token"])
		w.WriteHeader(503)
	})
	s.transport.Prepare = addToken
	req := request(t, "GET", s.URL, nil)
	req.Header = nil
	resp, err := s.transport.RoundTrip(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	require.Equal(t, [][]string{{"1"}, {"2"}, {"3"}}, tokens.all())
}

func TestNoTokenOrKeyFollowsARedirectAwayOrBack(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		var got list[string]
		var next map[string]string
		h := func(w http.ResponseWriter, r *http.Request, _ int) {
			got.add(fmt.Sprint(r.URL.Path, " ", r.Header["Token"], " ", len(r.Header["Idempotency-Key"])))
			if to := next[r.URL.Path]; to != "" {
				http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			}
		}
		home, away := p.serve(t, h), p.serve(t, h)
		next = map[string]string{"/a": "/b", "/b": away.URL + "/c", "/c": "/d", "/d": home.URL + "/e", "/e": "/f"}
		home.transport.Prepare, home.transport.IdempotencyKeys = addToken, true
		send(home.transport, request(t, "POST", home.URL+"/a", nil)).requireIs(t, 200, "")
		require.Equal(t, []string{"/a [1] 1", "/b [1] 1", "/c [] 0", "/d [] 0", "/e [] 0", "/f [] 0"}, got.all())
	})
}

func TestWhatCountsAsTheSameServer(t *testing.T) {
	for to, same := range map[string]bool{
		"https://api.invalid/b":      true,
		"HTTPS://API.Invalid:443/b":  true,
		"http://api.invalid/b":       false,
		"http://api.invalid:443/b":   false,
		"https://api.invalid:8443/b": false,
		"https://sub.api.invalid/b":  false,
		"https://api.invalid@x.test": false,
		"https://apİ.invalid/b":      false,
	} {
		var token string
		base := fake(func(req *http.Request) (*http.Response, error) {
			if token = req.Header.Get("Token"); req.Response == nil {
				return &http.Response{StatusCode: 302, Header: header("Location", to)}, nil
			}
			return &http.Response{StatusCode: 200}, nil
		})
		send(&retryhttp.Transport{Base: base, Prepare: addToken}, request(t, "GET", "https://api.invalid/a", nil)).requireIs(t, 200, "")
		require.Equal(t, same, token != "", to)
	}
}

func TestPreparesErrorIsAnAttemptThatSentNothing(t *testing.T) {
	errToken := errors.New("no token")
	eachBody(t, func(t *testing.T, kind bodyKind) {
		var got list[string]
		s := http1.serve(t, keeping(&got, 200))
		s.transport.Prepare = func(_ *http.Request, attempt int) error {
			return map[int]error{1: errToken, 2: errToken}[attempt]
		}
		req, body := kind.request(t, "POST", s.URL, "payload")
		send(s.transport, req).requireIs(t, 200, "reply 1")
		require.Equal(t, []string{"payload"}, got.all())
		body.requireClosedOnce(t)

		s.transport.Prepare = func(*http.Request, int) error { return retry.Permanent(errToken) }
		require.ErrorIs(t, s.get(t).err, errToken)
		require.Equal(t, 1, s.received())
	})
}

func TestPrepareMayReadOrReplaceTheBody(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*http.Request) error
		want    string
	}{
		"reads and closes": {func(req *http.Request) error {
			_, err := io.ReadAll(req.Body)
			return errors.Join(err, req.Body.Close())
		}, "payload"},
		"uses GetBody": {func(req *http.Request) error {
			if req.GetBody == nil {
				return nil
			}
			body, _ := req.GetBody() // and never closes it
			if text, _ := io.ReadAll(body); string(text) != "payload" {
				return errors.New("wrong body")
			}
			return nil
		}, "payload"},
		"wraps": {func(req *http.Request) error {
			req.Body, req.ContentLength = io.NopCloser(io.MultiReader(req.Body, strings.NewReader("!"))), 8
			return nil
		}, "payload!"},
		"drops": {func(req *http.Request) error {
			req.Body, req.ContentLength = nil, 0
			return nil
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			eachBody(t, func(t *testing.T, kind bodyKind) {
				var got list[string]
				s := http1.serve(t, keeping(&got, 503))
				s.transport.Prepare = func(req *http.Request, _ int) error { return c.prepare(req) }
				req, body := kind.request(t, "PUT", s.URL, "payload")
				require.NoError(t, send(s.transport, req).err)
				requireAllAre(t, c.want, 3, got.all())
				body.requireClosedOnce(t)
			})
		})
	}
}

func TestARequestThatPrepareMakesIsNotMarked(t *testing.T) {
	refreshes := 0
	tokens := &retryhttp.Transport{Base: answering(&refreshes, 500, nil), Policy: quick()}
	transport := &retryhttp.Transport{Base: answering(new(int), 200, nil), Prepare: func(req *http.Request, _ int) error {
		return send(tokens, request(t, "POST", fakeURL, nil).WithContext(req.Context())).err
	}}
	send(transport, kinds["marked"].request(t, fakeURL)).requireIs(t, 200, "")
	require.Equal(t, 1, refreshes)
}

func TestAnAttemptTimeoutCoversPrepare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := &retryhttp.Transport{
			Base:   answering(new(int), 200, nil),
			Policy: quick(retry.AttemptTimeout(time.Second)),
			Prepare: func(req *http.Request, _ int) error {
				<-req.Context().Done()
				return req.Context().Err()
			},
		}
		start := time.Now()
		require.ErrorIs(t, send(transport, request(t, "POST", fakeURL, nil)).err, context.DeadlineExceeded)
		require.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestAPanicLeavesNothingOpen(t *testing.T) {
	eachBody(t, func(t *testing.T, kind bodyKind) {
		var ctx context.Context
		reply := spyOn("reply")
		transport := &retryhttp.Transport{
			Base:   answering(new(int), 200, func() io.ReadCloser { return reply }),
			Policy: quick(retry.AttemptTimeout(time.Hour)),
			Check:  func(resp *http.Response) error { ctx = resp.Request.Context(); panic("boom") },
		}
		for range 2 {
			req, body := kind.request(t, "PUT", fakeURL, "payload")
			require.PanicsWithValue(t, "boom", func() { send(transport, req) })
			require.Error(t, ctx.Err())
			body.requireClosedOnce(t)
			reply.requireClosedOnce(t)
			transport.Prepare = func(req *http.Request, _ int) error { ctx = req.Context(); panic("boom") }
		}
	})
}
