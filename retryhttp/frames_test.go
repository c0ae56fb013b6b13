package retryhttp_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/retry/retry/retryhttp"
)

// HTTP/2's frame types, flags and error codes.
const (
	frameData, frameHeaders, frameReset, frameSettings, frameGoAway = 0, 1, 3, 4, 7
	endStream, ack, endHeaders                                      = 1, 1, 4
	protocolError, internalError, refusedStream                     = 1, 2, 7
)

// An h2Stream is a request that a frame server has read to its end.
type h2Stream struct {
	conn     net.Conn
	id       uint32
	n, connN int // the numbers of the request and its connection, from 1
}

func (s h2Stream) write(kind, flags byte, payload ...byte) {
	frame := []byte{0, 0, byte(len(payload)), kind, flags}
	_, _ = s.conn.Write(append(binary.BigEndian.AppendUint32(frame, s.id), payload...))
}

const status200 = 0x88 // in HPACK's static table

func (s h2Stream) ok()             { s.write(frameHeaders, endHeaders|endStream, status200) }
func (s h2Stream) reset(code byte) { s.write(frameReset, 0, 0, 0, 0, code) }

// goAway says that the server has processed the streams up to last.
func (s h2Stream) goAway(last uint32) {
	h2Stream{conn: s.conn}.write(frameGoAway, 0, append(binary.BigEndian.AppendUint32(nil, last), 0, 0, 0, 0)...)
}

// serveFrames starts an HTTP/2 server for the faults that net/http's own cannot
// be made to produce.
func serveFrames(t *testing.T, encrypted bool, handle func(h2Stream)) *server {
	s := &server{Server: httptest.NewUnstartedServer(nil)}
	if encrypted {
		s.EnableHTTP2 = true
		s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
			"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { readFrames(conn, &s.conns, &s.hits, handle) },
		}
		s.StartTLS()
		s.base = s.Client().Transport.(*http.Transport)
	} else {
		s.URL, s.base = "http://"+s.Listener.Addr().String(), &http.Transport{Protocols: new(http.Protocols)}
		s.base.Protocols.SetUnencryptedHTTP2(true)
		go func() {
			for conn, err := s.Listener.Accept(); err == nil; conn, err = s.Listener.Accept() {
				context.AfterFunc(t.Context(), func() { conn.Close() })
				go readFrames(conn, &s.conns, &s.hits, handle)
			}
		}()
	}
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	s.transport = &retryhttp.Transport{Base: s.base, Policy: quick()}
	return s
}

func readFrames(conn net.Conn, conns, requests *atomic.Int32, handle func(h2Stream)) {
	connN := int(conns.Add(1))
	_, _ = io.CopyN(io.Discard, conn, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
	h2Stream{conn: conn}.write(frameSettings, 0)
	for {
		var head [9]byte
		if _, err := io.ReadFull(conn, head[:]); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head[:])>>8))
		switch kind, flags := head[3], head[4]; {
		case kind == frameSettings && flags&ack == 0:
			h2Stream{conn: conn}.write(frameSettings, ack)
		case (kind == frameHeaders || kind == frameData) && flags&endStream != 0:
			handle(h2Stream{conn, binary.BigEndian.Uint32(head[5:]), int(requests.Add(1)), connN})
		}
	}
}

// eachHTTP2 runs a test with and without TLS.
func eachHTTP2(t *testing.T, test func(t *testing.T, encrypted bool)) {
	t.Run("TLS", func(t *testing.T) { test(t, true) })
	t.Run("unencrypted", func(t *testing.T) { test(t, false) })
}

// cloning hides a Base's type, and copies each request as middleware does.
func cloning(base http.RoundTripper) fake {
	return func(req *http.Request) (*http.Response, error) { return base.RoundTrip(req.Clone(req.Context())) }
}
