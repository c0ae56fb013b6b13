package sim

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/internal/report"
)

// mostHarm is the share of calls that a pacer may add to those that fail.
const mostHarm = 0.02

// A trial is a scenario in which a pacer has nothing to win, and must lose nothing.
type trial struct {
	name string
	scenario
	opts     []retry.Option
	measured func(*call) bool // nil is every call
}

// harm returns how many more of the measured calls fail with a pacer, as a share of
// them all, and of those that needed a retry.
func (tr trial) harm(t *testing.T) (all, retried float64) {
	with, without := tr.run(t, paced(tr.opts...)).calls, tr.run(t, unpaced(tr.opts...)).calls
	assert.Empty(t, with.where(func(c *call) bool { return c.firstAttempt != c.start }), "%s: first attempts were delayed", tr.name)
	if tr.measured != nil {
		with, without = with.where(tr.measured), without.where(tr.measured)
	}
	neededRetry := func(c *call) bool { return c.attempts > 1 || c.failed }
	all, retried = with.failed()-without.failed(), with.where(neededRetry).failed()-without.where(neededRetry).failed()
	t.Logf("%s: %s fail, against %s; %+.1f points of those that needed a retry; 99th percentile %s, against %s", tr.name,
		percent(with.failed()), percent(without.failed()), 100*retried, seconds(with.quantile(0.99)), seconds(without.quantile(0.99)))
	assert.LessOrEqual(t, all, mostHarm, tr.name)
	return all, retried
}

func TestThePacerDoesNoHarm(t *testing.T) {
	table := report.Table{{"where a pacer has nothing to win", "runs", "most added to the calls that fail", "to those that needed a retry"}}
	for _, kind := range []struct {
		name   string
		trials []trial
	}{
		{"blips of 0.2 to 2 s, in steady traffic or a batch of 2,000; successes take 10 ms to 5 s", blips()},
		{"a batch whose deadline leaves 0.2 s to spare after a blip", tightDeadlines()},
		{"a batch whose server is back just before its time is up, and still fails 30% to 60% of attempts", shakyRecoveries()},
		{"10% to 90% of attempts fail at random; steady overload; failures that are 30 s timeouts", unreliableServers()},
		{"the other calls, beside a dead route or a throttled tenant that has up to 90% of them", badNeighbours()},
		{"the same dead route, where the other calls all need one retry", deadRouteAndOneRetry()},
		{"calls with little time, behind a backlog; a 401 each; pollers; a mock that fails each call up to eight times", smallCases()},
	} {
		t.Run(kind.name, func(t *testing.T) {
			worst, worstRetried := -1.0, -1.0
			for i, tr := range kind.trials {
				if report.Wanted() || i%11 == 0 || len(kind.trials) < 11 {
					all, retried := tr.harm(t)
					worst, worstRetried = max(worst, all), max(worstRetried, retried)
				}
			}
			table.Add(kind.name, report.Count(len(kind.trials)), points(worst), points(worstRetried))
		})
	}
	publish(t, "harm", table)
}

func points(share float64) string { return fmt.Sprintf("%.1f points", 100*max(0, share)) }

// underEachLimit returns a trial for each way to limit a call.
func underEachLimit(name string, s scenario, measured func(*call) bool) []trial {
	withDeadline := s
	withDeadline.deadline = within(8 * second)
	return []trial{
		{name + ", the default count", s, nil, measured},
		{name + ", MaxElapsed", s, []retry.Option{retry.MaxElapsed(30 * second)}, measured},
		{name + ", a deadline", withDeadline, []retry.Option{retry.Forever()}, measured},
	}
}

// fails is a server that refuses at once where refused says so.
func fails(success time.Duration, refused func(now time.Duration, c *call) bool) func() server {
	return func() server {
		return func(now time.Duration, c *call) (time.Duration, error) {
			if refused(now, c) {
				return latency, errUnavailable
			}
			return success, nil
		}
	}
}

func blips() (trials []trial) {
	for i, length := range []time.Duration{200 * ms, 500 * ms, second, 1500 * ms, 2 * second} {
		for _, success := range []time.Duration{latency, 300 * ms, 5 * second} {
			name, seed := fmt.Sprintf("a blip of %v, successes of %v", length, success), uint64(i)
			server := fails(success, func(now time.Duration, _ *call) bool { return now < length })
			for traffic, starts := range [][]time.Duration{atOnce(2000), poisson(1000, 3*second, seed), poisson(30, 10*second, seed)} {
				trials = append(trials, underEachLimit(name+[]string{", a batch", ", heavy traffic", ", light traffic"}[traffic],
					scenario{starts: starts, server: server, seed: seed}, nil)...)
			}
		}
	}
	return trials
}

// tightDeadlines has failures that are slow enough for a pacer to see the recovery late.
func tightDeadlines() (trials []trial) {
	for _, c := range []struct{ length, success time.Duration }{
		{200 * ms, 2 * second}, {600 * ms, 5 * second}, {2 * second, 300 * ms}, {2 * second, 5 * second}, {4 * second, 280 * ms},
	} {
		s := scenario{starts: atOnce(2000), deadline: within(c.length + c.success + 200*ms), server: func() server {
			return func(now time.Duration, _ *call) (time.Duration, error) {
				if now < c.length {
					return 150 * ms, errUnavailable
				}
				return c.success, nil
			}
		}}
		name := fmt.Sprintf("a blip of %v, successes of %v, a tight deadline", c.length, c.success)
		trials = append(trials, trial{name + " and a count", s, nil, nil}, trial{name, s, []retry.Option{retry.Forever()}, nil})
	}
	return trials
}

// shakyRecoveries has probes that often fail, though the server is back.
func shakyRecoveries() (trials []trial) {
	for i, c := range []struct {
		calls int
		spare time.Duration
		share float64
	}{{200, 500 * ms, 0.6}, {200, 1700 * ms, 0.3}, {200, 3 * second, 0.6}, {1000, 500 * ms, 0.6}, {1000, 1700 * ms, 0.6}} {
		name := fmt.Sprintf("%d calls, a server that fails %s from %v before their end", c.calls, percent(c.share), c.spare)
		s := scenario{starts: atOnce(c.calls), seed: uint64(i), server: fails(latency, func(now time.Duration, k *call) bool {
			return now < 30*second-c.spare || k.random.Float64() < c.share
		})}
		trials = append(trials, trial{name + ", MaxElapsed", s, []retry.Option{retry.MaxElapsed(30 * second)}, nil})
		if s.deadline = within(30 * second); c.spare > second { // any later, and the last attempt has been made
			trials = append(trials, trial{name + ", a deadline", s, []retry.Option{retry.Forever()}, nil})
		}
	}
	return trials
}

// deadRouteAndOneRetry has no first attempt succeed, so none shows that the server is up.
func deadRouteAndOneRetry() (trials []trial) {
	for _, c := range []struct {
		share float64
		rate  int
	}{{0.5, 60}, {0.9, 30}, {0.9, 100}} {
		server := fails(latency, func(_ time.Duration, k *call) bool { return k.draw < c.share || k.attempts == 1 })
		name := fmt.Sprintf("%s of %d calls a second go to a dead route, and the others fail once", percent(c.share), c.rate)
		s := scenario{starts: poisson(c.rate, 4000*second/time.Duration(c.rate), 1), server: server}
		trials = append(trials, underEachLimit(name, s, func(k *call) bool { return k.draw >= c.share })...)
	}
	return trials
}

func unreliableServers() (trials []trial) {
	for _, share := range []float64{0.1, 0.5, 0.8, 0.9} {
		for _, success := range []time.Duration{latency, 5 * second} {
			name := fmt.Sprintf("%s fail at random, successes of %v", percent(share), success)
			server := fails(success, func(_ time.Duration, c *call) bool { return c.random.Float64() < share })
			trials = append(trials, underEachLimit(name+", a batch", scenario{starts: atOnce(2000), server: server}, nil)...)
			trials = append(trials, underEachLimit(name, scenario{starts: poisson(20, 100*second, 1), server: server}, nil)...)
		}
	}
	for _, perSecond := range []float64{250, 100, 30} {
		name := fmt.Sprintf("300 calls a second on a capacity of %v", perSecond)
		trials = append(trials, underEachLimit(name, scenario{starts: poisson(300, 20*second, 1), server: downUntil(0, perSecond)}, nil)...)
	}
	for _, length := range []time.Duration{20 * second, 100 * second, 160 * second} {
		s := scenario{starts: poisson(10, 200*second, 1), server: func() server {
			return func(now time.Duration, _ *call) (time.Duration, error) {
				if now < length {
					return 30 * second, context.DeadlineExceeded
				}
				return latency, nil
			}
		}}
		name := fmt.Sprintf("timeouts for %v", length)
		trials = append(trials, trial{name, s, nil, nil}, trial{name + ", MaxElapsed", s, []retry.Option{retry.MaxElapsed(2 * time.Minute)}, nil})
	}
	return trials
}

// badNeighbours has calls that always fail, beside others of whose attempts a tenth fail.
func badNeighbours() (trials []trial) {
	for _, bad := range []struct {
		name string
		err  error
	}{
		{"go to a dead route", errUnavailable},
		{"are throttled", retry.WithHealth(errUnavailable, retry.Limited)},
	} {
		for _, share := range []float64{0.5, 0.9} {
			for _, rate := range []int{10, 100} {
				s := scenario{starts: poisson(rate, 3000*second/time.Duration(rate), 1), server: func() server {
					return func(_ time.Duration, c *call) (time.Duration, error) {
						if c.draw < share {
							return latency, bad.err
						}
						return answer(c.random.Float64() >= 0.1)
					}
				}}
				name := fmt.Sprintf("%s of %d calls a second %s", percent(share), rate, bad.name)
				trials = append(trials, underEachLimit(name, s, func(c *call) bool { return c.draw >= share })...)
			}
		}
	}
	return trials
}

func smallCases() []trial {
	failsFirst := func(n int, err error) func() server {
		return func() server {
			return func(_ time.Duration, c *call) (time.Duration, error) {
				if c.attempts <= n {
					return latency, err
				}
				return latency, nil
			}
		}
	}
	hurried := func(c *call) bool { return c.start > 30*second && c.draw < 0.1 }
	behindBacklog := func(deadline time.Duration) trial {
		s := usualOutage(300).scenario()
		usual := s.server
		s.server = func() server {
			serve := usual()
			return func(now time.Duration, c *call) (time.Duration, error) {
				if hurried(c) && c.attempts == 1 {
					return answer(false)
				}
				return serve(now, c)
			}
		}
		s.deadline = func(c *call) time.Duration {
			if hurried(c) {
				return deadline
			}
			return time.Minute
		}
		return trial{fmt.Sprintf("calls of %v behind a backlog", deadline), s, []retry.Option{forAMinute}, hurried}
	}
	return []trial{
		behindBacklog(300 * ms),
		behindBacklog(3 * second),
		{"a 401 each", scenario{starts: atOnce(200), server: failsFirst(1, retry.WithHealth(errUnavailable, retry.Healthy))}, nil, nil},
		{"pollers", scenario{starts: atOnce(200), server: failsFirst(5, retry.ErrNotDone)}, nil, nil},
		{"a mock that fails twice", scenario{starts: atOnce(100), server: failsFirst(2, errUnavailable)}, nil, nil},
		{"a mock that fails twice, MaxElapsed", scenario{starts: atOnce(100), server: failsFirst(2, errUnavailable)}, []retry.Option{forAMinute}, nil},
		{"a mock that fails five times", scenario{starts: atOnce(100), server: failsFirst(5, errUnavailable)}, nil, nil},
		{"the same for 2,000 calls", scenario{starts: atOnce(2000), server: failsFirst(5, errUnavailable)}, nil, nil},
		{"a mock that fails eight times", scenario{starts: atOnce(100), server: failsFirst(8, errUnavailable)}, []retry.Option{retry.MaxRetries(12)}, nil},
		{"a mock that fails five times, in steady traffic", scenario{starts: steady(100, 10*second, 1), server: failsFirst(5, errUnavailable)}, []retry.Option{forAMinute}, nil},
	}
}
