package retryhttp_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

const ms = time.Millisecond

// A timedBase answers request n with the status that its script gives, after the
// time that it gives. It keeps each body that it makes.
type timedBase struct {
	script       func(n int) (time.Duration, int)
	ignoreCancel bool
	requests     atomic.Int32
	bodies       list[*spy]
}

func (b *timedBase) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	n := int(b.requests.Add(1))
	takes, status := b.script(n)
	done := req.Context().Done()
	if b.ignoreCancel {
		done = nil
	}
	select {
	case <-time.After(takes):
	case <-done:
		return nil, req.Context().Err()
	}
	body := spyOn(fmt.Sprint("reply ", n))
	b.bodies.add(body)
	return &http.Response{StatusCode: status, Body: body}, nil
}

func (b *timedBase) requireAllClosed(t *testing.T) {
	time.Sleep(time.Hour)
	for _, body := range b.bodies.all() {
		require.EqualValues(t, 1, body.closes.Load())
	}
}

func always(takes time.Duration, status int) *timedBase {
	return &timedBase{script: func(int) (time.Duration, int) { return takes, status }}
}

// load makes 2,000 requests from 20 workers, and returns their 99th percentile
// and the share of extra requests.
func load(t *testing.T, after time.Duration, takes func(*rand.Rand) time.Duration) (p99 time.Duration, extra float64) {
	synctest.Test(t, func(t *testing.T) {
		base := &timedBase{script: func(n int) (time.Duration, int) { return takes(rand.New(rand.NewPCG(1, uint64(n)))), 200 }}
		transport := &retryhttp.Transport{Base: base, HedgeAfter: after}
		var times list[time.Duration]
		var workers sync.WaitGroup
		for range 20 {
			workers.Go(func() {
				for range 100 {
					start := time.Now()
					assert.Equal(t, 200, send(transport, request(t, "GET", fakeURL, nil)).status)
					times.add(time.Since(start))
				}
			})
		}
		workers.Wait()
		base.requireAllClosed(t)
		p99, extra = slices.Sorted(slices.Values(times.all()))[1980], float64(base.requests.Load())/2000-1
	})
	return p99, extra
}

func around(d time.Duration, r *rand.Rand) time.Duration {
	return time.Duration(float64(d) * (0.5 + r.Float64()))
}

func TestHedgingCutsTheTailForFewExtraRequests(t *testing.T) {
	takes := func(r *rand.Rand) time.Duration {
		if r.IntN(50) == 0 {
			return around(time.Second, r)
		}
		return around(10*ms, r)
	}
	plain, _ := load(t, 0, takes)
	for _, after := range []time.Duration{20 * ms, 15 * ms} {
		hedged, extra := load(t, after, takes)
		require.Less(t, hedged, plain/10)
		require.Less(t, extra, 0.06)
	}
}

func TestHedgingSparesAServerThatIsAlwaysSlow(t *testing.T) {
	for name, takes := range map[string]func(*rand.Rand) time.Duration{
		"constant":    func(*rand.Rand) time.Duration { return time.Second },
		"uniform":     func(r *rand.Rand) time.Duration { return around(time.Second, r) },
		"exponential": func(r *rand.Rand) time.Duration { return time.Duration(r.ExpFloat64() * float64(time.Second)) },
	} {
		_, extra := load(t, 20*ms, takes)
		require.Less(t, extra, 0.15, name)
	}
}

func TestEachServerHasItsOwnHedgingDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := always(time.Second, 200)
		transport := &retryhttp.Transport{Base: base, HedgeAfter: 10 * ms}
		var requests []int32
		for _, url := range []string{"http://a.invalid/", "http://A.invalid:80/b", "http://b.invalid/"} {
			send(transport, request(t, "GET", url, nil))
			requests = append(requests, base.requests.Swap(0))
		}
		require.Equal(t, []int32{3, 1, 3}, requests)
	})
}

func TestOnlyARequestThatCanRunTwiceAtOnceIsHedged(t *testing.T) {
	for name, c := range map[string]struct {
		kind, body string
		condition  bool
		opt        retry.Option
		requests   int
	}{
		"GetBody":     {kind: "PUT", body: "GetBody", requests: 3},
		"recorded":    {kind: "PUT", body: "buffered", requests: 3},
		"keyed":       {kind: "key", body: "GetBody", requests: 3},
		"marked":      {kind: "marked", body: "GetBody", requests: 3},
		"POST":        {kind: "POST", body: "GetBody", requests: 1},
		"no length":   {kind: "PUT", body: "no length", requests: 1},
		"conditional": {kind: "PUT", body: "GetBody", condition: true, requests: 1},
		"no retries":  {kind: "GET", body: "GetBody", opt: retry.MaxRetries(0), requests: 1},
		"no budget":   {kind: "GET", body: "GetBody", opt: retry.NewBudget(0, 0), requests: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			base, body := always(time.Second, 200), spyOn("payload")
			req := kinds[c.kind].request(t, fakeURL)
			req.Body, req.GetBody, req.ContentLength = body, nil, 0
			bodies[c.body](t, req, body, "payload")
			if c.condition {
				req.Header.Set("If-Match", `"a"`)
			}
			got := send(&retryhttp.Transport{Base: base, HedgeAfter: 10 * ms, Policy: retry.MustPolicy(c.opt)}, req)
			got.requireIs(t, 200, "reply 1")
			require.Same(t, req, got.Request)
			base.requireAllClosed(t)
			require.EqualValues(t, c.requests, base.requests.Load(), name)
			require.EqualValues(t, 1, body.closes.Load(), name)
		})
	}
}

func TestAHedgedCallClosesEveryResponseButTheOneItReturns(t *testing.T) {
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			base := &timedBase{ignoreCancel: seed%2 == 0, script: func(n int) (time.Duration, int) {
				r := rand.New(rand.NewPCG(seed, uint64(n)))
				return time.Duration(r.IntN(8)) * 5 * ms, []int{200, 503, 503, 503, 429, 501}[r.IntN(6)]
			}}
			seen := new(hooks)
			got := send(&retryhttp.Transport{Base: base, HedgeAfter: 10 * ms, Policy: quick(seen.option(), retry.Fixed(3*ms))}, request(t, "GET", fakeURL, nil))
			require.NoError(t, got.err, seed)
			require.NoError(t, got.readErr, seed)
			require.True(t, strings.HasPrefix(got.body, "reply "))
			require.Equal(t, got.status != 200, retryhttp.Err(got.Response) != nil)
			base.requireAllClosed(t)
			require.LessOrEqual(t, base.requests.Load(), int32(3))
			require.Len(t, seen.done.all(), 1)
		})
	}
}

func TestHedgingLeavesThePolicyItsRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := always(ms, 503)
		send(&retryhttp.Transport{Base: base, HedgeAfter: time.Second}, request(t, "GET", fakeURL, nil)).requireIs(t, 503, "reply 6")

		base = always(time.Hour, 200)
		send(&retryhttp.Transport{Base: base, HedgeAfter: time.Second, Policy: quick(retry.MaxRetries(10))}, request(t, "GET", fakeURL, nil))
		require.EqualValues(t, 3, base.requests.Load())
	})
}

func TestAHedgedCallThatGivesUpReturnsALongResponseWhole(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		page := noise(1, 300<<10)
		s := p.serve(t, func(w http.ResponseWriter, _ *http.Request, _ int) {
			w.WriteHeader(503)
			_, _ = io.WriteString(w, page)
		})
		s.base.MaxConnsPerHost, s.transport.HedgeAfter = 1, time.Hour
		got := s.get(t)
		got.requireIs(t, 503, page)
		require.ErrorIs(t, retryhttp.Err(got.Response), retry.ErrMaxRetries)
	})
}

func TestAConflictBetweenAKeyedRequestAndItsHedgeIsNoAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := &timedBase{script: func(n int) (time.Duration, int) { // the hedge overtakes the first attempt
			return []time.Duration{15 * ms, 8 * ms, time.Second}[n-1], []int{409, 201, 409}[n-1]
		}}
		transport := &retryhttp.Transport{Base: base, HedgeAfter: 10 * ms, IdempotencyKeys: true}
		send(transport, request(t, "POST", fakeURL, nil)).requireIs(t, 201, "reply 2")
	})
}

func TestAHedgedCallEndsWithItsContextOrItsTimeouts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start, transport := time.Now(), &retryhttp.Transport{Base: always(time.Hour, 200), HedgeAfter: 10 * ms, IdempotencyKeys: true}
		err := send(transport, request(t, "POST", fakeURL, nil).WithContext(ctx)).err
		require.ErrorIs(t, err, context.DeadlineExceeded)
		requireOutcomeUnknown(t, err)
		require.Equal(t, time.Minute, time.Since(start))

		ctx, start = retryhttp.WithOptions(t.Context(), quick(retry.AttemptTimeout(time.Second))), time.Now()
		require.ErrorIs(t, send(transport, request(t, "GET", fakeURL, nil).WithContext(ctx)).err, retry.ErrMaxRetries)
		require.Equal(t, time.Second+20*ms, time.Since(start))
	})
}

func TestAHedgeSendsTheWholeBodyAndTheLoserIsCancelled(t *testing.T) {
	payload := noise(1, 200<<10)
	eachProtocol(t, func(t *testing.T, p protocol) {
		for name, body := range map[string]io.Reader{"GetBody": strings.NewReader(payload), "file": tempFile(t, payload), "recorded": spyOn(payload)} {
			cancelled := make(chan struct{})
			s := p.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
				got, _ := io.ReadAll(r.Body)
				if n == 1 {
					defer close(cancelled)
					stall(r)
				}
				_, _ = w.Write(got)
			})
			setEveryField(s.transport)
			s.transport.HedgeAfter = ms
			req := request(t, "PUT", s.URL, body)
			req.ContentLength = int64(len(payload))
			send(s.transport, req).requireIs(t, 200, payload)
			select {
			case <-cancelled:
			case <-time.After(patience):
				t.Fatal("the loser is still running: " + name)
			}
		}
	})
}

func TestAHedgesWinnerStreamsAndResumes(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
			if n == 1 {
				stall(r)
			}
			tagged.ServeHTTP(&cutter{w, 4000}, r)
		})
		s.transport.HedgeAfter = ms
		s.get(t).requireIs(t, 200, content)
	})
}

func TestAHedgesWinnerOf100MiBArrivesWhole(t *testing.T) {
	const size = 100 << 20
	s := http1.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
		if n == 1 {
			stall(r)
		}
		for block, left := make([]byte, 1<<20), size; left > 0; left -= len(block) {
			_, _ = w.Write(block)
		}
	})
	s.transport.HedgeAfter = ms
	resp, err := s.transport.RoundTrip(request(t, "GET", s.URL, nil))
	require.NoError(t, err)
	defer resp.Body.Close()
	n, err := io.Copy(io.Discard, resp.Body)
	require.NoError(t, err)
	require.EqualValues(t, size, n)
}

func TestAPanicInAHedgedAttemptReachesTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := always(time.Second, 200)
		transport := &retryhttp.Transport{Base: base, HedgeAfter: 10 * ms, Check: func(*http.Response) error { panic("boom") }}
		req, body := bodies["buffered"].request(t, "PUT", fakeURL, "payload")
		require.PanicsWithValue(t, "boom", func() { send(transport, req) })
		base.requireAllClosed(t)
		require.EqualValues(t, 1, body.closes.Load())
	})
}
