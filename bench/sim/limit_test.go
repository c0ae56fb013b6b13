package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/time/rate"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/internal/report"
)

// A rateLimit is a server that allows a number of attempts a second.
type rateLimit struct {
	perSecond int
	hint      time.Duration // its Retry-After; zero is a bare 429
	windows   bool          // it counts in whole seconds, not with a bucket that holds a second's worth
	latency   time.Duration
	throttled float64 // the share of calls that it always refuses
}

func (l rateLimit) server() server {
	start, bucket := time.Now(), rate.NewLimiter(rate.Limit(l.perSecond), l.perSecond)
	counts := map[time.Duration]int{}
	allow := func(now time.Duration) bool {
		if !l.windows {
			return bucket.AllowN(start.Add(now), 1)
		}
		counts[now/second]++
		return counts[now/second] <= l.perSecond
	}
	return func(now time.Duration, c *call) (time.Duration, error) {
		if c.draw >= l.throttled && allow(now) {
			return l.latency, nil
		}
		return l.latency, retry.After(retry.WithHealth(errUnavailable, retry.Limited), l.hint)
	}
}

const jobs = 3000

// runJobs also returns the time taken, as a multiple of what the limit's rate allows.
func (l rateLimit) runJobs(t *testing.T, workers int, client client) (calls, float64) {
	cs := scenario{starts: atOnce(jobs), workers: workers, server: l.server}.run(t, client).calls
	slowdown := cs.done().Seconds() * float64(l.perSecond) / jobs
	t.Logf("%+v, %d workers: %s failed, %.3f attempts a job, %s the time", l, workers, percent(cs.failed()), cs.attemptsEach(), times(slowdown))
	return cs, slowdown
}

func sharedLimits(t *testing.T) (with, without string) {
	worst := func(client client) (failed, attempts, slowdown float64) {
		for _, perSecond := range []int{2, 20, 200, 2000} {
			for _, hint := range []time.Duration{0, second} {
				cs, s := rateLimit{perSecond: perSecond, hint: hint, latency: latency}.runJobs(t, 200, client)
				failed, attempts, slowdown = max(failed, cs.failed()), max(attempts, cs.attemptsEach()), max(slowdown, s)
			}
		}
		return failed, attempts, slowdown
	}
	describe := func(failed, attempts, _ float64) string {
		return fmt.Sprintf("at worst %s fail, %.2f attempts a job", percent(failed), attempts)
	}
	failed, attempts, slowdown := worst(paced(retry.PaceAll()))
	assert.Zero(t, failed)
	assert.LessOrEqual(t, attempts, 1.15)
	assert.LessOrEqual(t, slowdown, 1.05)
	with = describe(failed, attempts, slowdown) + ", " + times(slowdown) + " the time of jobs ÷ limit"
	return with, forFigures(func() string { return describe(worst(unpaced())) })
}

func alwaysThrottled(t *testing.T) (with, without string) {
	median := func(client client, l rateLimit) time.Duration {
		s := scenario{starts: steady(publishedSize()/10, time.Minute, 1), deadline: within(time.Minute), server: l.server}
		return s.run(t, client).calls.where(func(c *call) bool { return c.draw >= l.throttled }).quantile(0.5)
	}
	describe := func(d time.Duration) string { return fmt.Sprintf("the others' median is %d ms", d.Milliseconds()) }
	l := rateLimit{perSecond: publishedSize() / 5, latency: latency, throttled: 0.05}
	var worst time.Duration
	for _, l.hint = range []time.Duration{30 * second, 0, second} {
		worst = max(worst, median(paced(retry.PaceAll()), l), median(paced(retry.PaceAll(), forAMinute), l))
	}
	assert.Less(t, worst, second)
	return describe(worst), forFigures(func() string { return describe(median(unpaced(), l)) })
}

// PaceAll was tuned on sharedLimits. These are other limits, held to looser bounds.
func TestPaceAllUnderOtherLimits(t *testing.T) {
	if !report.Wanted() {
		t.Skip("set " + report.DirVariable + " to run it")
	}
	for _, perSecond := range []int{5, 70, 500} {
		for _, hint := range []time.Duration{0, second} {
			for _, c := range []struct {
				limit   rateLimit
				workers int
			}{
				{rateLimit{latency: ms}, 200},
				{rateLimit{latency: 200 * ms}, 200},
				{rateLimit{latency: latency}, 20},
				{rateLimit{latency: latency, windows: true}, 200},
				{rateLimit{latency: latency, throttled: 0.05}, 200},
			} {
				l := c.limit
				l.perSecond, l.hint = perSecond, hint
				cs, _ := l.runJobs(t, c.workers, paced(retry.PaceAll()))
				others := cs.where(func(c *call) bool { return c.draw >= l.throttled })
				assert.Zero(t, others.failed(), "%+v", l)
				assert.LessOrEqual(t, others.attemptsEach(), 1.25, "%+v", l)
				mostTime := 1.3
				if l.throttled > 0 { // those calls also keep workers busy
					mostTime = 3
				}
				assert.LessOrEqual(t, others.done().Seconds()*float64(perSecond)/jobs, mostTime, "%+v", l)
			}
		}
	}
}

func TestPaceAllDoesNotTakeALongRefusalForALowRate(t *testing.T) {
	s := usualOutage(publishedSize()).scenario()
	usual := s.server
	s.server = func() server {
		serve := usual()
		return func(now time.Duration, c *call) (time.Duration, error) {
			took, err := serve(now, c)
			return took, retry.After(err, second)
		}
	}
	cs := s.run(t, paced(retry.PaceAll(), forAMinute)).calls
	assert.Zero(t, cs.failed())
	assert.Less(t, cs.quantile(0.99), 35*second)
}

// The calls that were refused while the rate was unknown are the last in the queue.
func TestPaceAllLosesNoJobOfABatchThatStartsAtOnce(t *testing.T) {
	client := paced(retry.PaceAll(), retry.MaxRetries(5), retry.MaxElapsed(time.Hour))
	cs, _ := rateLimit{perSecond: 2, latency: latency}.runJobs(t, jobs, client)
	assert.Zero(t, cs.failed())
}
