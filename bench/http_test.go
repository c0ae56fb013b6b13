package bench

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/retryhttp"
)

// An instantTransport reads each request's body and answers 200 at once. It
// allocates nothing, so all that a benchmark counts is the library's.
type instantTransport struct {
	header   http.Header
	content  []byte
	resp     http.Response
	body     rewoundBody
	received int64 // bytes of requests' bodies
	buffer   [32 << 10]byte
}

func (t *instantTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		t.received += drainHTTPBody(req.Body, t.buffer[:])
	}
	t.body.Reset(t.content)
	t.resp = http.Response{StatusCode: http.StatusOK, Header: t.header, ContentLength: int64(len(t.content)), Body: &t.body, Request: req}
	return &t.resp, nil
}

// A rewoundBody is a body that a benchmark uses again.
type rewoundBody struct{ bytes.Reader }

func (*rewoundBody) Close() error { return nil }

// drainHTTPBody reads body through buffer and closes it.
func drainHTTPBody(body io.ReadCloser, buffer []byte) (total int64) {
	defer body.Close()
	for {
		n, err := body.Read(buffer)
		if total += int64(n); err != nil {
			return total
		}
	}
}

// An httpExchange is a request and its response.
type httpExchange struct {
	method   string
	upload   int  // bytes
	download int  // bytes
	tagged   bool // the response has an ETag, so it can resume
}

func (x httpExchange) compare(b *testing.B) {
	for _, c := range []struct {
		lib  string
		over func(http.RoundTripper) http.RoundTripper
	}{
		{"bare", func(base http.RoundTripper) http.RoundTripper { return base }},
		{"retry", func(base http.RoundTripper) http.RoundTripper { return &retryhttp.Transport{Base: base} }},
		{"retryablehttp", func(base http.RoundTripper) http.RoundTripper {
			return &retryablehttp.RoundTripper{Client: retryableOver(base)}
		}},
	} {
		b.Run("lib="+c.lib, func(b *testing.B) {
			base := &instantTransport{header: http.Header{"Content-Type": {"application/json"}}, content: make([]byte, x.download)}
			if x.tagged {
				base.header.Set("Etag", `"v1"`)
			}
			transport, payload, buffer := c.over(base), make([]byte, x.upload), make([]byte, 32<<10)
			req, err := http.NewRequestWithContext(endless, x.method, "http://bench.invalid/", bytes.NewReader(payload))
			require.NoError(b, err)
			reader := new(bytes.Reader)
			body := io.NopCloser(reader) // as http.NewRequest makes it

			var read int64
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N {
				if req.Body = nil; x.upload > 0 {
					reader.Reset(payload)
					req.Body = body
				}
				resp, err := transport.RoundTrip(req) //nolint:bodyclose // drainHTTPBody does
				if err != nil {
					b.Fatal(err)
				}
				read += drainHTTPBody(resp.Body, buffer)
			}
			b.StopTimer()
			require.Equal(b, int64(b.N)*int64(x.upload), base.received)
			require.Equal(b, int64(b.N)*int64(x.download), read)
		})
	}
}

func retryableOver(base http.RoundTripper) *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.HTTPClient, client.Logger = &http.Client{Transport: base}, nil
	return client
}

// As a RoundTripper, retryablehttp runs an http.Client of its own. Here each
// library has exactly one, and the request is built beforehand.
func BenchmarkHTTPClientGet(b *testing.B) {
	base := &instantTransport{content: make([]byte, 2)}
	req, err := retryablehttp.NewRequestWithContext(endless, http.MethodGet, "http://bench.invalid/", nil)
	require.NoError(b, err)
	bare, ours, peer := &http.Client{Transport: base}, &http.Client{Transport: &retryhttp.Transport{Base: base}}, retryableOver(base)
	get := func(lib string, do func() (*http.Response, error)) {
		b.Run("lib="+lib, func(b *testing.B) {
			b.ReportAllocs()
			for range b.N {
				resp, err := do() //nolint:bodyclose // drainHTTPBody does
				if err != nil || drainHTTPBody(resp.Body, base.buffer[:]) != 2 {
					b.Fatalf("no whole response: %v", err)
				}
			}
		})
	}
	get("bare", func() (*http.Response, error) { return bare.Do(req.Request) })
	get("retry", func() (*http.Response, error) { return ours.Do(req.Request) })
	get("retryablehttp", func() (*http.Response, error) { return peer.Do(req) })
}

func BenchmarkHTTPGet(b *testing.B) { httpExchange{method: "GET", download: 2}.compare(b) }

func BenchmarkHTTPGetResumable(b *testing.B) {
	httpExchange{method: "GET", download: 2, tagged: true}.compare(b)
}

func BenchmarkHTTPPostSmall(b *testing.B) {
	httpExchange{method: "POST", upload: 256, download: 2}.compare(b)
}

func BenchmarkHTTPPostLarge(b *testing.B) {
	httpExchange{method: "POST", upload: 8 << 20, download: 2}.compare(b)
}

// Reading 8 MiB of a body that can resume.
func BenchmarkHTTPReadBody(b *testing.B) {
	httpExchange{method: "GET", download: 8 << 20, tagged: true}.compare(b)
}
