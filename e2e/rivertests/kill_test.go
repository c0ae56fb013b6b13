//go:build !(386 || arm || mips || mipsle)

package rivertests

import (
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/retryriver"
)

func everyEffectHappensOnceWhileWorkersAreKilled(t *testing.T, q *queue) {
	const jobs, kills = 2000, 12
	enqueue := func(duplicate bool) {
		params := make([]river.InsertManyParams, jobs)
		for n := range params {
			params[n].Args = retryriver.Keyed("order-"+strconv.Itoa(n), task{N: n})
		}
		results, err := q.admin.InsertMany(t.Context(), params)
		require.NoError(t, err)
		for _, result := range results {
			require.Equal(t, duplicate, result.UniqueSkippedAsDuplicate)
		}
	}
	finished := func() int { return q.count("SELECT count(*) FROM river_job WHERE state = 'completed'") }

	enqueue(false)
	enqueue(true)
	workers := []*exec.Cmd{q.spawn("flaky"), q.spawn("flaky"), q.spawn("flaky")}
	for kill := range kills {
		q.until("progress", func() bool { return finished() >= (kill+1)*100 })
		victim := &workers[kill%len(workers)]
		require.NoError(t, (*victim).Process.Kill())
		require.Error(t, (*victim).Wait())
		*victim = q.spawn("flaky")
	}
	q.until("every job", func() bool {
		if q.count("SELECT count(*) FROM river_job WHERE state = 'available'") == 0 {
			q.rescue(time.Second)
		}
		return q.count("SELECT count(*) FROM river_job WHERE finalized_at IS NULL") == 0
	})
	enqueue(true)

	require.Equal(t, jobs, q.count("SELECT count(*) FROM river_job"))
	require.Equal(t, jobs, finished())
	require.Equal(t, jobs, q.count("SELECT count(*) FROM effects"))
	require.Equal(t, jobs, q.count("SELECT count(DISTINCT n) FROM effects"))
	rescued := q.count("SELECT count(*) FROM river_job WHERE metadata ? 'river:rescue_count'")
	require.Positive(t, rescued, "no kill hit a running job")
	t.Logf("%d kills cut off %d jobs; %d attempts failed in all", kills, rescued,
		q.count("SELECT sum((metadata -> 'retryriver' ->> 'attempts')::int) FROM river_job"))
}
