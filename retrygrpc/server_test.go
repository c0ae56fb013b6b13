package retrygrpc_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

const (
	method = "/test.Service/Method"
	// patience bounds a wait for something that must happen.
	patience = 30 * time.Second
)

type message = wrapperspb.StringValue

var (
	text           = wrapperspb.String
	errUnavailable = status.Error(codes.Unavailable, "come back later")

	serverStream = &grpc.StreamDesc{ServerStreams: true}
	clientStream = &grpc.StreamDesc{ClientStreams: true}
	bidiStream   = &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}
)

func always(string) bool { return true }

// A handler serves the nth attempt that reached the server, from 1.
type handler func(n int, s grpc.ServerStream) error

// A server is a real one on loopback that can go down and come back.
type server struct {
	t      *testing.T
	handle handler
	memory bool // it listens in memory, so that a synctest clock can run

	mu      sync.Mutex
	grpc    *grpc.Server
	addr    string            // empty while it is down
	pipe    *bufconn.Listener // if memory
	headers []metadata.MD
}

func downServer(t *testing.T, handle handler) *server {
	s := &server{t: t, handle: handle}
	t.Cleanup(s.stop)
	return s
}

func upServer(t *testing.T, handle handler) *server {
	s := downServer(t, handle)
	s.start()
	return s
}

// memoryServer is upServer for a synctest bubble.
func memoryServer(t *testing.T, handle handler) *server {
	s := downServer(t, handle)
	s.memory = true
	s.start()
	return s
}

func (s *server) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.grpc != nil {
		return
	}
	listener := s.listen()
	srv := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		md, _ := metadata.FromIncomingContext(stream.Context())
		s.mu.Lock()
		s.headers = append(s.headers, md)
		n := len(s.headers)
		s.mu.Unlock()
		return s.handle(n, stream)
	}))
	s.grpc, s.addr = srv, listener.Addr().String()
	go func() { _ = srv.Serve(listener) }()
}

func (s *server) listen() net.Listener {
	if s.memory {
		s.pipe = bufconn.Listen(1 << 20)
		return s.pipe
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	return listener
}

func (s *server) stop() {
	s.mu.Lock()
	srv := s.grpc
	s.grpc, s.addr = nil, ""
	s.mu.Unlock()
	if srv != nil {
		srv.Stop()
	}
}

// crash cuts the connection under the handler that calls it.
func (s *server) crash(stream grpc.ServerStream) error {
	go s.stop()
	return stall(stream)
}

// seen returns the request headers of each attempt that reached the handler.
func (s *server) seen() []metadata.MD {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.headers
}

// dial follows the server to its port. It never tries one that the server has
// given up, which may be some other program's by then.
func (s *server) dial(ctx context.Context, _ string) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.addr == "" {
		return nil, errors.New("connection refused")
	}
	if s.memory {
		return s.pipe.DialContext(ctx)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", s.addr)
}

// connect returns a client that reconnects within milliseconds.
func (s *server) connect(i retrygrpc.Interceptor, opts ...grpc.DialOption) *grpc.ClientConn {
	return s.connectPlainly(i, append(opts, grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: time.Millisecond, Multiplier: 1, MaxDelay: time.Millisecond},
		MinConnectTimeout: patience,
	}))...)
}

// connectUntilRetry returns a client whose first retry stops the server, and
// which gives up once that is unreachable. The retry waits for the channel to
// notice, or it could still open a stream on the old connection.
func (s *server) connectUntilRetry() (conn *grpc.ClientConn) {
	conn = s.connect(idempotent(retry.Forever(), retry.MaxRetriesIf(0, unreachable),
		retry.OnRetry(func(ctx context.Context, _ retry.Event) {
			s.stop()
			conn.WaitForStateChange(ctx, connectivity.Ready)
		})))
	return conn
}

func (s *server) connectPlainly(i retrygrpc.Interceptor, opts ...grpc.DialOption) *grpc.ClientConn {
	return s.connectBare(append(opts, grpc.WithUnaryInterceptor(i.Unary), grpc.WithStreamInterceptor(i.Stream))...)
}

func (s *server) connectBare(opts ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///localhost", append(opts,
		grpc.WithContextDialer(s.dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// echo answers each message with itself.
func echo(_ int, s grpc.ServerStream) error {
	for {
		var m message
		if err := s.RecvMsg(&m); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.SendMsg(&m); err != nil {
			return err
		}
	}
}

func stall(s grpc.ServerStream) error {
	<-s.Context().Done()
	return status.FromContextError(s.Context().Err()).Err()
}

// failing fails the first attempts with err, and echoes from then on.
func failing(attempts int, err error) handler {
	return func(n int, s grpc.ServerStream) error {
		if n <= attempts {
			return err
		}
		return echo(n, s)
	}
}

// quick is a policy of 3 retries that hardly waits.
func quick(opts ...retry.Option) *retry.Policy {
	return retry.MustPolicy(append([]retry.Option{retry.Fixed(time.Millisecond), retry.NoJitter(), retry.MaxRetries(3)}, opts...)...)
}

func idempotent(opts ...retry.Option) retrygrpc.Interceptor {
	return retrygrpc.Interceptor{Policy: quick(opts...), Idempotent: always}
}

func unmarked(opts ...retry.Option) retrygrpc.Interceptor {
	return retrygrpc.Interceptor{Policy: quick(opts...)}
}

// A log collects values from any goroutine.
type log[T any] struct {
	mu     sync.Mutex
	values []T
}

func (l *log[T]) add(v T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, v)
}

func (l *log[T]) hook(_ context.Context, v T) { l.add(v) }

func (l *log[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.values
}

// A shape makes one whole call of one kind, which sends "hi" and wants it back.
type shape func(ctx context.Context, conn *grpc.ClientConn, opts ...grpc.CallOption) error

func unary(ctx context.Context, conn *grpc.ClientConn, opts ...grpc.CallOption) error {
	var reply message
	if err := conn.Invoke(ctx, method, text("hi"), &reply, opts...); err != nil {
		return err
	}
	return expectHi([]string{reply.GetValue()})
}

func streaming(desc *grpc.StreamDesc) shape {
	return func(ctx context.Context, conn *grpc.ClientConn, opts ...grpc.CallOption) error {
		s, err := conn.NewStream(ctx, desc, method, opts...)
		if err != nil {
			return err
		}
		if err := s.SendMsg(text("hi")); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := s.CloseSend(); err != nil {
			return err
		}
		got, err := receiveAll(s)
		if err != nil {
			return err
		}
		return expectHi(got)
	}
}

func expectHi(got []string) error {
	if len(got) != 1 || got[0] != "hi" {
		return errors.New("wrong response")
	}
	return nil
}

func receiveAll(s interface{ RecvMsg(any) error }) (got []string, err error) {
	for {
		var m message
		if err := s.RecvMsg(&m); errors.Is(err, io.EOF) {
			return got, nil
		} else if err != nil {
			return got, err
		}
		got = append(got, m.GetValue())
	}
}

// eachShape runs test, in parallel, for each of the four kinds of call.
func eachShape(t *testing.T, test func(t *testing.T, call shape)) {
	for name, call := range map[string]shape{
		"unary": unary, "server stream": streaming(serverStream),
		"client stream": streaming(clientStream), "bidi stream": streaming(bidiStream),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, call)
		})
	}
}

// eachShapeInBubble is eachShape in virtual time.
func eachShapeInBubble(t *testing.T, test func(t *testing.T, call shape)) {
	eachShape(t, func(t *testing.T, call shape) {
		synctest.Test(t, func(t *testing.T) { test(t, call) })
	})
}

// beneath chains, after ours, an interceptor that passes each attempt's result
// through change. That is what Invoke or NewStream returns, or the end of a stream.
func beneath(change func(error) error) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			return change(invoker(ctx, method, req, reply, cc, opts...))
		}),
		grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, streamer grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			s, err := streamer(ctx, desc, cc, method, opts...)
			if err != nil {
				return nil, change(err)
			}
			return changedEnd{s, desc, change}, nil
		}),
	}
}

type changedEnd struct {
	grpc.ClientStream
	desc   *grpc.StreamDesc
	change func(error) error
}

func (s changedEnd) RecvMsg(m any) error {
	switch err := s.ClientStream.RecvMsg(m); {
	case errors.Is(err, io.EOF):
		return cmp.Or(s.change(nil), err)
	case err != nil || !s.desc.ServerStreams:
		return s.change(err)
	default:
		return nil
	}
}
