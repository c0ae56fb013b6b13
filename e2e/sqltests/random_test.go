package sqltests_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

func inserting(id int) func(context.Context, txn, int) error {
	return func(ctx context.Context, tx txn, _ int) error {
		return tx.exec(ctx, fmt.Sprintf("INSERT INTO cards VALUES (%d)", id))
	}
}

// requireTruthful checks the result of each call, whose index is the card that it inserted.
func (b *bank) requireTruthful(t *testing.T, errs []error) {
	var applied, unknown, gaveUp int
	for id, err := range errs {
		var rows int
		require.NoError(t, b.db.QueryRow(fmt.Sprintf("SELECT count(*) FROM cards WHERE account = %d", id)).Scan(&rows))
		switch {
		case err == nil:
			applied++
			require.Equal(t, 1, rows)
		case errors.Is(err, retrysql.ErrCommitUnknown):
			unknown++
			require.LessOrEqual(t, rows, 1)
		default:
			gaveUp++
			require.ErrorIs(t, err, retry.ErrMaxRetries)
			require.Zero(t, rows)
		}
	}
	t.Logf("%d applied, %d unknown, %d gave up", applied, unknown, gaveUp)
}

// The timeouts are about as long as a transaction, so they pass during every step
// of one. Wherever that is, the caller must be told the truth.
func TestTimeoutsAtRandomMomentsNeverMisreport(t *testing.T) {
	cases{"of an insert": func(t *testing.T, b *bank) {
		b.exec(t, "CREATE TABLE cards (account integer)")
		random := rand.New(rand.NewPCG(1, 2))
		var errs [100]error
		for id := range errs {
			start := time.Now()
			require.NoError(t, call(t.Context(), b.client, nil, inserting(-1)).err) // also leaves a connection in the pool
			timeout := 1 + time.Duration(random.Float64()*float64(min(time.Since(start), 400*time.Microsecond)))
			errs[id] = call(t.Context(), b.client, nil, inserting(id), retry.AttemptTimeout(timeout), retry.MaxRetries(1), retry.Fixed(0)).err
		}
		b.requireFreed(t)

		b.requireTruthful(t, errs[:])
	}}.run(t, onAll...)
}

// Most calls lose a connection, at any request and before or after the server gets it.
func TestConnectionsLostAtRandomMomentsNeverMisreport(t *testing.T) {
	cases{"of an insert": func(t *testing.T, b *bank) {
		b.exec(t, "CREATE TABLE cards (account integer)")
		p := startProxy(t, b.addr)
		b.client = b.through(p.addr).connect(t)
		random := rand.New(rand.NewPCG(3, 4))
		var errs [40]error
		for id := range errs {
			var left atomic.Int32
			left.Store(1 + random.Int32N(5))
			p.fault.Store(&fault{matches: func([]byte) bool { return left.Add(-1) == 0 }, early: random.IntN(2) == 0})
			insert := func(ctx context.Context) error { return call(ctx, b.client, nil, inserting(id), retry.Fixed(0)).err }
			if id%2 == 0 {
				errs[id] = insert(t.Context())
			} else {
				errs[id] = retry.Do(t.Context(), insert)
			}
		}
		p.fault.Store(nil)
		b.requireFreed(t)
		b.requireTruthful(t, errs[:])
	}}.run(t, onServers...)
}
