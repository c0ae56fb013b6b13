package sim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/internal/report"
)

var errStale = errors.New("the row has changed")

// A strategy gives one client its schedule.
type strategy func(*rand.Rand) retry.Option

func shared(opts ...retry.Option) strategy {
	return func(*rand.Rand) retry.Option { return retry.MustPolicy(opts...) }
}

// cappedAfterTheDraw is the article's own decorrelated jitter.
func cappedAfterTheDraw(random *rand.Rand) retry.Option {
	const base, limit = 5 * time.Millisecond, 2 * time.Second
	wait := base
	return retry.Backoff(func(int) time.Duration {
		wait = min(limit, base+time.Duration(random.Int64N(int64(3*wait-base))))
		return wait
	})
}

// contend has 100 clients each update one versioned row, by a read and then a
// conditional write. It returns the writes tried, and the time until the last
// client is done.
func contend(t *testing.T, strategy strategy, run uint64) (writes int64, took time.Duration) {
	const clients = 100
	synctest.Test(t, func(t *testing.T) {
		var version, tried atomic.Int64
		var running sync.WaitGroup
		start := time.Now()
		for client := range uint64(clients) {
			random := rand.New(rand.NewPCG(run, client))
			hop := func() { time.Sleep(time.Duration(math.Abs(10+2*random.NormFloat64()) * float64(time.Millisecond))) }
			update := func(context.Context) error {
				hop()
				read := version.Load()
				hop()
				hop()
				tried.Add(1)
				written := version.CompareAndSwap(read, read+1)
				hop()
				if !written {
					return errStale
				}
				return nil
			}
			policy := retry.MustPolicy(strategy(random), retry.Forever(), retry.Seed(random.Uint64()))
			running.Go(func() { assert.NoError(t, policy.Do(context.Background(), update)) })
		}
		running.Wait()
		require.EqualValues(t, clients, version.Load())
		writes, took = tried.Load(), time.Since(start)
	})
	return writes, took
}

// The model and the published means are those of the AWS article "Exponential
// Backoff and Jitter" and its simulator.
func TestContentionMatchesThePublishedModel(t *testing.T) {
	runs := 10
	if report.Wanted() {
		runs = 100
	}
	schedule := retry.Exponential(10*ms, 2000*ms)
	table := report.Table{{"strategy", "writes tried", "published", "difference", "time to finish, ms", "published", "difference"}}
	for _, c := range []struct {
		name         string
		strategy     strategy
		writes, took float64
	}{
		{"no backoff: `Fixed(0)`", shared(retry.Fixed(0)), 2425, 2036},
		{"exponential: `NoJitter()`", shared(schedule, retry.NoJitter()), 1851, 62983},
		{"equal jitter: `Jitter(0.5)`", shared(schedule, retry.Jitter(0.5)), 812, 6552},
		{"full jitter: `FullJitter()`", shared(schedule, retry.FullJitter()), 796, 4964},
		{"`DecorrelatedJitter()`, from 5 ms", shared(retry.Exponential(5*ms, 2000*ms), retry.DecorrelatedJitter()), 1002, 4558},
		{"the article's decorrelated formula, in `Backoff`", cappedAfterTheDraw, 1002, 4558},
	} {
		var writes, took float64
		for run := range uint64(runs) {
			w, d := contend(t, c.strategy, run)
			writes += float64(w) / float64(runs)
			took += float64(d) / float64(ms) / float64(runs)
		}
		assert.InEpsilon(t, c.writes, writes, 0.04, "writes tried, %s", c.name)
		// The slowest client alone decides the time, so it varies far more.
		assert.InEpsilon(t, c.took, took, 0.2, "time to finish, %s", c.name)
		table.Add(c.name,
			report.Count(writes), report.Count(c.writes), difference(writes, c.writes),
			report.Count(took), report.Count(c.took), difference(took, c.took))
	}
	publish(t, "contention", table)
}

func difference(got, want float64) string { return fmt.Sprintf("%+.1f%%", 100*(got/want-1)) }

func publish(t *testing.T, name string, table report.Table) {
	t.Log("\n" + table.Markdown())
	require.NoError(t, report.Save(name, table))
}
