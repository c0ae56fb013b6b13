package bench

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/retryhttp"
)

// Reading 8 MiB from a server on loopback, beside a plain client. Each variant
// adds one thing that a download does as it reads.
func BenchmarkHTTPDownload(b *testing.B) {
	content := make([]byte, 8<<20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		w.Header().Set("Etag", `"v1"`)
		if r.URL.Path == "/recent" {
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		}
		_, _ = w.Write(content)
	}))
	defer server.Close()
	base := server.Client().Transport

	for _, c := range []struct {
		lib, path string
		transport http.RoundTripper
	}{
		{"bare", "/", base},
		{"retry", "/", &retryhttp.Transport{Base: base}},
		{"retry-StallTimeout", "/", &retryhttp.Transport{Base: base, StallTimeout: time.Minute}},
		{"retry-recent-file", "/recent", &retryhttp.Transport{Base: base}},
	} {
		b.Run("lib="+c.lib, func(b *testing.B) {
			client, buffer := &http.Client{Transport: c.transport}, make([]byte, 32<<10)
			b.SetBytes(int64(len(content)))
			b.ReportAllocs()
			for b.Loop() {
				resp, err := client.Get(server.URL + c.path)
				require.NoError(b, err)
				n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, resp.Body, buffer)
				require.NoError(b, resp.Body.Close())
				require.NoError(b, err)
				require.EqualValues(b, len(content), n)
			}
		})
	}
}
