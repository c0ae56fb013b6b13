package sqltests_test

import (
	"context"
	"database/sql"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/e2e/internal/servers"
)

var readOnly = &sql.TxOptions{ReadOnly: true}

// fill leaves n idle connections in a pool.
func fill(t *testing.T, db client, n int) {
	var open, done sync.WaitGroup
	open.Add(n)
	for range n {
		done.Go(func() {
			assert.NoError(t, call(t.Context(), db, readOnly, func(context.Context, txn, int) error {
				open.Done()
				open.Wait()
				return nil
			}).err)
		})
	}
	done.Wait()
}

func creditAccount0(ctx context.Context, tx txn, _ int) error { return credit(ctx, tx, 0, 1) }

// standbyCases are the tests of a bank that a read-only server has a copy of.
// copied waits until the copy is there, and returns that server's address.
func standbyCases(copied func(*testing.T, *bank) string) cases {
	const refusal = "(?i)read.only|read-write mode during recovery"
	// onStandby returns a pool with n connections to the standby. A proxy stands
	// for the name that a failover moves to the primary.
	onStandby := func(t *testing.T, b *bank, n int) (client, *proxy) {
		p := startProxy(t, copied(t, b))
		db := b.through(p.addr).limited(n).connect(t)
		fill(t, db, n)
		return db, p
	}
	return cases{
		"a write gets past a pool full of idle connections": func(t *testing.T, b *bank) {
			db, p := onStandby(t, b, 10)
			p.target.Store(&b.addr)
			r := call(t.Context(), db, nil, pay)
			r.requireRetried(t, "")
			require.Regexp(t, refusal, r.retried[0])
			require.Empty(t, call(t.Context(), db, nil, pay).retried)
			b.requireChanges(t, -20, 20)
		},
		"writers that queue for the pool all get through": func(t *testing.T, b *bank) {
			db, p := onStandby(t, b, 2)
			p.target.Store(&b.addr)
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() { assert.NoError(t, call(t.Context(), db, nil, creditAccount0).err) })
			}
			wg.Wait()
			b.requireChanges(t, 8)
		},
		"the connection leaves the pool even with no retry": func(t *testing.T, b *bank) {
			db, p := onStandby(t, b, 1)
			p.target.Store(&b.addr)
			require.Regexp(t, refusal, call(t.Context(), db, nil, pay, retry.MaxRetries(0)).err)
			require.NoError(t, call(t.Context(), db, nil, pay, retry.MaxRetries(0)).err)
		},
		"a write to a replica soon fails with the driver's error": func(t *testing.T, b *bank) {
			db, p := onStandby(t, b, 1)
			r := call(t.Context(), db, nil, pay, retry.Forever())
			require.Regexp(t, refusal, r.err)
			require.IsType(t, r.retried[0], r.err)
			require.LessOrEqual(t, len(r.retried), 5)
			require.LessOrEqual(t, p.accepted.Load(), int64(12))
		},
		"a ReadOnly transaction keeps its connection": func(t *testing.T, b *bank) {
			db, p := onStandby(t, b, 1)
			call(t.Context(), db, readOnly, pay).requireRolledBack(t)
			require.NoError(t, call(t.Context(), db, readOnly, readAccount0).err)
			require.EqualValues(t, 1, p.accepted.Load())
		},
		"a single connection is not closed": func(t *testing.T, b *bank) {
			db, _ := onStandby(t, b, 1)
			conn := db.single(t)
			r := call(t.Context(), conn, nil, pay)
			require.Regexp(t, refusal, r.err)
			require.Empty(t, r.retried)
			require.NoError(t, call(t.Context(), conn, readOnly, readAccount0).err)
		},
	}
}

func TestConnectionsToAPostgresStandbyLeaveThePool(t *testing.T) {
	t.Parallel()
	standby := sharedPostgres(t).Standby(t)
	copied := func(t *testing.T, b *bank) string {
		replica := sqlSession{b.through(standby.Addr).open(t)}
		require.Eventually(t, func() bool {
			_, err := balance(t.Context(), replica, 0)
			return err == nil
		}, patience, tick)
		return standby.Addr
	}
	eachAtOnce(t, []stack{sqlPgx, sqlPq, nativePgx}, func(t *testing.T, s stack) { standbyCases(copied).runOn(t, s.shared) })
}

func TestConnectionsToAReadOnlyMariaDBLeaveThePool(t *testing.T) {
	t.Parallel()
	standby := servers.MariaDBWithAccounts(t)
	execAll(t, backend{stack: sqlMySQL, source: standby.DSN}.open(t),
		"CREATE USER app", "GRANT SELECT, UPDATE ON *.* TO app", "SET GLOBAL read_only = ON")
	standbyCases(func(t *testing.T, b *bank) string {
		execAll(t, backend{stack: sqlMySQL, source: standby.DSN}.open(t), "CREATE SCHEMA "+b.schema)
		newBank(t, b.through(standby.Addr))
		b.source = strings.Replace(b.source, "root@", "app@", 1) // read_only does not bind root
		return standby.Addr
	}).runOn(t, sqlMySQL.shared)
}

func TestRunReturnsAStandbysRefusalAtOnce(t *testing.T) {
	cases{"as it cannot evict": func(t *testing.T, b *bank) {
		b.source += "&default_transaction_read_only=on"
		call(t.Context(), b.connect(t), nil, pay).requireRolledBack(t)
	}}.run(t, gormPgx)
}
