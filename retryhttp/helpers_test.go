package retryhttp_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// patience bounds a wait for something that must happen, on a busy machine.
const patience = 30 * time.Second

// TestMain fails if the tests leave a goroutine of ours or of net/http behind.
func TestMain(m *testing.M) {
	code := m.Run()
	stacks := make([]byte, 1<<20)
	for start := time.Now(); code == 0; time.Sleep(10 * time.Millisecond) {
		all := string(stacks[:runtime.Stack(stacks, true)])
		if !strings.Contains(all, "net/http.") && !strings.Contains(all, "/retryhttp.") {
			break
		}
		if time.Since(start) > patience {
			fmt.Println("leaked goroutines:\n" + all)
			code = 1
		}
	}
	os.Exit(code)
}

// quick allows two retries, with no wait.
func quick(opts ...retry.Option) *retry.Policy {
	return retry.MustPolicy(append([]retry.Option{retry.MaxRetries(2), retry.Fixed(0)}, opts...)...)
}

type protocol string

const (
	http1   protocol = "HTTP1"
	withTLS protocol = "TLS"
	http2   protocol = "HTTP2"
)

var protocols = []protocol{http1, withTLS, http2}

func eachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	for _, p := range protocols {
		t.Run(string(p), func(t *testing.T) { test(t, p) })
	}
}

// eachProtocolAtOnce is for a test that mostly waits. With t.Parallel alone,
// only as many would wait at once as there are cores.
func eachProtocolAtOnce(t *testing.T, test func(*testing.T, protocol)) {
	t.Parallel()
	var all sync.WaitGroup
	for _, p := range protocols {
		all.Go(func() { t.Run(string(p), func(t *testing.T) { test(t, p) }) })
	}
	all.Wait()
}

// certificate is for 127.0.0.1. Signing with httptest's own RSA key would take
// much of the tests' time.
var certificate = sync.OnceValues(func() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}, NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(cryptorand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
})

// A server listens on loopback and counts what it receives.
type server struct {
	*httptest.Server
	base        *http.Transport
	transport   *retryhttp.Transport // over base, with the policy quick()
	hits, conns atomic.Int32
}

// A handler is told the number of the request, from 1.
type handler func(w http.ResponseWriter, r *http.Request, n int)

func (p protocol) serve(t *testing.T, h handler) *server {
	s := new(server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if (r.ProtoMajor == 2) != (p == http2) {
			t.Errorf("%s in place of %s", r.Proto, p)
		}
		h(w, r, int(s.hits.Add(1)))
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.conns.Add(1)
		}
	}
	if s.EnableHTTP2 = p == http2; p == http1 {
		s.Start()
	} else {
		cert, err := certificate()
		require.NoError(t, err)
		s.TLS = &tls.Config{Certificates: []tls.Certificate{cert}, CurvePreferences: []tls.CurveID{tls.CurveP256}}
		s.StartTLS()
		s.Client().Transport.(*http.Transport).TLSClientConfig.CurvePreferences = s.TLS.CurvePreferences
	}
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	s.base = s.Client().Transport.(*http.Transport)
	s.transport = &retryhttp.Transport{Base: s.base, Policy: quick()}
	return s
}

// transportWith returns another transport to s, with opts laid over quick().
func (s *server) transportWith(opts ...retry.Option) *retryhttp.Transport {
	return &retryhttp.Transport{Base: s.base, Policy: quick(opts...)}
}

func (s *server) received() int { return int(s.hits.Load()) }

func (s *server) get(t *testing.T) reply {
	return send(s.transport, request(t, http.MethodGet, s.URL, nil))
}

// refuseDials makes the first n dials fail, and counts all dials. They go to a
// port that the test holds but does not listen on.
func (s *server) refuseDials(t *testing.T, n int32) *atomic.Int32 {
	holder, err := net.Dial("tcp", s.Listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { holder.Close() })
	dials := new(atomic.Int32)
	s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dials.Add(1) <= n {
			addr = holder.LocalAddr().String()
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	return dials
}

// statuses answers with each code in turn, and then with the last.
func statuses(codes ...int) handler {
	return func(w http.ResponseWriter, r *http.Request, n int) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(codes[min(n, len(codes))-1])
		fmt.Fprint(w, "reply ", n)
	}
}

// hangUp ends the connection, or under HTTP/2 the stream.
func hangUp() { panic(http.ErrAbortHandler) }

// stall never answers. A handler that returned would send a 200, which a TLS
// client that is closing can still read.
func stall(r *http.Request) {
	<-r.Context().Done()
	hangUp()
}

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

func request(t *testing.T, method, url string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	return req
}

// A reply is a response, read to its end and closed.
type reply struct {
	*http.Response
	status  int
	body    string
	err     error // of the request
	readErr error
}

func send(transport http.RoundTripper, req *http.Request) reply {
	return sendBy(&http.Client{Transport: transport}, req)
}

func sendBy(client *http.Client, req *http.Request) reply {
	resp, err := client.Do(req)
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{Response: resp, status: resp.StatusCode, body: string(body), readErr: err}
}

func (r reply) requireIs(t *testing.T, status int, body string) {
	t.Helper()
	require.NoError(t, r.err)
	require.NoError(t, r.readErr)
	require.Equal(t, status, r.status)
	require.Len(t, r.body, len(body))
	require.True(t, body == r.body, "the body begins %.40q, not %.40q", r.body, body)
}

// A fake is a Base with no socket.
type fake func(*http.Request) (*http.Response, error)

func (f fake) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// fakeURL is only ever given to a fake.
const fakeURL = "http://fake.invalid/"

// answering is a fake that gives the same answer to every request, and counts
// them. headers are names and values.
func answering(attempts *int, status int, body func() io.ReadCloser, headers ...string) fake {
	return func(req *http.Request) (*http.Response, error) {
		*attempts++
		if req.Body != nil {
			req.Body.Close()
		}
		resp := &http.Response{StatusCode: status, Header: header(headers...), Request: req}
		if body != nil {
			resp.Body = body()
		}
		return resp, nil
	}
}

func header(pairs ...string) http.Header {
	h := make(http.Header)
	for i := 0; i < len(pairs); i += 2 {
		h.Set(pairs[i], pairs[i+1])
	}
	return h
}

// A spy is a body that hides all but Read, and counts its Close calls.
type spy struct {
	io.Reader
	closes atomic.Int32
}

func spyOn(text string) *spy { return &spy{Reader: strings.NewReader(text)} }

func (s *spy) Read(p []byte) (int, error) {
	if s.closes.Load() > 0 {
		return 0, os.ErrClosed
	}
	return s.Reader.Read(p)
}

func (s *spy) Close() error {
	s.closes.Add(1)
	return nil
}

// requireClosedOnce waits, since a transport may close a body after it returns.
func (s *spy) requireClosedOnce(t *testing.T) {
	t.Helper()
	require.Eventually(t, func() bool { return s.closes.Load() > 0 }, patience, time.Millisecond)
	require.EqualValues(t, 1, s.closes.Load())
}

// A list collects values from any goroutine.
type list[T any] struct {
	mu     sync.Mutex
	values []T
}

func (l *list[T]) add(v T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, v)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.values
}

// hooks records what OnRetry and OnDone see.
type hooks struct{ retries, done list[retry.Event] }

func (h *hooks) option() retry.Option {
	return retry.MustPolicy(
		retry.OnRetry(func(_ context.Context, e retry.Event) { h.retries.add(e) }),
		retry.OnDone(func(_ context.Context, e retry.Event) { h.done.add(e) }))
}

// noise returns n bytes that do not repeat, the same for the same seed.
func noise(seed byte, n int) string {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return string(b)
}
