package retryhttp_test

import (
	"context"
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

func takeLock(t *testing.T, url string) *http.Request {
	req := request(t, "PUT", url, strings.NewReader("mine"))
	req.Header.Set("If-None-Match", "*")
	return req
}

// losingTheReply applies the first request and hangs up, and answers the others
// with codes.
func losingTheReply(codes ...int) handler {
	return func(w http.ResponseWriter, r *http.Request, n int) {
		if _, _ = io.Copy(io.Discard, r.Body); n == 1 {
			hangUp()
		}
		w.Header().Set("Location", "/moved")
		statuses(codes...)(w, r, n-1)
	}
}

func requireOutcomeUnknown(t *testing.T, err error) {
	t.Helper()
	require.ErrorIs(t, err, retryhttp.ErrOutcomeUnknown)
	require.True(t, retry.IsPermanent(err))
}

func TestAConditionalWriteWhoseRetryIsRejectedHasAnUnknownOutcome(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for name, h := range map[string]handler{
			"lost reply":         losingTheReply(412),
			"gateway timeout":    statuses(504, 412),
			"a refusal between":  losingTheReply(429, 412),
			"a redirect between": losingTheReply(307, 412),
			"already exists":     losingTheReply(409),
		} {
			t.Run(name, func(t *testing.T) {
				s := p.serve(t, h)
				requireOutcomeUnknown(t, send(s.transport, takeLock(t, s.URL)).err)
			})
		}
	})
}

func TestEachFormOfConditionCounts(t *testing.T) {
	for name, set := range map[string]func(*server, *http.Request){
		"If-Match":            func(_ *server, r *http.Request) { r.Header.Set("If-Match", `"a"`) },
		"If-Unmodified-Since": func(_ *server, r *http.Request) { r.Header["if-unmodified-since"] = []string{"today"} },
		"a store's header":    func(_ *server, r *http.Request) { r.Header.Set("X-Goog-If-Generation-Match", "0") },
		"a store's query":     func(_ *server, r *http.Request) { r.URL.RawQuery = "ifGenerationMatch=0" },
		"a keyed PATCH": func(_ *server, r *http.Request) {
			r.Method, r.Header = "PATCH", header("Idempotency-Key", "a", "If-Match", `"a"`)
		},
		"set by Prepare": func(s *server, _ *http.Request) {
			s.transport.Prepare = func(r *http.Request, _ int) error { r.Header.Set("If-Match", `"a"`); return nil }
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := http1.serve(t, statuses(503, 412))
			req := request(t, "DELETE", s.URL, nil)
			set(s, req)
			err := send(s.transport, req).err
			requireOutcomeUnknown(t, err)
			require.ErrorContains(t, err, "HTTP 412 Precondition Failed, after: HTTP 503")
		})
	}
}

func TestAFailedConditionIsReturnedWhereNoAttemptCanHaveCausedIt(t *testing.T) {
	s := http1.serve(t, statuses(429, 412))
	s.refuseDials(t, 1)
	send(s.transport, takeLock(t, s.URL)).requireIs(t, 412, "reply 2")

	s = http1.serve(t, losingTheReply(412))
	read := takeLock(t, s.URL)
	read.Method = "GET"
	send(s.transport, read).requireIs(t, 412, "reply 1")

	s = http1.serve(t, losingTheReply(201))
	send(s.transport, takeLock(t, s.URL)).requireIs(t, 201, "reply 1")
}

func TestAnOuterCallDoesNotRepeatAConditionalWriteThatMayHaveArrived(t *testing.T) {
	s := http1.serve(t, losingTheReply(412))
	s.transport.Policy = quick(retry.MaxRetries(0))
	requireOutcomeUnknown(t, retry.Do(t.Context(), func(context.Context) error { return send(s.transport, takeLock(t, s.URL)).err }))
	require.Equal(t, 1, s.received())
}

func TestAConditionThatPrepareAddsDoesNotLoseToItsOwnHedge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := &timedBase{script: func(n int) (time.Duration, int) {
			return []time.Duration{time.Second, ms}[n-1], []int{200, 412}[n-1]
		}}
		transport := &retryhttp.Transport{Base: base, HedgeAfter: 10 * ms, Prepare: func(req *http.Request, _ int) error {
			req.Header.Set("If-Match", `"a"`)
			return nil
		}}
		requireOutcomeUnknown(t, send(transport, kinds["PUT"].request(t, fakeURL)).err)
		base.requireAllClosed(t)
	})
}

func TestAConditionalWriteDoesNotLoseToAReplayByNetHTTP(t *testing.T) {
	s := http1.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
		if n > 1 {
			losingTheReply(412)(w, r, n-1)
		}
	})
	s.get(t).requireIs(t, 200, "")
	s.transport.Prepare = func(req *http.Request, _ int) error {
		req.Header.Set("Idempotency-Key", "a") // which lets net/http replay on a reused connection
		return nil
	}
	requireOutcomeUnknown(t, send(s.transport, takeLock(t, s.URL)).err)
}
