package retrygrpc_test

import (
	"context"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
)

func unreachable(err error) bool { return strings.Contains(err.Error(), "connection refused") }

func TestAnErrorsTextIsNoProof(t *testing.T) {
	eachShape(t, func(t *testing.T, call shape) {
		dialErr := call(t.Context(), downServer(t, echo).connect(unmarked()))
		require.ErrorIs(t, dialErr, retry.ErrMaxRetries)

		s := upServer(t, failing(99, status.Convert(dialErr).Err())) // a server passing on its own client's error
		assert.True(t, retry.IsPermanent(call(t.Context(), s.connect(unmarked()))))
		assert.Len(t, s.seen(), 1)
	})
}

// ownRetries turns on grpc-go's retry policy.
var ownRetries = grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 5,
	"initialBackoff": "0.01s", "maxBackoff": "0.01s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)

func TestGRPCsOwnRetriesMultiplyOursUnlessDisabled(t *testing.T) {
	fail := failingAfter(slices.Repeat([]int{1}, 99), nil)
	s := upServer(t, fail)
	require.ErrorIs(t, unary(t.Context(), s.connect(idempotent(retry.MaxRetries(1)), ownRetries)), retry.ErrMaxRetries)
	require.Len(t, s.seen(), 2*5)
	assert.ElementsMatch(t, []string{"1", "4"}, s.seen()[9]["grpc-previous-rpc-attempts"])

	s = upServer(t, fail)
	require.ErrorIs(t, unary(t.Context(), s.connect(idempotent(retry.MaxRetries(1)), ownRetries, grpc.WithDisableRetry())), retry.ErrMaxRetries)
	assert.Len(t, s.seen(), 2)
}

func TestAFailedDialAfterGRPCsOwnRetryIsNoProof(t *testing.T) {
	eachShape(t, func(t *testing.T, call shape) {
		var s *server
		s = upServer(t, func(_ int, stream grpc.ServerStream) error { return s.crash(stream) })
		var retries log[retry.Event]
		err := call(t.Context(), s.connect(unmarked(retry.OnRetry(retries.hook)), ownRetries))
		assert.Equal(t, codes.Unavailable, status.Code(err))
		assert.True(t, retry.IsPermanent(err))
		assert.Empty(t, retries.all())
	})
}

// refusing starts an HTTP/2 server that resets the first stream as refused,
// which grpc-go retries by itself, and then takes a stream and hangs up.
func refusing(t *testing.T) (s *server, streams *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s, streams = downServer(t, nil), new(atomic.Int32)
	s.addr = listener.Addr().String()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		defer s.stop()
		framer := http2.NewFramer(conn, conn)
		_, _ = io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
		for err = framer.WriteSettings(); err == nil; {
			var frame http2.Frame
			frame, err = framer.ReadFrame()
			if headers, ok := frame.(*http2.HeadersFrame); ok {
				if streams.Add(1) > 1 {
					return
				}
				err = framer.WriteRSTStream(headers.StreamID, http2.ErrCodeRefusedStream)
			}
		}
	}()
	return s, streams
}

func TestWhatATransparentRetrySentCounts(t *testing.T) {
	eachShape(t, func(t *testing.T, call shape) {
		s, streams := refusing(t)
		var retries log[retry.Event]
		err := call(t.Context(), s.connect(unmarked(retry.OnRetry(retries.hook))))
		assert.Equal(t, codes.Unavailable, status.Code(err))
		assert.True(t, retry.IsPermanent(err))
		assert.EqualValues(t, 2, streams.Load())
		assert.Empty(t, retries.all())
	})
}

func TestAnInterceptorThatDropsOptionsCausesNoRepeat(t *testing.T) {
	eachShape(t, func(t *testing.T, call shape) {
		s := upServer(t, failing(99, errUnavailable))
		conn := s.connect(unmarked(),
			grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, _ ...grpc.CallOption) error {
				return invoker(ctx, method, req, reply, cc)
			}),
			grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, streamer grpc.Streamer, _ ...grpc.CallOption) (grpc.ClientStream, error) {
				stream, err := streamer(ctx, desc, cc, method)
				if err == nil {
					err = stream.RecvMsg(new(message))
				}
				return nil, err
			}))
		assert.True(t, retry.IsPermanent(call(t.Context(), conn)))
		assert.Len(t, s.seen(), 1)
	})
}

// An interceptor may return and leave grpc-go at work, as one that keeps its own
// time limit does. The end of that attempt says nothing of the next call's.
func TestAnAbandonedAttemptIsNoProofForAnother(t *testing.T) {
	const calls = 20
	release, ended := make(chan struct{}), make(chan struct{}, 5*calls)
	arrived := make(chan struct{})
	s := upServer(t, func(_ int, s grpc.ServerStream) error {
		arrived <- struct{}{}
		select {
		case <-release:
		case <-s.Context().Done():
		}
		return errUnavailable
	})
	waiting := false
	conn := s.connect(unmarked(), grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if waiting { // the earlier attempt ends during this one
			release <- struct{}{}
			<-ended
		}
		go func() {
			_ = invoker(ctx, method, req, reply, cc, opts...)
			ended <- struct{}{}
		}()
		<-arrived
		waiting = true
		return errUnavailable
	}))
	for range calls {
		assert.True(t, retry.IsPermanent(unary(t.Context(), conn)))
	}
	assert.Len(t, s.seen(), calls)
}
