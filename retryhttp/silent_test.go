package retryhttp_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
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

func TestAnOuterCallAvoidsTheConnectionOnWhichItsDeadlinePassed(t *testing.T) {
	for name, c := range map[string]struct {
		kind            string
		wrapped         bool
		attempt, client time.Duration
	}{
		"the outer AttemptTimeout": {kind: "GET", attempt: time.Second},
		"Client.Timeout":           {kind: "GET", client: time.Second},
		"a wrapped Base":           {kind: "PUT", wrapped: true, attempt: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var conns list[int]
			s := serveFrames(t, true, func(s h2Stream) {
				if conns.add(s.connN); s.n == 1 || s.connN > 1 {
					s.ok()
				}
			})
			s.get(t).requireIs(t, 200, "")
			if c.wrapped {
				s.transport.Base = cloning(s.base)
			}
			client := &http.Client{Transport: s.transport, Timeout: c.client}
			require.NoError(t, quick(retry.AttemptTimeout(c.attempt)).Do(t.Context(), func(ctx context.Context) error {
				return sendBy(client, kinds[c.kind].request(t, s.URL).WithContext(ctx)).err
			}))
			require.Equal(t, []int{1, 1, 2}, conns.all()[:3])
		})
	}
}

func TestMissedDeadlinesRetireAtMostOneConnectionASecond(t *testing.T) {
	t.Parallel()
	s := serveFrames(t, true, func(h2Stream) {})
	client, start := &http.Client{Transport: s.transport, Timeout: 50 * ms}, time.Now()
	var used []net.Conn
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { used = append(used, info.Conn) }})
	for range 20 {
		require.Error(t, sendBy(client, request(t, "GET", s.URL, nil).WithContext(ctx)).err)
	}
	require.LessOrEqual(t, len(slices.Compact(used)), 2+int(time.Since(start)/time.Second))
}

func TestAMissedDeadlineOverHTTP1DialsNothing(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	s := withTLS.serve(t, func(_ http.ResponseWriter, r *http.Request, _ int) { stall(r) })
	dials := s.refuseDials(t, 0)
	require.ErrorIs(t, send(s.transport, request(t, "GET", s.URL, nil).WithContext(ctx)).err, context.DeadlineExceeded)
	require.LessOrEqual(t, dials.Load(), int32(1))
}

// A blockedConn takes no writes while blocked is set, as when its buffer is full.
type blockedConn struct {
	net.Conn
	blocked *atomic.Bool
	done    <-chan struct{}
}

func (c blockedConn) Write(p []byte) (int, error) {
	if c.blocked.Load() {
		<-c.done
	}
	return c.Conn.Write(p)
}

func TestARetryAvoidsAConnectionThatTakesNoMoreOfAnUpload(t *testing.T) {
	t.Parallel()
	s := serveFrames(t, true, h2Stream.ok)
	var blocked, dialed atomic.Bool
	s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err == nil && !dialed.Swap(true) {
			conn = blockedConn{conn, &blocked, t.Context().Done()}
		}
		return conn, err
	}
	s.get(t).requireIs(t, 200, "")
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteHeaders: func() { blocked.Store(true) }})
	send(s.transportWith(retry.AttemptTimeout(time.Second)), kinds["PUT"].request(t, s.URL).WithContext(ctx)).requireIs(t, 200, "")
}
