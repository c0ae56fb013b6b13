package sim

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/internal/caller"
	"github.com/retry/retry/bench/internal/report"
)

// nestedLoad makes 100 calls a second through three layers to a dead server,
// and returns the attempts that reach it for each call.
func nestedLoad(t *testing.T, seconds int, layer func() caller.Func) float64 {
	const perSecond = 100
	var attempts atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		call := caller.Nest(layer(), layer(), layer())
		dead := func(context.Context) error {
			attempts.Add(1)
			time.Sleep(latency)
			return errUnavailable
		}
		var running sync.WaitGroup
		for range seconds * perSecond {
			running.Go(func() { assert.ErrorIs(t, call(context.Background(), dead), errUnavailable) })
			time.Sleep(time.Second / perSecond)
		}
		running.Wait()
	})
	return float64(attempts.Load()) / float64(seconds*perSecond)
}

func TestNestedLayersOverADeadServer(t *testing.T) {
	seconds := 15
	if report.Wanted() {
		seconds = 60
	}
	twice, once := retry.MaxRetries(2), retry.If(retry.Not(retry.GaveUp))
	table := report.Table{{"each layer has `MaxRetries(2)` and", "attempts at the server for each call"}}
	for _, c := range []struct {
		name        string
		layer       func() caller.Func
		least, most float64
	}{
		{"nothing else", func() caller.Func { return caller.Retry(twice) }, 27, 27},
		{"`If(Not(GaveUp))`", func() caller.Func { return caller.Retry(twice, once) }, 3, 3},
		{"its own `NewBudget(0.1, 10)`", func() caller.Func { return caller.Retry(twice, retry.NewBudget(0.1, 10)) }, 1.25, 1.4},
		{"both", func() caller.Func { return caller.Retry(twice, once, retry.NewBudget(0.1, 10)) }, 1.05, 1.12},
	} {
		load := nestedLoad(t, seconds, c.layer)
		assert.GreaterOrEqual(t, load, c.least, c.name)
		assert.LessOrEqual(t, load, c.most, c.name)
		table.Add(c.name, times(load))
	}
	publish(t, "nested", table)
}
