package retryhttp_test

import (
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestARetryAvoidsASilentConnectionAndSparesItsOtherStreams(t *testing.T) {
	for name, setUp := range map[string]func(*server){
		"AttemptTimeout": func(s *server) { s.transport.Policy = quick(retry.AttemptTimeout(time.Second)) },
		"a wrapped Base": func(s *server) {
			s.transport.Base, s.transport.Policy = cloning(s.base), quick(retry.AttemptTimeout(time.Second))
		},
		"ResponseHeaderTimeout": func(s *server) { s.base.ResponseHeaderTimeout = time.Second },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var conns list[int]
			open := make(chan h2Stream, 1)
			s := serveFrames(t, name != "a wrapped Base", func(s h2Stream) {
				if conns.add(s.connN); s.n == 1 {
					s.write(frameHeaders, endHeaders, status200)
					open <- s
				} else if s.connN > 1 {
					s.ok()
				}
			})
			setUp(s)
			other, err := s.base.RoundTrip(request(t, "GET", s.URL, nil))
			require.NoError(t, err)
			defer other.Body.Close()

			s.get(t).requireIs(t, 200, "")
			s.get(t).requireIs(t, 200, "")
			require.Equal(t, []int{1, 1, 2, 2}, conns.all())

			(<-open).write(frameData, endStream, []byte("late")...)
			body, err := io.ReadAll(other.Body)
			require.NoError(t, err)
			require.Equal(t, "late", string(body))
		})
	}
}

func TestCallsThatTimeOutOnOneConnectionKeepItsReplacement(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{}, 10)
	s := serveFrames(t, true, func(s h2Stream) {
		if s.connN == 1 {
			arrived <- struct{}{}
		} else {
			s.ok()
		}
	})
	var calls sync.WaitGroup
	for _, timeout := range []time.Duration{2 * time.Second, time.Second} {
		transport := s.transportWith(retry.AttemptTimeout(timeout))
		calls.Go(func() { assert.Equal(t, 200, send(transport, request(t, "GET", s.URL, nil)).status) })
		<-arrived
	}
	calls.Wait()
	require.EqualValues(t, 2, s.conns.Load())
}

func TestATimeoutOverHTTP1SendsNothingElse(t *testing.T) {
	t.Parallel()
	s := withTLS.serve(t, func(_ http.ResponseWriter, r *http.Request, n int) {
		if n == 2 {
			stall(r)
		}
	})
	s.get(t).requireIs(t, 200, "")
	var methods []string
	s.transport.Policy = quick(retry.AttemptTimeout(time.Second))
	s.transport.Base = fake(func(req *http.Request) (*http.Response, error) {
		methods = append(methods, req.Method)
		return s.base.RoundTrip(req)
	})
	s.get(t).requireIs(t, 200, "")
	require.Equal(t, []string{"GET", "GET"}, methods)
}
