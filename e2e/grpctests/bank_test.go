package grpctests

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/retry/retry/retrygrpc"
)

const (
	payMethod     = "/bank.Bank/Pay"
	balanceMethod = "/bank.Bank/Balance" // idempotent
)

// A note is any message with one string.
type note = health.HealthCheckRequest

// A bank is a gRPC server that echoes each note, and counts those that it was paid.
//
// It keeps its port while it is stopped, and hangs up on whoever connects. A port
// that it gave up could go to some other program.
type bank struct {
	listener net.Listener
	fault    func(ctx context.Context) error // runs after a note is counted, and may be nil

	mu      sync.Mutex
	server  *grpc.Server // nil while stopped
	handoff *handoff
	conns   []net.Conn
	paid    map[string]int
}

func openBank(t *testing.T) *bank {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	b := &bank{listener: listener, paid: map[string]int{}}
	t.Cleanup(func() {
		_ = listener.Close()
		b.stop()
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			b.admit(conn)
		}
	}()
	return b
}

func (b *bank) admit(conn net.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.server == nil {
		_ = conn.Close()
		return
	}
	b.conns = append(b.conns, conn)
	b.handoff.conns <- conn
}

func (b *bank) start() {
	server := grpc.NewServer(grpc.UnknownServiceHandler(b.serve))
	h := &handoff{b.listener, make(chan net.Conn), make(chan struct{})}
	go func() { _ = server.Serve(h) }()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.server, b.handoff = server, h
}

func (b *bank) stop() {
	b.mu.Lock()
	server := b.server
	b.server = nil
	b.mu.Unlock()
	if server != nil {
		server.Stop()
	}
}

// cut closes every connection under the calls that use it.
func (b *bank) cut() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, conn := range b.conns {
		_ = conn.Close()
	}
	b.conns = nil
}

func (b *bank) serve(_ any, stream grpc.ServerStream) error {
	var n note
	if err := stream.RecvMsg(&n); err != nil {
		return err
	}
	if method, _ := grpc.MethodFromServerStream(stream); method == payMethod {
		b.mu.Lock()
		b.paid[n.GetService()]++
		b.mu.Unlock()
	}
	if b.fault != nil {
		if err := b.fault(stream.Context()); err != nil {
			return err
		}
	}
	return stream.SendMsg(&n)
}

func (b *bank) timesPaid(id string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paid[id]
}

func (b *bank) connect(t *testing.T, retries retrygrpc.Interceptor, opts ...grpc.DialOption) *grpc.ClientConn {
	retries.Idempotent = func(method string) bool { return method == balanceMethod }
	conn, err := grpc.NewClient("passthrough:///"+b.listener.Addr().String(), append(opts,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(retries.Unary), grpc.WithStreamInterceptor(retries.Stream))...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// A handoff is the listener of one run of the server. Closing it leaves the port open.
type handoff struct {
	net.Listener
	conns  chan net.Conn
	closed chan struct{}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	close(h.closed)
	return nil
}

// A caller sends id to a method, and returns what came back.
type caller func(ctx context.Context, conn *grpc.ClientConn, method, id string) (string, error)

func unary(ctx context.Context, conn *grpc.ClientConn, method, id string) (string, error) {
	var reply note
	err := conn.Invoke(ctx, method, &note{Service: id}, &reply)
	return reply.GetService(), err
}

// upload returns the first error that it meets, as most programs do.
func upload(ctx context.Context, conn *grpc.ClientConn, method, id string) (string, error) {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, method)
	if err != nil {
		return "", err
	}
	if err := stream.SendMsg(&note{Service: id}); err != nil {
		return "", err
	}
	if err := stream.CloseSend(); err != nil {
		return "", err
	}
	var reply note
	err = stream.RecvMsg(&reply)
	return reply.GetService(), err
}
