package retryhttp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// An outage is a Base whose server down.invalid answers with status and page
// until a given time. It counts the requests to that server, and its open bodies.
type outage struct {
	until    time.Time
	status   int
	page     string
	requests atomic.Int32
	open     atomic.Int32
}

func newOutage(length time.Duration) *outage {
	return &outage{until: time.Now().Add(length), status: 503, page: "down"}
}

func (o *outage) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(10 * ms)
	if !strings.EqualFold(req.URL.Hostname(), "down.invalid") || req.URL.Port() == "81" || !time.Now().Before(o.until) {
		return &http.Response{StatusCode: 200}, nil
	}
	o.requests.Add(1)
	o.open.Add(1)
	return &http.Response{StatusCode: o.status, ContentLength: -1, Body: &countedBody{strings.NewReader(o.page), &o.open}}, nil
}

type countedBody struct {
	io.Reader
	open *atomic.Int32
}

func (b *countedBody) Close() error {
	b.open.Add(-1)
	return nil
}

const crowd = 300

// sendCrowd sends many requests at once to down.invalid, written in several ways.
// wait returns their replies.
func sendCrowd(t *testing.T, transport http.RoundTripper) (wait func() []reply) {
	var replies list[reply]
	var calls sync.WaitGroup
	for i := range crowd {
		url := []string{"http://down.invalid/", "http://DOWN.invalid/a", "http://down.invalid:80/b"}[i%3]
		calls.Go(func() { replies.add(send(transport, request(t, "GET", url, nil))) })
	}
	return func() []reply {
		calls.Wait()
		return replies.all()
	}
}

func TestAServerThatIsDownIsSparedAndItsCallsSucceed(t *testing.T) {
	attempts := func(hedgeAfter time.Duration, opts ...retry.Option) (perCall float64) {
		synctest.Test(t, func(t *testing.T) {
			base := newOutage(20 * time.Second)
			policy := retry.MustPolicy(append(opts, retry.MaxElapsed(time.Minute))...)
			for _, got := range sendCrowd(t, &retryhttp.Transport{Base: base, Policy: policy, HedgeAfter: hedgeAfter})() {
				got.requireIs(t, 200, "")
			}
			perCall = float64(base.requests.Load()) / crowd
		})
		return perCall
	}
	require.Less(t, attempts(0), 2.0)
	require.Less(t, attempts(time.Second), 2.0)
	require.Greater(t, attempts(0, retry.NoPacing()), 6.0)
}

func TestAHeldCallKeepsNoConnectionAndGetsItsLastResponseWhole(t *testing.T) {
	for _, size := range []int{0, 64 << 10, 64<<10 + 1} {
		for _, hedgeAfter := range []time.Duration{0, time.Second} {
			synctest.Test(t, func(t *testing.T) {
				base := newOutage(time.Hour)
				base.page = noise(1, size)
				wait := sendCrowd(t, &retryhttp.Transport{Base: base, Policy: retry.MustPolicy(retry.MaxElapsed(time.Minute)), HedgeAfter: hedgeAfter})
				time.Sleep(30 * time.Second)
				if size <= 64<<10 {
					assert.Zero(t, base.open.Load(), "%d bytes, HedgeAfter %v", size, hedgeAfter)
					assert.Less(t, base.requests.Load(), int32(2*crowd), "the calls are held")
				}
				for _, got := range wait() {
					got.requireIs(t, 503, base.page)
					require.ErrorIs(t, retryhttp.Err(got.Response), retry.ErrMaxElapsed)
				}
				require.Zero(t, base.open.Load(), "%d bytes, HedgeAfter %v", size, hedgeAfter)
			})
		}
	}
}

func TestAHeldCallGetsItsResponseBeforeItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := &retryhttp.Transport{Base: newOutage(time.Hour), Policy: retry.MustPolicy(retry.MaxElapsed(time.Minute))}
		wait := sendCrowd(t, transport)
		time.Sleep(5 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		send(transport, request(t, "GET", "http://down.invalid/", nil).WithContext(ctx)).requireIs(t, 503, "down")
		wait()
	})
}

func TestEachSchemeHostAndPortIsPacedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := newOutage(time.Hour)
		var failed sync.Map
		failingOnce := fake(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path != "/other" {
				return base.RoundTrip(req)
			}
			if _, again := failed.LoadOrStore(req.URL.String(), true); !again {
				return nil, io.EOF
			}
			return &http.Response{StatusCode: 200}, nil
		})
		transport := &retryhttp.Transport{Base: failingOnce, Policy: retry.MustPolicy(retry.MaxElapsed(time.Minute))}
		wait := sendCrowd(t, transport)
		time.Sleep(10 * time.Second)
		for _, url := range []string{"https://down.invalid/other", "http://down.invalid:81/other", "http://up.invalid/other"} {
			start := time.Now()
			send(transport, request(t, "GET", url, nil)).requireIs(t, 200, "")
			require.Less(t, time.Since(start), 500*ms, url)
		}
		wait()
	})
}

func TestAnAnswerBelow500ShowsThatTheServerIsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := newOutage(time.Hour)
		base.status = 401
		sendCrowd(t, &retryhttp.Transport{Base: base, Check: func(*http.Response) error { return errRefused }})()
		require.EqualValues(t, 6*crowd, base.requests.Load())
	})
}

func TestAFailureOfPrepareShowsNothingOfTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts atomic.Int32
		sendCrowd(t, &retryhttp.Transport{Base: newOutage(0), Prepare: func(*http.Request, int) error {
			attempts.Add(1)
			return errRefused
		}})()
		require.EqualValues(t, 6*crowd, attempts.Load())
	})
}

func TestPaceAllFindsARateLimitThatGivesNoHint(t *testing.T) {
	for _, status := range []int{429, 529} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			taken, start := 0, time.Now()
			base := fake(func(*http.Request) (*http.Response, error) {
				time.Sleep(10 * ms)
				mu.Lock()
				defer mu.Unlock()
				if taken > int(10*time.Since(start).Seconds()) {
					return &http.Response{StatusCode: status}, nil
				}
				taken++
				return &http.Response{StatusCode: 200}, nil
			})
			for _, got := range sendCrowd(t, &retryhttp.Transport{Base: base, Policy: retry.MustPolicy(retry.PaceAll())})() {
				got.requireIs(t, 200, "")
			}
		})
	}
}

func TestCloseEndsADownloadThatQueuesForARateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limited := newOutage(time.Hour)
		limited.status = 429
		var downloads atomic.Int32
		base := fake(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path != "/file" {
				return limited.RoundTrip(req)
			}
			downloads.Add(1)
			return &http.Response{StatusCode: 200, ContentLength: 10, Header: http.Header{"Etag": {`"v1"`}},
				Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}, nil
		})
		transport := &retryhttp.Transport{Base: base, Policy: retry.MustPolicy(retry.PaceAll(), retry.MaxElapsed(time.Minute))}
		resp, err := transport.RoundTrip(request(t, "GET", "http://down.invalid/file", nil))
		require.NoError(t, err)
		defer sendCrowd(t, transport)()
		time.Sleep(10 * time.Second)

		start := time.Now()
		time.AfterFunc(time.Second, func() { _ = resp.Body.Close() })
		_, err = io.ReadAll(resp.Body)
		assert.Error(t, err)
		assert.Equal(t, time.Second, time.Since(start))
		assert.EqualValues(t, 1, downloads.Load(), "the resumption waits for its turn")
	})
}

func TestDeadHostsAreForgotten(t *testing.T) {
	const hosts = 50_000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	transport := &retryhttp.Transport{Policy: quick(retry.MaxRetries(1)), Base: fake(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 503}, nil
	})}
	req, before := request(t, "GET", fakeURL, nil), heap()
	for i := range hosts {
		req.URL.Host = fmt.Sprint("host", i, ".invalid")
		resp, err := transport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
	}
	require.Less(t, heap()-before, int64(10*hosts), "bytes")
	runtime.KeepAlive(transport)
}
