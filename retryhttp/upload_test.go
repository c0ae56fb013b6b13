package retryhttp_test

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// A bodyKind gives a request a body that holds text and closes through a spy.
type bodyKind func(t *testing.T, req *http.Request, body *spy, text string)

var bodies = map[string]bodyKind{
	"GetBody": func(_ *testing.T, req *http.Request, _ *spy, text string) {
		req.ContentLength = int64(len(text))
		req.GetBody = func() (io.ReadCloser, error) { return spyOn(text), nil }
	},
	"file": func(t *testing.T, req *http.Request, body *spy, text string) {
		f := tempFile(t, "skipped"+text)
		_, err := f.Seek(int64(len("skipped")), io.SeekStart)
		require.NoError(t, err)
		req.Body = spiedFile{f, body} // it is recorded, though its length is unknown
	},
	"buffered":  func(_ *testing.T, req *http.Request, _ *spy, text string) { req.ContentLength = int64(len(text)) },
	"no length": func(*testing.T, *http.Request, *spy, string) {},
}

func (kind bodyKind) request(t *testing.T, method, url, text string) (*http.Request, *spy) {
	body := spyOn(text)
	req := request(t, method, url, body)
	kind(t, req, body, text)
	return req, body
}

type spiedFile struct {
	*os.File
	spy *spy
}

func (f spiedFile) Close() error { return errors.Join(f.File.Close(), f.spy.Close()) }

func tempFile(t *testing.T, text string) *os.File {
	path := filepath.Join(t.TempDir(), "upload")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func eachBody(t *testing.T, test func(t *testing.T, kind bodyKind)) {
	for name, kind := range bodies {
		t.Run(name, func(t *testing.T) { test(t, kind) })
	}
}

// keeping keeps each body that arrives whole, and answers with codes.
func keeping(got *list[string], codes ...int) handler {
	return func(w http.ResponseWriter, r *http.Request, n int) {
		if body, err := io.ReadAll(r.Body); err == nil {
			got.add(string(body))
		}
		statuses(codes...)(w, r, n)
	}
}

func requireAllAre(t *testing.T, want string, n int, got []string) {
	t.Helper()
	require.Equal(t, n, len(got))
	for i, body := range got {
		require.True(t, body == want, "body %d has %d bytes and differs", i, len(body))
	}
}

func TestEveryAttemptSendsTheWholeBody(t *testing.T) {
	payload := noise(1, 1<<20)
	eachProtocol(t, func(t *testing.T, p protocol) {
		eachBody(t, func(t *testing.T, kind bodyKind) {
			var got list[string]
			s := p.serve(t, keeping(&got, 503))
			req, body := kind.request(t, "PUT", s.URL, payload)
			require.Equal(t, 503, send(s.transport, req).status)
			requireAllAre(t, payload, 3, got.all())
			body.requireClosedOnce(t)
		})
	})
}

func TestABodyCutPartWayIsSentAgainFromItsStart(t *testing.T) {
	payload := noise(1, 256<<10)
	eachProtocol(t, func(t *testing.T, p protocol) {
		eachBody(t, func(t *testing.T, kind bodyKind) {
			var got list[string]
			s := p.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
				if n == 1 {
					_, _ = io.CopyN(io.Discard, r.Body, 1000)
					hangUp()
				}
				keeping(&got, 200)(w, r, n)
			})
			req, body := kind.request(t, "PUT", s.URL, payload)
			send(s.transport, req).requireIs(t, 200, "reply 2")
			requireAllAre(t, payload, 1, got.all())
			body.requireClosedOnce(t)
		})
	})
}

func TestAnyBodySurvivesARefusedConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		eachBody(t, func(t *testing.T, kind bodyKind) {
			var got list[string]
			s := p.serve(t, keeping(&got, 200))
			s.refuseDials(t, 2)
			req, body := kind.request(t, "POST", s.URL, "payload")
			send(s.transport, req).requireIs(t, 200, "reply 1")
			require.Equal(t, []string{"payload"}, got.all())
			body.requireClosedOnce(t)
		})
	})
}

func TestWhichLongBodiesAreSentAgain(t *testing.T) {
	payload := noise(1, 1<<20+1)
	pipe, feed, err := os.Pipe()
	require.NoError(t, err)
	go func() {
		_, _ = feed.WriteString(payload)
		feed.Close()
	}()
	for name, c := range map[string]struct {
		body     io.Reader
		attempts int
	}{
		"section":        {io.NewSectionReader(strings.NewReader("ab"+payload+"cd"), 2, int64(len(payload))), 3},
		"with WriteTo":   {io.NopCloser(strings.NewReader(payload)), 3},
		"plain reader":   {spyOn(payload), 1},
		"pipe":           {pipe, 1},
		"file":           {tempFile(t, payload), 3},
		"multipart file": {multipartFile(t, payload), 3},
		"wrapped file":   {spiedFile{tempFile(t, payload), new(spy)}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var got list[string]
			s := http1.serve(t, keeping(&got, 503))
			req := request(t, "PUT", s.URL, c.body)
			req.ContentLength = int64(len(payload))
			require.Equal(t, 503, send(s.transport, req).status)
			requireAllAre(t, payload, c.attempts, got.all())
		})
	}
}

func TestAShortBodyIsNeverSentAsAWholeOne(t *testing.T) {
	errGone := errors.New("gone")
	for name, c := range map[string]struct {
		spoil func(*testing.T, *http.Request) (afterFirst func())
		whole int
		want  string
	}{
		"file shrinks": {func(t *testing.T, req *http.Request) func() {
			f := tempFile(t, "payload")
			req.Body, req.ContentLength = f, 0
			return func() { _ = f.Truncate(3) }
		}, 1, "its length"},
		"GetBody fails": {func(_ *testing.T, req *http.Request) func() {
			req.GetBody = func() (io.ReadCloser, error) { return nil, errGone }
			return nil
		}, 1, "gone, after: HTTP 503"},
		"GetBody is empty": {func(_ *testing.T, req *http.Request) func() {
			req.GetBody = func() (io.ReadCloser, error) { return http.NoBody, nil }
			return nil
		}, 1, "its length"},
		"shorter than stated": {func(_ *testing.T, req *http.Request) func() { req.ContentLength++; return nil }, 0, "its length"},
		"longer than stated":  {func(_ *testing.T, req *http.Request) func() { req.ContentLength--; return nil }, 0, "its length"},
		"read fails": {func(_ *testing.T, req *http.Request) func() {
			req.Body = io.NopCloser(io.MultiReader(strings.NewReader("pay"), iotest.ErrReader(errGone)))
			return nil
		}, 0, "gone"},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				var got list[string]
				s, seen := p.serve(t, keeping(&got, 503)), new(hooks)
				req, _ := bodies["buffered"].request(t, "PUT", s.URL, "payload")
				afterFirst := c.spoil(t, req)
				s.transport.Policy = quick(seen.option())
				s.transport.Check = func(resp *http.Response) error {
					if afterFirst != nil {
						afterFirst()
					}
					return retryhttp.CheckStatus(resp)
				}
				require.ErrorContains(t, send(s.transport, req).err, c.want)
				s.Close()
				requireAllAre(t, "payload", c.whole, got.all())
				require.Len(t, seen.retries.all(), c.whole)
			})
		})
	}
}

func TestAttemptsReadApartAndTheBodyOutlivesThemAll(t *testing.T) {
	for _, name := range []string{"file", "buffered"} {
		var open []io.ReadCloser
		base := fake(func(req *http.Request) (*http.Response, error) {
			require.Nil(t, req.GetBody, "net/http would replay with it")
			open = append(open, req.Body)
			return &http.Response{StatusCode: 503}, nil
		})
		req, body := bodies[name].request(t, "PUT", fakeURL, "payload")
		send(&retryhttp.Transport{Base: base, Policy: quick()}, req).requireIs(t, 503, "")

		got := make([]string, len(open))
		for range "payload" {
			for i, reader := range open {
				var b [1]byte
				_, err := io.ReadFull(reader, b[:])
				require.NoError(t, err)
				got[i] += string(b[:])
			}
		}
		requireAllAre(t, "payload", 3, got)
		for _, reader := range open {
			require.Zero(t, body.closes.Load())
			require.NoError(t, errors.Join(reader.Close(), reader.Close()))
			_, err := reader.Read(make([]byte, 1))
			require.ErrorIs(t, err, http.ErrBodyReadAfterClose)
		}
		require.EqualValues(t, 1, body.closes.Load())
	}
}

func TestAnEarlierAttemptCannotTakeAStreamFromALaterOne(t *testing.T) {
	var earlier io.ReadCloser
	base := fake(func(req *http.Request) (*http.Response, error) {
		if earlier == nil {
			earlier = req.Body
			return nil, io.EOF
		}
		_, err := earlier.Read(make([]byte, 1))
		require.Error(t, err)
		require.NoError(t, earlier.Close())
		return &http.Response{StatusCode: 200, Body: req.Body}, nil
	})
	body := spyOn("payload")
	send(&retryhttp.Transport{Base: base, Policy: quick()}, tooLong(request(t, "PUT", fakeURL, body))).requireIs(t, 200, "payload")
	require.EqualValues(t, 1, body.closes.Load())
}

func TestClosingAStreamEndsItsBlockedRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := fake(func(req *http.Request) (*http.Response, error) {
			go func() {
				synctest.Wait()
				req.Body.Close()
			}()
			_, err := io.ReadAll(req.Body)
			return nil, err
		})
		for _, length := range []int64{0, 100, 2 << 20} {
			stalled, _ := io.Pipe()
			req := request(t, "PUT", fakeURL, stalled)
			req.ContentLength = length
			require.ErrorIs(t, send(&retryhttp.Transport{Base: base}, req).err, io.ErrClosedPipe)
		}
	})
}

func TestAShortBodyMayWaitForTheResponse(t *testing.T) {
	s := http2.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		flush(w)
		_, _ = io.Copy(w, r.Body)
	})
	body, feed := io.Pipe()
	req := request(t, "POST", s.URL, body)
	req.ContentLength = 4
	resp, err := s.transport.RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	_, _ = io.WriteString(feed, "ping")
	feed.Close()
	require.NoError(t, iotest.TestReader(resp.Body, []byte("ping")))
}

func multipartFile(t *testing.T, text string) multipart.File {
	var encoded bytes.Buffer
	w := multipart.NewWriter(&encoded)
	part, err := w.CreateFormFile("file", "name")
	require.NoError(t, err)
	_, _ = io.WriteString(part, text)
	require.NoError(t, w.Close())
	form, err := multipart.NewReader(&encoded, w.Boundary()).ReadForm(10 << 20)
	require.NoError(t, err)
	f, err := form.File["file"][0].Open()
	require.NoError(t, err)
	return f
}

// An encryptedFile has the file's own ReadAt and Seek, which give the plain text.
type encryptedFile struct {
	*os.File
	cipher cipher.Stream
}

func (f encryptedFile) Read(p []byte) (int, error) {
	return cipher.StreamReader{S: f.cipher, R: f.File}.Read(p)
}

func TestABodyThatEmbedsAFileIsSentAsItsReadGivesIt(t *testing.T) {
	block, err := aes.NewCipher(make([]byte, 16))
	require.NoError(t, err)
	newCipher := func() cipher.Stream { return cipher.NewCTR(block, make([]byte, 16)) }
	eachProtocol(t, func(t *testing.T, p protocol) {
		for size, replays := range map[int]bool{10: true, 1 << 20: true, 1<<20 + 1: false, 2 << 20: false} {
			plain, want := noise(1, size), make([]byte, size)
			newCipher().XORKeyStream(want, []byte(plain))
			for _, length := range []int{0, size} {
				var got list[string]
				s := p.serve(t, keeping(&got, 503))
				req := request(t, "PUT", s.URL, encryptedFile{tempFile(t, plain), newCipher()})
				req.ContentLength = int64(length)
				require.Equal(t, 503, send(s.transport, req).status)
				requireAllAre(t, string(want), attemptsIf(replays), got.all())
			}
		}
	})
}

func TestALongBodyThatPrepareHasReadIsNotSentInPart(t *testing.T) {
	var got list[string]
	s := http1.serve(t, keeping(&got, 200))
	s.transport.Prepare = func(req *http.Request, _ int) error {
		body, _ := req.GetBody()
		_, err := io.Copy(io.Discard, body)
		return err
	}
	err := send(s.transport, request(t, "PUT", s.URL, spiedFile{tempFile(t, noise(1, 2<<20)), new(spy)})).err
	require.ErrorContains(t, err, "without GetBody")
	require.Empty(t, got.all())
}

type spiedPipe struct {
	*io.PipeReader
	spy *spy
}

func (p spiedPipe) Close() error { return errors.Join(p.PipeReader.Close(), p.spy.Close()) }

func TestAnEarlyAnswerToAPipeWhoseWriterHasPausedReturns(t *testing.T) {
	for _, length := range []int64{0, 100, 2 << 20} {
		for name, answer := range map[string]func(http.ResponseWriter){
			"429":   func(w http.ResponseWriter) { http.Error(w, "slow down", http.StatusTooManyRequests) },
			"reset": func(http.ResponseWriter) { hangUp() },
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := http2.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
					_, _ = io.CopyN(io.Discard, r.Body, 5)
					answer(w)
				})
				pipe, feed := io.Pipe()
				body := spiedPipe{pipe, new(spy)}
				go func() { _, _ = io.WriteString(feed, "start") }()
				watchdog := time.AfterFunc(patience, func() { feed.Close() })
				req := request(t, "PUT", s.URL, body)
				req.ContentLength = length
				if got := send(s.transport, req); name == "429" {
					got.requireIs(t, 429, "slow down\n")
				} else {
					require.Error(t, got.err)
				}
				body.spy.requireClosedOnce(t)
				require.True(t, watchdog.Stop(), "it waited for the writer")
			})
		}
	}
}

func TestAnEarlyAnswerIsRetriedOnceTheRestOfAShortBodyHasCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, feed := io.Pipe()
		time.AfterFunc(100*time.Millisecond, func() {
			_, _ = io.WriteString(feed, "payload")
			feed.Close()
		})
		attempts := 0
		base := fake(func(req *http.Request) (*http.Response, error) {
			if attempts == 0 {
				return answering(&attempts, 429, nil)(req)
			}
			return &http.Response{StatusCode: 200, Body: req.Body}, nil
		})
		req := request(t, "POST", fakeURL, body)
		req.ContentLength = 7
		send(&retryhttp.Transport{Base: base}, req).requireIs(t, 200, "payload")
	})
}

// tooLong gives req a length that is not recorded.
func tooLong(req *http.Request) *http.Request {
	req.ContentLength = 2 << 20
	return req
}

func TestALongBodyIsSentAgainOnlyIfNoneOfItIsLost(t *testing.T) {
	payload := noise(1, 2<<20)
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, length := range []int{0, len(payload)} {
			var got list[string]
			s := p.serve(t, func(_ http.ResponseWriter, r *http.Request, _ int) {
				body, _ := io.ReadAll(r.Body)
				got.add(string(body))
				hangUp()
			})
			s.refuseDials(t, 1)
			body := spyOn(payload)
			req := request(t, "PUT", s.URL, body)
			req.ContentLength = int64(length)
			err := send(s.transport, req).err
			require.Error(t, err)
			require.False(t, retry.IsPermanent(err), "an outer call may open the stream anew")
			requireAllAre(t, payload, 1, got.all())
			body.requireClosedOnce(t)
		}
	})
}

func TestPrepareGetsNoGetBodyForAStreamAndCannotConsumeALongOne(t *testing.T) {
	attempts := 0
	transport := &retryhttp.Transport{Base: answering(&attempts, 200, nil), Prepare: func(req *http.Request, _ int) error {
		require.Nil(t, req.GetBody)
		_, err := io.Copy(io.Discard, req.Body)
		return err
	}}
	for _, length := range []int64{0, 2 << 20} {
		req := request(t, "PUT", fakeURL, spyOn(noise(1, 2<<20)))
		req.ContentLength = length
		require.ErrorContains(t, send(transport, req).err, "Prepare consumed it")
	}
	require.Zero(t, attempts)
}

func TestAnEarlyAnswerHardlyWaitsForAStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paused, _ := io.Pipe()
		start := time.Now()
		send(&retryhttp.Transport{Base: answering(new(int), 429, nil)}, request(t, "POST", fakeURL, paused)).requireIs(t, 429, "")
		require.Equal(t, 20*ms, time.Since(start))
	})
}

// An endsOnClose is a stream that looks whole once it is closed.
type endsOnClose struct {
	*io.PipeReader
	feed *io.PipeWriter
}

func (b endsOnClose) Close() error { return b.feed.Close() }

func TestAStreamThatWasInterruptedIsNotSentAsAWholeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := true
		base := fake(func(req *http.Request) (*http.Response, error) {
			if first {
				first = false
				go func() { _, _ = io.ReadAll(req.Body) }()
				time.AfterFunc(time.Second, func() { req.Body.Close() })
				synctest.Wait()
				return nil, io.ErrUnexpectedEOF
			}
			defer req.Body.Close()
			_, err := io.ReadAll(req.Body)
			return &http.Response{StatusCode: 200}, err
		})
		pipe, feed := io.Pipe()
		err := send(&retryhttp.Transport{Base: base}, request(t, "PUT", fakeURL, endsOnClose{pipe, feed})).err
		require.ErrorContains(t, err, "cannot send the request's body")
	})
}
