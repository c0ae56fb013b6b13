//go:build !(386 || arm || mips || mipsle)

package rivertests

import (
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/retryriver"
)

// BenchmarkJobs works b.N jobs that do nothing, so that a worker's own cost
// weighs the most. Run it with -benchtime=20000x.
func BenchmarkJobs(b *testing.B) {
	ours, err := retryriver.NewWorker(succeed)
	require.NoError(b, err)
	for name, start := range databases {
		b.Run(name, func(b *testing.B) {
			newSource := start(b)
			b.Run("river", func(b *testing.B) { benchmarkJobs(b, newQueue(b, newSource), river.WorkFunc(succeed)) })
			b.Run("retryriver", func(b *testing.B) { benchmarkJobs(b, newQueue(b, newSource), ours) })
		})
	}
}

func benchmarkJobs(b *testing.B, q *queue, worker river.Worker[task]) {
	params := make([]river.InsertManyParams, b.N)
	for n := range params {
		params[n].Args = task{N: n}
	}
	_, err := q.admin.InsertMany(b.Context(), params)
	require.NoError(b, err)
	q.exec("ANALYZE river_job")
	config := configFor(worker)
	config.Queues[river.QueueDefault] = river.QueueConfig{MaxWorkers: 500}
	config.FetchPollInterval = 150 * time.Millisecond
	c, err := q.newClient(config)
	require.NoError(b, err)
	events, unsubscribe := c.SubscribeConfig(&river.SubscribeConfig{ChanSize: b.N, Kinds: []river.EventKind{river.EventKindJobCompleted}})
	defer unsubscribe()

	b.ReportAllocs()
	b.ResetTimer()
	q.launch(b.Context(), c)
	for range b.N {
		<-events
	}
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
}
