package retrysql_test

import (
	"context"
	"database/sql"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

// byHand is a transaction as it is written without Tx.
func byHand(ctx context.Context, db *sql.DB) (int, error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer tx.Rollback() //nolint:errcheck // the usual form
	value, err := work(ctx, tx)
	if err != nil {
		return 0, err
	}
	return value, tx.Commit()
}

var policy = retry.MustPolicy(retry.MaxRetries(3))

var transactions = []struct {
	name string
	run  func(context.Context, *sql.DB) (int, error)
}{
	{"by-hand", byHand},
	{"Tx", func(ctx context.Context, db *sql.DB) (int, error) { return retrysql.Tx(ctx, db, nil, work) }},
	{"Tx-policy", func(ctx context.Context, db *sql.DB) (int, error) { return retrysql.Tx(ctx, db, nil, work, policy) }},
}

func TestSuccessAllocatesOnlyToWatchTheContext(t *testing.T) {
	db, _ := open()
	defer db.Close()
	timed, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	for ctx, extra := range map[context.Context]float64{context.Background(): 0, t.Context(): 2, timed: 2} {
		var allocs []float64
		for _, transaction := range transactions {
			allocs = append(allocs, testing.AllocsPerRun(1000, func() {
				_, err := transaction.run(ctx, db)
				require.NoError(t, err)
				runtime.Gosched() // lets the goroutines that database/sql starts end, and be reused
			}))
		}
		require.LessOrEqual(t, max(allocs[1], allocs[2]), allocs[0]+extra)
	}
}

// BenchmarkOverhead uses a driver that does nothing, so all the time is spent
// in database/sql and in Tx.
func BenchmarkOverhead(b *testing.B) {
	db, _ := open()
	defer db.Close()
	for _, transaction := range transactions {
		b.Run(transaction.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := transaction.run(b.Context(), db); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
