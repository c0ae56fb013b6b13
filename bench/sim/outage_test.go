package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/internal/caller"
	"github.com/retry/retry/bench/internal/report"
)

// downAt is the second at which an outage begins.
const downAt = 10

var forAMinute = retry.MaxElapsed(time.Minute)

// An outage is steady traffic to a server that is down for a while, and otherwise
// refuses what is past its capacity.
type outage struct {
	rate        int     // calls a second: each client makes one in 10 s
	length      int     // seconds; traffic lasts four times that, and a call three
	headroom    float64 // the capacity, as a multiple of rate
	refusalCost float64
	latency     time.Duration
	failing     float64 // the share of attempts that fail at random once it is back
	poisson     bool
	seed        uint64
}

// usualOutage returns the one that the docs describe.
func usualOutage(clients int) outage {
	return outage{rate: clients / 10, length: 20, headroom: 2, latency: latency, seed: 1}
}

// publishedSize is the number of clients for the figures. Other runs are smaller.
func publishedSize() int {
	if report.Wanted() {
		return 1000
	}
	return 300
}

func (o outage) upAt() int { return downAt + o.length }

func (o outage) patience() time.Duration { return 3 * time.Duration(o.length) * second }

func (o outage) scenario() scenario {
	traffic := steady
	if o.poisson {
		traffic = poisson
	}
	down, up := downAt*second, time.Duration(o.upAt())*second
	return scenario{
		starts: traffic(o.rate, max(4*(up-down), 2*up), o.seed), deadline: within(o.patience()), seed: o.seed,
		server: func() server {
			room := capacity{perSecond: o.headroom * float64(o.rate), refusalCost: o.refusalCost}
			return func(now time.Duration, c *call) (time.Duration, error) {
				_, err := answer(now < down || now >= up && c.random.Float64() >= o.failing && room.admit(now))
				return o.latency, err
			}
		},
	}
}

// What a server and its callers saw of an outage. Load is attempts, as a multiple
// of the normal traffic.
type outageResult struct {
	result
	load, peak float64
	peakAfter  float64 // once the server is back
	failed     float64
	p99        time.Duration
	clear      time.Duration // when the last call that began in the outage ended
}

func (o outage) run(t *testing.T, client client) outageResult {
	r := outageResult{result: o.scenario().run(t, client)}
	r.load = float64(sum(r.attempts[downAt:o.upAt()])) / float64(o.rate*o.length)
	r.peak = float64(slices.Max(r.attempts)) / float64(o.rate)
	r.peakAfter = float64(slices.Max(r.attempts[o.upAt():])) / float64(o.rate)
	r.failed, r.p99 = r.calls.failed(), r.calls.quantile(0.99)
	r.clear = r.calls.where(func(c *call) bool { return c.start < time.Duration(o.upAt())*second }).done()
	return r
}

func (r outageResult) String() string {
	return fmt.Sprintf("load %s, peak %s (%s afterwards), %s failed, 99th percentile %s, clear at %s",
		times(r.load), times(r.peak), times(r.peakAfter), percent(r.failed), seconds(r.p99), seconds(r.clear))
}

// The things that a policy can do about an outage longer than a blip.

func givesUp(t *testing.T, r outageResult) {
	assert.Greater(t, r.load, 5.0)
	assert.InDelta(t, 0.24, r.failed, 0.02)
}

func spares(t *testing.T, r outageResult) {
	assert.LessOrEqual(t, r.load, 1.2)
	assert.InDelta(t, 0.24, r.failed, 0.02)
}

func outlasts(t *testing.T, r outageResult) {
	assert.Greater(t, r.peak, 3.0)
	assert.Less(t, r.failed, 0.15)
}

func blocks(t *testing.T, r outageResult) {
	assert.Less(t, r.load, 0.5)
	assert.Greater(t, r.p99, 25*second)
}

func sparesAndSaves(t *testing.T, r outageResult) {
	assert.LessOrEqual(t, r.load, 1.1)
	assert.LessOrEqual(t, r.peak, 2.5)
	assert.Zero(t, r.failed)
	assert.LessOrEqual(t, r.p99, 23*second)
	assert.LessOrEqual(t, r.clear, 53*second)
}

func TestOutage(t *testing.T) {
	o := usualOutage(1000)
	table := report.Table{{"policy", "load in the outage", "peak load", "calls that failed", "99th percentile", "backlog clear at"}}
	headline := report.Table{{"", "load in the outage", "calls that failed", "99th percentile"}}
	var timelines []report.Timeline
	for _, c := range []struct {
		name   string
		client client
		check  func(*testing.T, outageResult)
		always bool   // it is ours, so it runs in every test
		title  string // in the README, if it is there
	}{
		{"**retry, `MaxElapsed(time.Minute)` and a pacer**", paced(forAMinute), sparesAndSaves, true, "retry with its pacer"},
		{"retry, the same with no pacer", unpaced(forAMinute), outlasts, false, "retry without it"},
		{"**`retryhttp.NewClient()`**", ourHTTP(), func(t *testing.T, r outageResult) { assert.LessOrEqual(t, r.load, 1.1) }, true, ""},
		{"retry, defaults and no pacer", unpaced(), givesUp, false, ""},
		{"retry, `NewBudget(0.1, 10)`", func() caller.Func { return unpaced(retry.NewBudget(0.1, 10))() }, spares, true, ""},
		{"AWS SDK, standard mode", awsStandard, spares, false, ""},
		{"AWS SDK, adaptive mode", awsAdaptive, blocks, false, "AWS SDK, adaptive mode"},
		{"failsafe-go, throttler inside a retry", failsafeThrottler, outlasts, false, ""},
		{"gobreaker inside a retry", breaker, blocks, false, ""},
		{"cenkalti, defaults", stateless(caller.Cenkalti()), outlasts, false, "cenkalti/backoff"},
		{"avast, defaults", stateless(caller.Avast()), outlasts, false, ""},
		{"avast, default throttle", func() caller.Func {
			return caller.Avast(avast.WithThrottle(avast.NewFixedTokenBucketThrottle(avast.FixedTokenBucketThrottleConfig{})))
		}, spares, false, ""},
		{"go-retryablehttp, defaults", retryableHTTP, outlasts, false, ""},
	} {
		if !c.always && !report.Wanted() {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			r := o.run(t, c.client)
			t.Log(r)
			require.Equal(t, o.rate*downAt, sum(r.attempts[:downAt]), "a healthy server saw a retry")
			c.check(t, r)
			table.Add(c.name, times(r.load), times(r.peak), percent(r.failed), seconds(r.p99), seconds(r.clear))
			if c.title != "" {
				headline.Add(c.title, times(r.load), percent(r.failed), seconds(r.p99))
				timelines = append(timelines, report.Timeline{
					Name: c.title, Note: fmt.Sprintf("load %s, 99th percentile %.0f s", times(r.load), r.p99.Seconds()),
					Capacity: 2 * o.rate, Down: downAt, Up: o.upAt(), Attempts: r.attempts[:80], Successes: r.successes[:80],
				})
			}
		})
	}
	publish(t, "outage", table)
	publish(t, "headline-outage", headline)
	require.NoError(t, report.Save("timelines", timelines[:min(3, len(timelines))])) // ours, and the best peer
}

// The pacer was tuned on the usual outage. These are others, with the targets
// scaled to the best that any policy could do.
func TestThePacerInOtherOutages(t *testing.T) {
	for name, change := range map[string]func(*outage){
		"10,000 clients":       func(o *outage) { o.rate = 1000 },
		"another seed":         func(o *outage) { o.seed = 7 },
		"8 s long":             func(o *outage) { o.length, o.rate = 8, 300 },
		"a minute long":        func(o *outage) { o.length, o.rate = 60, 50 },
		"a latency of 1 ms":    func(o *outage) { o.latency = ms },
		"a latency of 200 ms":  func(o *outage) { o.latency = 200 * ms },
		"a latency of 500 ms":  func(o *outage) { o.latency = 500 * ms },
		"independent arrivals": func(o *outage) { o.poisson, o.rate = true, 300 },
	} {
		t.Run(name, func(t *testing.T) {
			if !report.Wanted() && name != "a latency of 200 ms" {
				t.Skip("set " + report.DirVariable + " to run it")
			}
			o := usualOutage(1000)
			change(&o)
			r, length := o.run(t, paced(retry.MaxElapsed(o.patience()))), time.Duration(o.length)*second
			t.Log(r)
			assert.LessOrEqual(t, r.load, 1.1)
			assert.LessOrEqual(t, r.peak, 2.5)
			assert.Zero(t, r.failed)
			assert.LessOrEqual(t, r.p99, length*23/20)
			assert.LessOrEqual(t, r.clear, downAt*second+length*43/20)
		})
	}
}

func TestAServerThatComesBackUnreliableIsNotStarved(t *testing.T) {
	o := usualOutage(publishedSize())
	o.failing, o.headroom = 0.4, 10
	r := o.run(t, paced(forAMinute))
	assert.Less(t, r.failed, 0.005)
	assert.Less(t, r.p99, 45*second)
}
