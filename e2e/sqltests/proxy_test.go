package sqltests_test

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// A proxy passes connections on to a server. It can spoil one statement, fall
// silent, or send new connections elsewhere.
type proxy struct {
	addr     string
	target   atomic.Pointer[string]
	fault    atomic.Pointer[fault]
	silent   atomic.Bool  // it drops all that clients send, as a dead network does
	accepted atomic.Int64 // connections so far
}

// A fault happens to the next request that matches. Unless it says otherwise, the
// server gets the request, and the connection is cut in place of its reply.
type fault struct {
	matches func(request []byte) bool
	early   bool   // cut before the server gets the request
	stall   func() // if set, it is called in place of the cut, and the reply never comes
}

func isCommit(request []byte) bool {
	return bytes.HasSuffix(bytes.ToUpper(bytes.TrimSuffix(request, []byte{0})), []byte("COMMIT"))
}

func mentions(words ...string) func([]byte) bool {
	return func(request []byte) bool {
		for _, word := range words {
			if bytes.Contains(bytes.ToUpper(request), []byte(word)) {
				return true
			}
		}
		return false
	}
}

// startProxy starts a proxy in front of target, for the rest of the test.
func startProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{addr: listener.Addr().String()}
	p.target.Store(&target)
	var wg sync.WaitGroup
	wg.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			p.accepted.Add(1)
			wg.Go(func() { p.serve(t.Context(), client, *p.target.Load()) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		wg.Wait()
		require.Nil(t, p.fault.Load(), "no request matched the fault")
	})
	return p
}

// faultyAddr returns an address of the server whose connections suffer f once.
func (b *bank) faultyAddr(t *testing.T, f fault) string {
	p := startProxy(t, b.addr)
	p.fault.Store(&f)
	return p.addr
}

// faulty returns a pool whose connections suffer f once.
func (b *bank) faulty(t *testing.T, f fault) client {
	return b.through(b.faultyAddr(t, f)).connect(t)
}

func (p *proxy) serve(ctx context.Context, client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	ctx, cut := context.WithCancel(ctx)
	var struck atomic.Pointer[fault]
	var wg sync.WaitGroup
	wg.Go(func() {
		defer cut()
		pump(server, client, func(request []byte) bool {
			if f := p.fault.Load(); f != nil && f.matches(request) && p.fault.CompareAndSwap(f, nil) {
				struck.Store(f)
				return !f.early
			}
			if p.silent.Load() {
				<-ctx.Done()
				return false
			}
			return true
		})
	})
	wg.Go(func() {
		pump(client, server, func([]byte) bool { return struck.Load() == nil })
		if f := struck.Load(); f != nil && f.stall != nil {
			f.stall()
		} else {
			cut()
		}
	})
	<-ctx.Done()
	client.Close()
	server.Close()
	wg.Wait()
}

// pump copies from src to dst for as long as pass accepts what it reads.
func pump(dst, src net.Conn, pass func([]byte) bool) {
	buf := make([]byte, 32<<10)
	for {
		n, err := src.Read(buf)
		if err != nil || !pass(buf[:n]) {
			return
		}
		if _, err := dst.Write(buf[:n]); err != nil {
			return
		}
	}
}
