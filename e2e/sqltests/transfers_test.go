package sqltests_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const workers = 16

// A tally is what a number of transfers came to.
type tally struct {
	attempts int // of all transfers
	most     int // of any one
	changes  [accounts]int
	err      error
}

// transfers has the workers share n transfers between random accounts, under
// the default policy, and checks that each was applied exactly once.
func (b *bank) transfers(tb testing.TB, n int) (all tally) {
	var (
		wg    sync.WaitGroup
		mu    sync.Mutex
		taken atomic.Int64
	)
	for worker := range workers {
		random := rand.New(rand.NewPCG(1, uint64(worker)))
		wg.Go(func() {
			for taken.Add(1) <= int64(n) {
				from, amount := random.IntN(accounts), 1+random.IntN(9)
				to := (from + 1 + random.IntN(accounts-1)) % accounts
				r := call(tb.Context(), b.client, serializable, func(ctx context.Context, tx txn, _ int) error {
					return transfer(ctx, tx, from, to, amount)
				})
				mu.Lock()
				all.attempts += len(r.retried) + 1
				all.most = max(all.most, len(r.retried)+1)
				all.changes[from] -= amount
				all.changes[to] += amount
				all.err = errors.Join(all.err, r.err)
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	require.NoError(tb, all.err)
	b.requireChanges(tb, all.changes[:]...)
	return all
}

func TestContendedTransfersAllSucceedOnce(t *testing.T) {
	making := func(n int) func(*testing.T, *bank) {
		return func(t *testing.T, b *bank) {
			if n > 160 && testing.Short() {
				t.Skip("it takes most of the package's time")
			}
			all := b.transfers(t, n)
			t.Logf("%d attempts, at most %d for one transfer", all.attempts, all.most)
		}
	}
	// Not cases.run: with more drivers at once than cores, each loses more often.
	t.Parallel()
	for _, s := range onAll {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			cases{"160": making(160)}.runOn(t, s.shared)
			if s.name == nativePgx.name || s.name == sqlMySQL.name {
				cases{"1600": making(1600)}.runOn(t, s.shared)
			}
		})
	}
}

// BenchmarkTransfers is best run with a count, such as -benchtime=1600x.
func BenchmarkTransfers(b *testing.B) {
	measure := func(name string, backend func(testing.TB) backend) {
		b.Run(name, func(b *testing.B) {
			bank := newBank(b, backend(b))
			b.ResetTimer()
			all := bank.transfers(b, b.N)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "transfers/s")
			b.ReportMetric(float64(all.attempts)/float64(b.N), "attempts/transfer")
			b.ReportMetric(float64(all.most), "most-attempts")
		})
	}
	for _, s := range onAll {
		measure(s.name, s.shared)
	}
	// The hardest case for the default count. Each deadlock holds its rows for a
	// second, in which all who were waiting come back and queue for them.
	measure("stock-deadlock-timeout", func(tb testing.TB) backend {
		slow := sqlPgx.shared(tb)
		slow.source += "&deadlock_timeout=1s"
		return slow
	})
}
