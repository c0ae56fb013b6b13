package bench

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cristalhq/hedgedhttp"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/retryhttp"
)

// eachHedger runs a benchmark over base for each library, set to two hedges a request.
//
//nolint:bodyclose // it takes the type argument for a response
func eachHedger(b *testing.B, after time.Duration, base http.RoundTripper, run func(*testing.B, http.RoundTripper)) {
	for _, c := range []struct {
		lib string
		new func() http.RoundTripper
	}{
		{"bare", func() http.RoundTripper { return base }},
		{"retry", func() http.RoundTripper { return &retryhttp.Transport{Base: base, HedgeAfter: after} }},
		{"hedgedhttp", func() http.RoundTripper {
			transport, err := hedgedhttp.NewRoundTripper(after, 3, base)
			require.NoError(b, err)
			return transport
		}},
		{"failsafe", func() http.RoundTripper {
			return failsafehttp.NewRoundTripper(base, hedgepolicy.NewBuilderWithDelay[*http.Response](after).WithMaxHedges(2).Build())
		}},
		{"failsafe-p95", func() http.RoundTripper {
			return failsafehttp.NewRoundTripper(base, hedgepolicy.NewBuilderWithDelayQuantile[*http.Response](0.95, 100, 20).WithMaxHedges(2).Build())
		}},
	} {
		b.Run("lib="+c.lib, func(b *testing.B) { run(b, c.new()) })
	}
}

// A delayedTransport answers 200 after a random time, and counts its requests.
type delayedTransport struct {
	takes    func() time.Duration // nil is at once
	requests atomic.Int64
}

func (t *delayedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.requests.Add(1); t.takes != nil {
		select {
		case <-time.After(t.takes()):
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
	return &http.Response{StatusCode: http.StatusOK, Body: new(rewoundBody), Request: req}, nil
}

// What hedging costs a request that needs no hedge.
func BenchmarkHTTPHedgedGet(b *testing.B) {
	req, err := http.NewRequestWithContext(endless, http.MethodGet, "http://bench.invalid/", nil)
	require.NoError(b, err)
	eachHedger(b, time.Second, new(delayedTransport), func(b *testing.B, transport http.RoundTripper) {
		b.ReportAllocs()
		for range b.N {
			resp, err := transport.RoundTrip(req)
			if err != nil {
				b.Fatal(err)
			}
			_ = resp.Body.Close()
		}
	})
}

// 2% of responses take 100 times as long as the others.
func BenchmarkHedgeSlowTail(b *testing.B) {
	hedgeLoad(b, func() time.Duration {
		if rand.IntN(50) == 0 {
			return about(500 * time.Millisecond)
		}
		return about(5 * time.Millisecond)
	})
}

// Every response takes four times the hedging delay.
func BenchmarkHedgeSlowServer(b *testing.B) {
	hedgeLoad(b, func() time.Duration { return about(40 * time.Millisecond) })
}

func about(d time.Duration) time.Duration { return d/2 + rand.N(d) }

// hedgeLoad reports the 99th percentile and the extra requests of 2,000 calls
// from 20 workers, with a hedging delay of 10 ms. It runs in real time, because
// hedgedhttp's pool of goroutines cannot run in a synctest bubble.
func hedgeLoad(b *testing.B, takes func() time.Duration) {
	const workers, each = 20, 100
	req, err := http.NewRequestWithContext(endless, http.MethodGet, "http://bench.invalid/", nil)
	require.NoError(b, err)
	base := &delayedTransport{takes: takes}
	eachHedger(b, 10*time.Millisecond, base, func(b *testing.B, transport http.RoundTripper) {
		base.requests.Store(0)
		times := make([]time.Duration, b.N*workers*each)
		var all sync.WaitGroup
		for own := range slices.Chunk(times, b.N*each) {
			all.Go(func() {
				for i := range own {
					start := time.Now()
					if resp, err := transport.RoundTrip(req); assert.NoError(b, err) {
						_ = resp.Body.Close()
					}
					own[i] = time.Since(start)
				}
			})
		}
		all.Wait()
		slices.Sort(times)
		b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
		b.ReportMetric(100*(float64(base.requests.Load())/float64(len(times))-1), "extra-%")
	})
}
