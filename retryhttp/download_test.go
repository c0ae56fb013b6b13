package retryhttp_test

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

var (
	content      = noise(1, 10_000)
	otherContent = noise(2, 10_000)
	longAgo      = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
)

// A cutter hangs up after so many bytes of a body.
type cutter struct {
	http.ResponseWriter
	left int64
}

func (c *cutter) Write(p []byte) (int, error) {
	if c.left -= int64(len(p)); c.left < 0 {
		_, _ = c.ResponseWriter.Write(p[:int64(len(p))+c.left])
		flush(c.ResponseWriter)
		hangUp()
	}
	return c.ResponseWriter.Write(p)
}

// A version is a file as net/http serves it, ranges included.
type version struct {
	text, etag string
	modified   time.Time
}

var tagged = version{text: content, etag: `"v1"`}

func (v version) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if v.etag != "" {
		w.Header().Set("Etag", v.etag)
	}
	http.ServeContent(w, r, "file.bin", v.modified, strings.NewReader(v.text))
}

func cutEvery(n int64, h http.Handler) handler {
	return func(w http.ResponseWriter, r *http.Request, _ int) { h.ServeHTTP(&cutter{w, n}, r) }
}

// cutOnce cuts the first response after 1000 bytes, and lets then give the rest.
func cutOnce(first, then http.Handler) handler {
	return func(w http.ResponseWriter, r *http.Request, n int) {
		if n == 1 {
			first.ServeHTTP(&cutter{w, 1000}, r)
		} else {
			then.ServeHTTP(w, r)
		}
	}
}

// raw answers with just what it is given.
func raw(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for name, values := range header(headers...) {
			w.Header()[name] = values
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestADownloadResumesAndProgressResetsTheCount(t *testing.T) {
	for name, c := range map[string]struct {
		file     version
		requests int
	}{
		"ETag":                    {tagged, 10},
		"ETag and date":           {version{content, `"v1"`, longAgo}, 10},
		"ETag without quotes":     {version{content, "0x8D4BCC2E4835CD0", longAgo}, 10},
		"date, so ranges overlap": {version{text: content, modified: longAgo}, 14},
	} {
		t.Run(name, func(t *testing.T) {
			eachSetup(t, cutEvery(1000, c.file), func(t *testing.T, s *server) {
				s.get(t).requireIs(t, 200, content)
				require.Equal(t, c.requests, s.received())
			})
		})
	}
}

func TestAResumedBodyObeysTheRulesOfAReader(t *testing.T) {
	s := http1.serve(t, cutEvery(1000, tagged))
	req := request(t, "GET", s.URL, nil)
	resp, err := s.transport.RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	resp.Header.Set("Etag", `"the caller's to change"`)
	require.NoError(t, iotest.TestReader(resp.Body, []byte(content)))
	require.Empty(t, req.Header)
}

func TestACallersOwnRangeResumesWithinItself(t *testing.T) {
	eachSetup(t, cutEvery(1000, tagged), func(t *testing.T, s *server) {
		for value, want := range map[string]string{"bytes=500-4999": content[500:5000], "bytes=7000-": content[7000:], "bytes=-2500": content[7500:]} {
			req := request(t, "GET", s.URL, nil)
			req.Header.Set("Range", value)
			send(s.transport, req).requireIs(t, 206, want)
		}
	})
}

func TestAResumptionIsPreparedAndRetried(t *testing.T) {
	var asked list[string]
	s := http1.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
		asked.add(fmt.Sprint(r.Header["Token"], r.Header["Range"], r.Header["If-Range"]))
		if n == 2 {
			w.WriteHeader(503)
			return
		}
		cutOnce(tagged, tagged)(w, r, n)
	})
	seen := new(hooks)
	s.transport.Prepare, s.transport.Policy = addToken, quick(seen.option())
	s.get(t).requireIs(t, 200, content)
	require.Equal(t, []string{"[1] [] []", `[2] [bytes=1000-] ["v1"]`, `[3] [bytes=1000-] ["v1"]`}, asked.all())

	require.Len(t, seen.retries.all(), 2)
	require.ErrorIs(t, seen.retries.all()[0].Err, io.ErrUnexpectedEOF)
	done := seen.done.all()
	require.Len(t, done, 2, "the request, and its resumption")
	require.NoError(t, done[1].Err)
	require.Equal(t, 3, done[1].Attempt)
}

func TestCheckIsNotShownTheMiddleOfAFile(t *testing.T) {
	s := http1.serve(t, cutOnce(tagged, tagged))
	s.transport.Check = func(resp *http.Response) error {
		require.Equal(t, 200, resp.StatusCode)
		return nil
	}
	s.get(t).requireIs(t, 200, content)
}

func TestCloseAfterAResumptionEndsItsCall(t *testing.T) {
	s, seen := http1.serve(t, cutOnce(tagged, tagged)), new(hooks)
	s.transport.Policy = quick(seen.option())
	resp, err := s.transport.RoundTrip(request(t, "GET", s.URL, nil))
	require.NoError(t, err)
	_, err = io.CopyN(io.Discard, resp.Body, 2000)
	require.NoError(t, err)
	require.Len(t, seen.done.all(), 1)
	require.NoError(t, resp.Body.Close())
	require.Len(t, seen.done.all(), 2)
	require.NoError(t, seen.done.all()[1].Err)
}

func TestAServerMaySendLessThanTheRestAtATime(t *testing.T) {
	s := http1.serve(t, cutOnce(tagged, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var start int
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &start)
		r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", start, start+2999))
		tagged.ServeHTTP(w, r)
	})))
	s.get(t).requireIs(t, 200, content)
	require.Equal(t, 4, s.received())
}

// requireOnlyTheStart requires an error after the first 1000 bytes, which an
// outer call may retry a limited number of times.
func requireOnlyTheStart(t *testing.T, got reply) {
	t.Helper()
	require.NoError(t, got.err)
	require.Error(t, got.readErr)
	require.True(t, got.body == content[:1000], "got %d bytes", len(got.body))
	attempts := 0
	_ = quick().Do(t.Context(), func(context.Context) error {
		if attempts++; attempts > 10 {
			return nil
		}
		return got.readErr
	})
	require.Equal(t, 3, attempts)
}

func TestAnAnswerThatProvesNothingIsNeverSpliced(t *testing.T) {
	rest := otherContent[1000:]
	part := func(contentRange string, more ...string) http.Handler {
		return raw(206, rest, append([]string{"Etag", `"v1"`, "Content-Range", contentRange}, more...)...)
	}
	for name, then := range map[string]http.Handler{
		"file changed":     version{text: otherContent, etag: `"v2"`},
		"Range ignored":    raw(200, content, "Etag", `"v1"`),
		"200 with a range": raw(200, rest, "Etag", `"v1"`, "Content-Range", "bytes 1000-9999/10000"),
		"If-Range ignored": part("bytes 1000-9999/10000", "Etag", `"v2"`),
		"now weak":         part("bytes 1000-9999/10000", "Etag", `W/"v1"`),
		"no validator":     part("bytes 1000-9999/10000", "Etag", ""),
		"earlier offset":   part("bytes 999-9998/10000"),
		"later offset":     part("bytes 1001-9999/10000"),
		"longer file":      part("bytes 1000-9999/10001"),
		"unknown size":     part("bytes 1000-9999/*"),
		"no Content-Range": part(""),
		"other length":     part("bytes 1000-1999/10000", "Content-Length", "9000"),
		"more than stated": part("bytes 1000-1000/10000"),
		"other encoding":   part("bytes 1000-9999/10000", "Content-Encoding", "br"),
		"unsatisfiable":    raw(416, ""),
		"gone":             raw(404, rest),
		"redirect":         raw(302, rest, "Location", "/other"),
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				s := p.serve(t, cutOnce(tagged, then))
				requireOnlyTheStart(t, s.get(t))
				require.Equal(t, 2, s.received())
			})
		})
	}
}

func TestWhatCannotBeProvedIsNotAskedFor(t *testing.T) {
	recent := time.Now()
	for name, first := range map[string]http.Handler{
		"no validator":        version{text: content},
		"weak ETag":           version{text: content, etag: `W/"v1"`},
		"weak ETag and date":  version{text: content, etag: `W/"v1"`, modified: longAgo},
		"weak, no quotes":     version{text: content, etag: "W/v1"},
		"empty ETag":          version{text: content, etag: `""`},
		"just modified":       raw(200, content, "Content-Length", "10000", "Last-Modified", recent.UTC().Format(http.TimeFormat), "Date", recent.UTC().Format(http.TimeFormat)),
		"malformed date":      raw(200, content, "Content-Length", "10000", "Last-Modified", "yesterday"),
		"unknown length":      raw(200, content, "Etag", `"v1"`),
		"no ranges":           raw(200, content, "Etag", `"v1"`, "Content-Length", "10000", "Accept-Ranges", "None"),
		"not the file itself": raw(404, content, "Etag", `"v1"`, "Content-Length", "10000"),
		"several ranges":      raw(206, content, "Etag", `"v1"`, "Content-Length", "10000"),
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				s := p.serve(t, cutOnce(first, tagged))
				requireOnlyTheStart(t, s.get(t))
				require.Equal(t, 1, s.received())
			})
		})
	}
}

func TestOnlyAGetResumes(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, cutEvery(1000, tagged))
		requireOnlyTheStart(t, send(s.transport, kinds["marked"].request(t, s.URL)))
		send(s.transport, request(t, "HEAD", s.URL, nil)).requireIs(t, 200, "")
		require.Equal(t, 2, s.received())
	})
}

func TestAZippedBodyResumesOnlyIfTheCallerUnzipsIt(t *testing.T) {
	var zipped strings.Builder
	zipper := gzip.NewWriter(&zipped)
	fmt.Fprint(zipper, content)
	require.NoError(t, zipper.Close())
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
			w.Header().Set("Content-Encoding", "gzip")
			w.Header().Set("Content-Length", fmt.Sprint(zipped.Len()))
			version{text: zipped.String(), etag: `"z"`}.ServeHTTP(&cutter{w, 6000}, r)
		})
		require.Error(t, s.get(t).readErr)
		require.Equal(t, 1, s.received())

		req := request(t, "GET", s.URL, nil)
		req.Header.Set("Accept-Encoding", "gzip")
		send(s.transport, req).requireIs(t, 200, zipped.String())
	})
}

func TestAResumptionObeysThePolicy(t *testing.T) {
	noProgress := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { tagged.ServeHTTP(&cutter{w, 0}, r) })
	for name, c := range map[string]struct {
		option   retry.Option
		then     http.Handler
		received int
		want     error
	}{
		"no progress": {nil, noProgress, 3, retry.ErrMaxRetries},
		"server down": {nil, raw(503, ""), 3, retry.ErrMaxRetries},
		"no retries":  {retry.MaxRetries(0), tagged, 1, retry.ErrMaxRetries},
		"budget":      {retry.NewBudget(0, 0), tagged, 1, retry.ErrBudget},
		"rejected":    {retry.If(retry.IsType[*retryhttp.StatusError]), tagged, 1, io.ErrUnexpectedEOF},
	} {
		t.Run(name, func(t *testing.T) {
			s, seen := http1.serve(t, cutOnce(tagged, c.then)), new(hooks)
			s.transport.Policy = quick(c.option, seen.option())
			got := s.get(t)
			requireOnlyTheStart(t, got)
			require.ErrorIs(t, got.readErr, c.want)
			require.ErrorIs(t, got.readErr, io.ErrUnexpectedEOF)
			require.Equal(t, c.received, s.received())
			require.Len(t, seen.done.all(), 2)
			require.ErrorIs(t, seen.done.all()[1].Err, c.want)
		})
	}
}

func TestABodyLongerThanItsBaseSaidPassesThrough(t *testing.T) {
	base := fake(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, Header: header("Etag", `"a"`), ContentLength: 2, Body: spyOn(content)}, nil
	})
	send(&retryhttp.Transport{Base: base}, request(t, "GET", fakeURL, nil)).requireIs(t, 200, content)
}

func TestCloseOrCancellationEndsAReadWhereverItIsBlocked(t *testing.T) {
	for name, c := range map[string]struct {
		after    time.Duration
		attempts int
		calls    int
	}{
		"first body":    {500 * time.Millisecond, 1, 1},
		"wait":          {1500 * time.Millisecond, 1, 2},
		"range request": {2500 * time.Millisecond, 2, 2},
		"second body":   {3500 * time.Millisecond, 2, 2},
	} {
		for _, closing := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/closing=", closing), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var contexts []context.Context
					var feeds []*io.PipeWriter
					base := fake(func(req *http.Request) (*http.Response, error) {
						contexts = append(contexts, req.Context())
						body, feed := io.Pipe()
						feeds = append(feeds, feed)
						resp := &http.Response{StatusCode: 200, Header: header("Etag", `"a"`), ContentLength: 10, Body: body}
						if len(contexts) > 1 { // a second passes, and it answers even when cancelled
							_ = retry.MustPolicy(retry.Fixed(time.Second)).Sleep(req.Context(), 1)
							resp.StatusCode = 206
							resp.Header.Set("Content-Range", "bytes 0-9/10")
						}
						time.AfterFunc(time.Second, func() { feed.CloseWithError(io.ErrUnexpectedEOF) })
						context.AfterFunc(req.Context(), func() { feed.CloseWithError(req.Context().Err()) })
						return resp, nil
					})
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					seen, start := new(hooks), time.Now()
					transport := &retryhttp.Transport{Base: base, Policy: quick(retry.Fixed(time.Second), seen.option())}
					resp, err := transport.RoundTrip(request(t, "GET", fakeURL, nil).WithContext(ctx))
					require.NoError(t, err)
					body := resp.Body
					time.AfterFunc(c.after, map[bool]func(){true: func() { body.Close() }, false: cancel}[closing])

					_, err = io.ReadAll(resp.Body)
					require.Error(t, err)
					require.Equal(t, c.after, time.Since(start))
					synctest.Wait()
					require.NoError(t, resp.Body.Close())
					require.Len(t, contexts, c.attempts)
					require.Len(t, seen.done.all(), c.calls)
					for _, ctx := range contexts[1:] {
						require.Error(t, ctx.Err())
					}
					for _, feed := range feeds {
						_, err := feed.Write(nil)
						require.ErrorIs(t, err, io.ErrClosedPipe)
					}
				})
			})
		}
	}
}

func TestCloseEndsAReadThatIsBlockedOnASocket(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, headers := range []bool{false, true} {
			stalled := make(chan struct{})
			s := p.serve(t, cutOnce(tagged, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if headers {
					raw(206, "", "Etag", `"v1"`, "Content-Range", "bytes 1000-9999/10000")(w, r)
					flush(w)
				}
				close(stalled)
				stall(r)
			})))
			resp, err := s.transport.RoundTrip(request(t, "GET", s.URL, nil))
			require.NoError(t, err)
			defer resp.Body.Close()
			go func(body io.Closer) {
				<-stalled
				body.Close()
			}(resp.Body)
			_, err = io.ReadAll(resp.Body)
			require.Error(t, err)
			require.Equal(t, 2, s.received())
		}
	})
}
