package grpctests

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

func TestWorkersSurviveAServerThatIsStoppedAndStarted(t *testing.T) {
	const workers, outage, patience = 200, 3 * time.Second, time.Minute
	var retries, held, lost atomic.Int32
	b := openBank(t)
	b.start()
	conn := b.connect(t, retrygrpc.Interceptor{Policy: retry.MustPolicy(retry.MaxElapsed(patience),
		retry.OnRetry(func(context.Context, retry.Event) { retries.Add(1) }),
		retry.OnDone(func(_ context.Context, e retry.Event) {
			if e.Held > 0 {
				held.Add(1)
			}
		}))})

	// work makes one call, and reports whether it succeeded.
	work := func(worker, n int) bool {
		id, call, method := fmt.Sprint(worker, "/", n), []caller{unary, upload}[worker%2], []string{payMethod, balanceMethod}[worker/2%2]
		reply, err := call(t.Context(), conn, method, id)
		if err != nil { // only a call that was under way when the server stopped may fail
			lost.Add(1)
			assert.False(t, retry.GaveUp(err), "%v", err)
			assert.Equal(t, method == payMethod, retry.IsPermanent(err), "%v", err)
			assert.LessOrEqual(t, b.timesPaid(id), 1)
			return false
		}
		assert.Equal(t, id, reply)
		if method == payMethod {
			assert.Equal(t, 1, b.timesPaid(id))
		}
		return true
	}
	var stopped atomic.Bool
	var working, all sync.WaitGroup
	working.Add(workers)
	for worker := range workers {
		all.Go(func() {
			work(worker, 0)
			working.Done()
			for n := 1; t.Context().Err() == nil; n++ {
				if last := stopped.Load(); work(worker, n) && last {
					return
				}
				time.Sleep(10 * time.Millisecond)
			}
		})
	}

	working.Wait()
	b.stop()
	stopped.Store(true)
	require.Eventually(t, func() bool { return retries.Load() >= workers }, patience, time.Millisecond)
	time.Sleep(outage)
	b.start()
	started := time.Now()
	all.Wait()

	t.Logf("all back after %v; %d retries, %d calls held, %d cut off", time.Since(started), retries.Load(), held.Load(), lost.Load())
	assert.Positive(t, held.Load())
	assert.LessOrEqual(t, int(lost.Load()), 2*workers)
}
