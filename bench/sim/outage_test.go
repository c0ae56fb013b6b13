package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	avast "github.com/avast/retry-go/v5"
	eapache "github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/hashicorp/go-retryablehttp"
	sethvargo "github.com/sethvargo/go-retry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/internal/caller"
	"github.com/retry/retry/bench/internal/report"
)

// Times of the outage, in seconds.
const (
	downAt    = 10
	upAt      = 30
	lastCall  = 80
	callEvery = 10 // for each client, whatever became of its earlier calls
	patience  = 60 // each call's deadline
)

const (
	latency  = 10 * time.Millisecond
	slot     = 100 * time.Millisecond // capacity left unused in one is lost
	headroom = 2                      // capacity, as a multiple of the normal load
)

var errUnavailable = errors.New("unavailable")

// A server refuses every attempt while it is down, and otherwise those past its
// capacity.
type server struct {
	start time.Time

	mu           sync.Mutex
	slot, served int
	seen         report.Timeline
}

func (s *server) handle(context.Context) error {
	err := s.admit(time.Since(s.start))
	time.Sleep(latency)
	return err
}

func (s *server) admit(now time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := int(now / slot); current != s.slot {
		s.slot, s.served = current, 0
	}
	second := int(now / time.Second)
	s.seen.Attempts[second]++
	if downAt <= second && second < upAt || s.served >= s.seen.Capacity/int(time.Second/slot) {
		return errUnavailable
	}
	s.served++
	s.seen.Successes[second]++
	return nil
}

// An outage is the result of one simulation.
type outage struct {
	report.Timeline
	normal        int // calls a second
	calls, failed int
}

func simulateOutage(t *testing.T, clients int, call caller.Func) (o outage) {
	o.normal, o.calls = clients/callEvery, clients*lastCall/callEvery
	synctest.Test(t, func(*testing.T) {
		s := &server{start: time.Now(), seen: report.Timeline{
			Capacity: headroom * o.normal, Down: downAt, Up: upAt,
			Attempts: make([]int, lastCall+patience+1), Successes: make([]int, lastCall+patience+1),
		}}
		var failed atomic.Int64
		var running sync.WaitGroup
		// Each client calls at a random moment of its own share of the period.
		share := time.Second / time.Duration(o.normal)
		random := rand.New(rand.NewPCG(1, 2))
		for i := range o.calls {
			due := time.Duration(i)*share + time.Duration(random.Int64N(int64(share)))
			time.Sleep(due - time.Since(s.start))
			running.Go(func() {
				ctx, cancel := context.WithTimeout(context.Background(), patience*time.Second)
				defer cancel()
				if call(ctx, s.handle) != nil {
					failed.Add(1)
				}
			})
		}
		running.Wait()
		o.Timeline, o.failed = s.seen, int(failed.Load())
	})
	return o
}

// load is the attempts made in a span of seconds, as a multiple of the calls.
func (o outage) load(from, to int) float64 {
	return float64(sum(o.Attempts[from:to])) / float64(o.normal*(to-from))
}

func (o outage) peak() float64 { return float64(slices.Max(o.Attempts)) / float64(o.normal) }

// overloaded counts the seconds, once the server is back, in which it got more
// attempts than it can serve.
func (o outage) overloaded() (seconds int) {
	for _, attempts := range o.Attempts[upAt:] {
		if attempts > o.Capacity {
			seconds++
		}
	}
	return seconds
}

func (o outage) failedShare() float64 { return float64(o.failed) / float64(o.calls) }

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// throughRetryablehttp makes each attempt a GET, which fn answers in place of a
// network.
func throughRetryablehttp(ctx context.Context, fn func(context.Context) error) error {
	client := retryablehttp.NewClient()
	client.Logger = nil
	client.HTTPClient.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
		if fn(req.Context()) != nil {
			resp.StatusCode = http.StatusServiceUnavailable
		}
		return resp, nil
	})
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/", nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// The three things that a policy can do about an outage longer than a blip.

func givesUp(attempts float64) func(*testing.T, outage) {
	return func(t *testing.T, o outage) {
		assert.InEpsilon(t, attempts, o.load(upAt-5, upAt), 0.05, "load late in the outage")
		assert.LessOrEqual(t, o.overloaded(), 2)
		assert.InDelta(t, 0.24, o.failedShare(), 0.02)
	}
}

func spares(load float64) func(*testing.T, outage) {
	return func(t *testing.T, o outage) {
		assert.LessOrEqual(t, o.load(downAt, upAt), load, "load in the outage")
		assert.Zero(t, o.overloaded())
		assert.InDelta(t, 0.25, o.failedShare(), 0.01)
	}
}

func outlasts(mostFailed float64) func(*testing.T, outage) {
	return func(t *testing.T, o outage) {
		assert.Greater(t, o.peak(), 4.0)
		assert.GreaterOrEqual(t, o.overloaded(), 5)
		assert.LessOrEqual(t, o.failedShare(), mostFailed)
	}
}

func TestOutage(t *testing.T) {
	sizes := []int{200}
	if report.Wanted() {
		sizes = []int{1_000, 10_000}
	}
	table := report.Table{{"clients", "policy", "load in the outage", "peak load", "seconds overloaded after it", "calls that failed"}}
	var timelines []report.Timeline
	for _, clients := range sizes {
		timelines = nil // the largest size is plotted
		for _, c := range []struct {
			name  string
			call  caller.Func
			check func(*testing.T, outage)
		}{
			{"retry, defaults", caller.Retry(), givesUp(6)},
			{"retry, NewBudget(0.1, 10)", caller.Retry(retry.NewBudget(0.1, 10)), spares(1.2)},
			{"retry, MaxElapsed(time.Minute)", caller.Retry(retry.MaxElapsed(time.Minute)), outlasts(0.02)},
			{"cenkalti, defaults", caller.Cenkalti(), outlasts(0.02)},
			{"avast, defaults", caller.Avast(), outlasts(0.02)},
			{"avast, default throttle", caller.Avast(avast.WithThrottle(avast.NewFixedTokenBucketThrottle(avast.FixedTokenBucketThrottleConfig{}))), spares(1.1)},
			// These two have no defaults, so they get their README's first example.
			{"sethvargo, Fibonacci from 1 s", caller.Sethvargo(func() sethvargo.Backoff { return sethvargo.NewFibonacci(time.Second) }), outlasts(0.02)},
			{"eapache, 3 retries 100 ms apart", caller.Eapache(eapache.New(eapache.ConstantBackoff(3, 100*time.Millisecond), nil)), givesUp(4)},
			{"failsafe, defaults", caller.Failsafe(retrypolicy.NewBuilder[any]()), givesUp(3)},
			// Its budget counts the retries under way, and always allows three.
			{"failsafe, default budget", caller.Failsafe(retrypolicy.NewBuilder[any]().WithBudget(budget.New())), spares(3)},
			{"retryablehttp, defaults", throughRetryablehttp, outlasts(0.15)},
		} {
			t.Run(fmt.Sprintf("%d clients/%s", clients, c.name), func(t *testing.T) {
				o := simulateOutage(t, clients, c.call)
				require.Equal(t, o.calls-o.failed, sum(o.Successes), "the clients and the server disagree")
				require.Equal(t, o.normal*downAt, sum(o.Attempts[:downAt]), "a healthy server saw a retry")
				c.check(t, o)
				table.Add(report.Count(clients), c.name, times(o.load(downAt, upAt)), times(o.peak()),
					report.Count(o.overloaded()), fmt.Sprintf("%.1f%%", 100*o.failedShare()))
				o.Name, o.Attempts, o.Successes = c.name, o.Attempts[:lastCall], o.Successes[:lastCall]
				timelines = append(timelines, o.Timeline)
			})
		}
	}
	publish(t, "outage", table)
	require.NoError(t, report.Save("timelines", timelines))
}

func times(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }
