package faults

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/bench/internal/report"
	"github.com/retry/retry/retryhttp"
)

// A middleware puts a library's retries around a transport.
type middleware func(base http.RoundTripper) http.RoundTripper

var viaRetry middleware = func(base http.RoundTripper) http.RoundTripper { return &retryhttp.Transport{Base: base} }

func viaRetryablehttp(changes ...func(*retryablehttp.Client)) middleware {
	return func(base http.RoundTripper) http.RoundTripper {
		client := retryablehttp.NewClient()
		client.Logger, client.HTTPClient.Transport = nil, base
		for _, change := range changes {
			change(client)
		}
		return &retryablehttp.RoundTripper{Client: client}
	}
}

func stoppingOn(final func(*http.Response, error) bool) func(*retryablehttp.Client) {
	return func(c *retryablehttp.Client) {
		c.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
			if final(resp, err) {
				return false, nil
			}
			return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
		}
	}
}

//nolint:bodyclose // it takes the type argument for a response
func viaFailsafe(abortIf ...func(*http.Response, error) bool) middleware {
	builder := failsafehttp.NewRetryPolicyBuilder()
	for _, final := range abortIf {
		builder.AbortIf(final)
	}
	return func(base http.RoundTripper) http.RoundTripper {
		return failsafehttp.NewRoundTripper(base, builder.Build())
	}
}

// byDefault is each library with its defaults, of which only retry is sound.
func byDefault() []trial[middleware] {
	return []trial[middleware]{
		sound("retry", "", viaRetry),
		faulty("retryablehttp", "", viaRetryablehttp()),
		faulty("failsafe", "", viaFailsafe()),
	}
}

// A refusal answers every request alike. It stands in for a socket, which would
// stop virtual time.
type refusal struct {
	status     int
	retryAfter string
	requests   int
}

func (r *refusal) RoundTrip(req *http.Request) (*http.Response, error) {
	r.requests++
	if req.Body != nil {
		defer req.Body.Close()
	}
	resp := &http.Response{StatusCode: r.status, Header: http.Header{}, Body: http.NoBody, Request: req}
	if r.retryAfter != "" {
		resp.Header.Set("Retry-After", r.retryAfter)
	}
	return resp, nil
}

// send makes one call, and returns how long it took.
func (r *refusal) send(t *testing.T, via middleware, method string, body io.Reader) time.Duration {
	req, err := http.NewRequestWithContext(t.Context(), method, "http://localhost/", body)
	require.NoError(t, err)
	start := time.Now()
	if resp, err := via(r).RoundTrip(req); err == nil {
		require.Equal(t, r.status, resp.StatusCode)
		require.NoError(t, resp.Body.Close())
	}
	require.Positive(t, r.requests)
	return time.Since(start)
}

func TestHTTP(t *testing.T) {
	table := newTable(t, "faults-http", "retry", "retryablehttp", "failsafe")
	for _, add := range []func(*testing.T, *report.Table){repeatedPost, providerSignals, longHints, largeUploads, brokenDownload} {
		add(t, table)
	}
}

func repeatedPost(t *testing.T, table *report.Table) {
	isPost := func(resp *http.Response, _ error) bool { return resp != nil && resp.Request.Method == http.MethodPost }
	row(t, table, "A POST gets a 500. Times sent",
		virtually(func(t *testing.T, via middleware) finding {
			server := refusal{status: http.StatusInternalServerError}
			server.send(t, via, http.MethodPost, strings.NewReader("pay 100"))
			return found(server.requests > 1, "%d", server.requests)
		}),
		append(byDefault(),
			sound("retryablehttp", "your own `CheckRetry`", viaRetryablehttp(stoppingOn(isPost))),
			sound("failsafe", "`AbortIf`", viaFailsafe(isPost)),
		)...)
}

func providerSignals(t *testing.T, table *report.Table) {
	row(t, table, "Each 429 has `Retry-After: 20.0`. Mean wait before a retry",
		virtually(func(t *testing.T, via middleware) finding {
			server := refusal{status: http.StatusTooManyRequests, retryAfter: "20.0"}
			wait := server.send(t, via, http.MethodGet, nil) / time.Duration(server.requests-1)
			return found(wait < 20*time.Second, "%.0f s", wait.Seconds())
		}), byDefault()...)
}

func longHints(t *testing.T, table *report.Table) {
	// Neither peer has a limit on hints, but either can be told to stop on one of 1,000 s or more.
	hinted := func(resp *http.Response, _ error) bool { return resp != nil && len(resp.Header.Get("Retry-After")) > 3 }
	trials := append(byDefault(),
		sound("retryablehttp", "your own `CheckRetry`", viaRetryablehttp(stoppingOn(hinted))),
		sound("failsafe", "`AbortIf`", viaFailsafe(hinted)),
	)
	row(t, table, "A 503 has `Retry-After: 9223372037`, which overflows a `Duration`. Requests sent at once",
		virtually(func(t *testing.T, via middleware) finding {
			server := refusal{status: http.StatusServiceUnavailable, retryAfter: "9223372037"}
			require.Zero(t, server.send(t, via, http.MethodGet, nil))
			return found(server.requests > 1, "%d", server.requests)
		}), trials...)
	row(t, table, "Each 503 has a `Retry-After` of a day. The call returns after",
		virtually(func(t *testing.T, via middleware) finding {
			server := refusal{status: http.StatusServiceUnavailable, retryAfter: "86400"}
			took := server.send(t, via, http.MethodGet, nil)
			return found(took > time.Hour, "%g h", took.Hours())
		}), trials...)
}

// upload PUTs a large file, seen through view, to a server that refuses the
// first request. It returns whether the file was copied into memory, and
// whether it arrived.
func upload(t *testing.T, via middleware, view func(*os.File) io.Reader) (copied, arrived bool) {
	size := int64(8e6)
	if report.Wanted() {
		size = 200e6
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "upload"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, file.Truncate(size))

	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		assert.Equal(t, size, n)
		if requests.Add(1) == 1 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()

	req, err := http.NewRequestWithContext(t.Context(), http.MethodPut, server.URL, view(file))
	require.NoError(t, err)
	req.ContentLength = size
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	resp, err := via(server.Client().Transport).RoundTrip(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	runtime.ReadMemStats(&after)
	return after.TotalAlloc-before.TotalAlloc >= uint64(size), resp.StatusCode == http.StatusOK
}

func largeUploads(t *testing.T, table *report.Table) {
	observe := func(view func(*os.File) io.Reader) func(*testing.T, middleware) finding {
		return func(t *testing.T, via middleware) finding {
			copied, arrived := upload(t, via, view)
			memory := map[bool]string{true: "copied into memory", false: "not copied"}
			retried := map[bool]string{true: "sent again", false: "and not sent again"}
			require.True(t, arrived || !copied, "it was copied for nothing")
			return found(copied || !arrived, "%s, %s", memory[copied], retried[arrived])
		}
	}
	all := func(fault bool) []trial[middleware] {
		trials := byDefault()
		for i := range trials {
			trials[i].fault = fault
		}
		return trials
	}
	row(t, table, "A PUT of a 200 MB file gets a 503. The body is", observe(func(f *os.File) io.Reader { return f }), all(false)...)
	// No library can do both. Ours holds on to its memory, and the peers to the retry.
	row(t, table, "The same from a reader that cannot seek", observe(func(f *os.File) io.Reader { return struct{ io.Reader }{f} }), all(true)...)
}

func brokenDownload(t *testing.T, table *report.Table) {
	content := bytes.Repeat([]byte("0123456789"), 10_000)
	row(t, table, "A download breaks off halfway. The reader gets",
		func(t *testing.T, via middleware) finding {
			var requests atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("ETag", `"v1"`)
				if requests.Add(1) == 1 {
					w = &cutWriter{w, len(content) / 2}
				}
				http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
			}))
			defer server.Close()
			resp, err := (&http.Client{Transport: via(server.Client().Transport)}).Get(server.URL)
			require.NoError(t, err)
			defer resp.Body.Close()
			got, err := io.ReadAll(resp.Body)
			if err != nil {
				return found(true, "%v", err)
			}
			require.True(t, bytes.Equal(content, got))
			return found(false, "the whole file")
		}, byDefault()...)
}

// A cutWriter ends a response after so many bytes of its body.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= n; err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	return n, err
}
