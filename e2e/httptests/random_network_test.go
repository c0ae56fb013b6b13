package httptests

import (
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"

	"google.golang.org/grpc/test/bufconn"
)

// A network joins net/http's own client and server in memory, where time can be
// virtual. Every host name leads to the one server.
type network struct {
	*bufconn.Listener
	server *http.Server
	client *http.Transport

	openConns, openBodies atomic.Int32 // as the client sees them
}

func newNetwork(http2 bool, handler http.Handler) *network {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	n := &network{Listener: bufconn.Listen(1 << 20)}
	n.client = &http.Transport{Protocols: protocols, DialContext: n.dial}
	n.server = &http.Server{
		Handler: handler, Protocols: protocols, ErrorLog: log.New(io.Discard, "", 0),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
	}
	go func() { _ = n.server.Serve(n) }()
	return n
}

func (n *network) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if op := operationOf(ctx); op != nil && op.refusedDials.Add(-1) >= 0 {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	c, err := n.DialContext(ctx)
	if err != nil {
		return nil, err
	}
	return &countedConn{c, count(&n.openConns, c)}, nil
}

// RoundTrip counts the response bodies that are open.
func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := n.client.RoundTrip(req)
	if err == nil && resp.Body != http.NoBody {
		resp.Body = &countedBody{resp.Body, count(&n.openBodies, resp.Body)}
	}
	return resp, err
}

// count adds c to open, until the returned function closes it.
func count(open *atomic.Int32, c io.Closer) func() error {
	open.Add(1)
	once := sync.OnceFunc(func() { open.Add(-1) })
	return func() error {
		once()
		return c.Close()
	}
}

type countedConn struct {
	net.Conn
	close func() error
}

func (c *countedConn) Close() error { return c.close() }

type countedBody struct {
	io.Reader
	close func() error
}

func (b *countedBody) Close() error { return b.close() }

func (n *network) Accept() (net.Conn, error) {
	c, err := n.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &serverConn{Conn: c}, nil
}

// A serverConn has the faults that a handler cannot make by itself.
type serverConn struct {
	net.Conn
	silent        atomic.Bool // nothing reaches the client any more
	protocolError atomic.Bool // the next aborted HTTP/2 stream is reset with PROTOCOL_ERROR
}

type connKey struct{}

func connOf(r *http.Request) *serverConn { return r.Context().Value(connKey{}).(*serverConn) }

func (c *serverConn) Write(p []byte) (int, error) {
	if c.silent.Load() {
		return len(p), nil
	}
	// An RST_STREAM frame is this header, a stream's number, and a code.
	const header, size, protocolError, internalError = "\x00\x00\x04\x03\x00", 13, 1, 2
	if at := bytes.Index(p, []byte(header)); at >= 0 && at+size <= len(p) && p[at+size-1] == internalError && c.protocolError.Swap(false) {
		p = bytes.Clone(p)
		p[at+size-1] = protocolError
	}
	return c.Conn.Write(p)
}
