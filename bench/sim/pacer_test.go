package sim

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/internal/report"
)

func TestWhatThePacerWins(t *testing.T) {
	table := report.Table{{"scenario", "with a pacer", "without"}}
	for _, c := range []struct {
		name string
		run  func(*testing.T) (with, without string)
	}{
		{"the outage, with a capacity of 1.5×, 10×, and 2× where a refusal costs half a success", otherCapacities},
		{"the outage over 20 processes, each with its own pacer", overProcesses(20, 1.6)},
		{"the same over 100 processes", overProcesses(100, 4)},
		{"the outage with the default count, at 10 calls a second", lightTraffic},
		{"2,000 calls at once, no other traffic, down for 20 s", batchInAnOutage},
		{"1,000 `Forever` loops, down for an hour", loopsAfterAnHour},
		{"collapse, three attempts a call", collapses(retry.MaxRetries(2))},
		{"collapse, the default count", collapses()},
		{"`PaceAll`: 3,000 jobs on 200 workers, limits from 2 to 2,000 a second", sharedLimits},
		{"`PaceAll`: 5% of calls are always throttled", alwaysThrottled},
	} {
		t.Run(c.name, func(t *testing.T) {
			with, without := c.run(t)
			table.Add(c.name, with, without)
		})
	}
	publish(t, "pacer", table)
}

// forFigures returns a peer's result, which only a run for the figures needs.
func forFigures(describe func() string) string {
	if !report.Wanted() {
		return ""
	}
	return describe()
}

func otherCapacities(t *testing.T) (with, without string) {
	failed := func(client client) (shares []float64) {
		for _, change := range []func(*outage){
			func(o *outage) { o.headroom = 1.5 },
			func(o *outage) { o.headroom = 10 },
			func(o *outage) { o.refusalCost = 0.5 },
		} {
			o := usualOutage(publishedSize())
			change(&o)
			r := o.run(t, client)
			t.Log(r)
			shares = append(shares, r.failed)
		}
		return shares
	}
	describe := func(s []float64) string {
		return fmt.Sprintf("%s, %s and %s fail", percent(s[0]), percent(s[1]), percent(s[2]))
	}
	ours := failed(paced(forAMinute))
	assert.Zero(t, slices.Max(ours))
	return describe(ours), forFigures(func() string { return describe(failed(unpaced(forAMinute))) })
}

func overProcesses(n int, mostLoad float64) func(*testing.T) (with, without string) {
	return func(t *testing.T) (with, without string) {
		describe := func(r outageResult) string {
			return fmt.Sprintf("load %s, peak %s (%s once it is back)", times(r.load), times(r.peak), times(r.peakAfter))
		}
		r := usualOutage(1000).run(t, processes(n, paced(forAMinute)))
		t.Log(r)
		assert.LessOrEqual(t, r.load, mostLoad)
		assert.LessOrEqual(t, r.peakAfter, 4.0)
		assert.Zero(t, r.failed)
		if report.Wanted() {
			large := usualOutage(10_000).run(t, processes(n, paced(forAMinute)))
			t.Log("10,000 clients:", large)
			assert.LessOrEqual(t, large.load, 1.6)
			assert.LessOrEqual(t, large.peak, 4.0)
		}
		return describe(r), forFigures(func() string { return describe(usualOutage(1000).run(t, unpaced(forAMinute))) })
	}
}

// With few first attempts to show that the server is still down, most calls have to
// make their last attempt.
func lightTraffic(t *testing.T) (with, without string) {
	load := func(client client) float64 { return usualOutage(100).run(t, client).load }
	ours := load(paced())
	assert.Less(t, ours, 2.2)
	return "load " + times(ours), forFigures(func() string { return "load " + times(load(unpaced())) })
}

// downUntil is a server that comes up with a capacity.
func downUntil(up time.Duration, perSecond float64) func() server {
	return func() server {
		room := capacity{perSecond: perSecond}
		return func(now time.Duration, _ *call) (time.Duration, error) { return answer(now >= up && room.admit(now)) }
	}
}

func batchInAnOutage(t *testing.T) (with, without string) {
	s := scenario{starts: atOnce(2000), server: downUntil(20*second, 200)}
	describe := func(cs calls) string {
		return fmt.Sprintf("%.2f attempts a call, done at %s", cs.attemptsEach(), seconds(cs.done()))
	}
	cs := s.run(t, paced(forAMinute)).calls
	assert.Zero(t, cs.failed())
	assert.LessOrEqual(t, cs.attemptsEach(), 2.3)
	assert.LessOrEqual(t, cs.done(), 38*second)
	return describe(cs), forFigures(func() string { return describe(s.run(t, unpaced(forAMinute)).calls) })
}

func loopsAfterAnHour(t *testing.T) (with, without string) {
	s := scenario{starts: atOnce(1000), server: downUntil(time.Hour, 200)}
	describe := func(cs calls) string {
		return fmt.Sprintf("%.1f attempts a loop, all back in %s", cs.attemptsEach(), seconds(cs.done()-time.Hour))
	}
	cs := s.run(t, paced(retry.Forever())).calls
	assert.LessOrEqual(t, cs.done(), time.Hour+30*second)
	return describe(cs), forFigures(func() string { return describe(s.run(t, unpaced(retry.Forever())).calls) })
}

// collapse is a model after Marc Brooker's simulations. An attempt takes 1 s, plus
// 10 ms for each one under way. Clients time out at 3 s, while the server works on.
// 40 calls a second rise to 100 from second 10 to second 20.
func collapse(seed uint64) scenario {
	starts := steady(40, 140*second, seed)
	for _, extra := range steady(60, 10*second, seed) {
		starts = append(starts, 10*second+extra)
	}
	slices.Sort(starts)
	return scenario{starts: starts, seed: seed, server: func() server {
		var ends []time.Duration
		return func(now time.Duration, _ *call) (time.Duration, error) {
			over, _ := slices.BinarySearch(ends, now)
			ends = ends[over:]
			took := second + time.Duration(len(ends))*10*ms
			at, _ := slices.BinarySearch(ends, now+took)
			if ends = slices.Insert(ends, at, now+took); took > 3*second {
				return 3 * second, context.DeadlineExceeded
			}
			return took, nil
		}
	}}
}

func collapses(opts ...retry.Option) func(*testing.T) (with, without string) {
	return func(t *testing.T) (with, without string) {
		failedLater := func(client client) float64 {
			r := collapse(1).run(t, client)
			return r.calls.where(func(c *call) bool { return 80*second <= c.start && c.start < 120*second }).failed()
		}
		describe := func(share float64) string { return percent(share) + " fail a minute later" }
		ours := failedLater(paced(opts...))
		assert.Zero(t, ours)
		return describe(ours), forFigures(func() string { return describe(failedLater(unpaced(opts...))) })
	}
}
