package sqltests_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/e2e/internal/servers"
	"github.com/retry/retry/retrysql"
)

// collide runs two transactions, 0 and 1. In their first attempts, neither
// starts its second half until both have done the first.
func (b *bank) collide(t *testing.T, txOpts *sql.TxOptions, first, second func(ctx context.Context, tx txn, side int) error) (retried []error) {
	var halfway, done sync.WaitGroup
	var results [2]result
	halfway.Add(len(results))
	for side := range results {
		done.Go(func() {
			results[side] = call(t.Context(), b.client, txOpts, func(ctx context.Context, tx txn, n int) error {
				err := first(ctx, tx, side)
				if n == 1 {
					halfway.Done()
					halfway.Wait()
				}
				if err != nil {
					return err
				}
				return second(ctx, tx, side)
			})
		})
	}
	done.Wait()
	require.NoError(t, results[0].err)
	require.NoError(t, results[1].err)
	retried = slices.Concat(results[0].retried, results[1].retried)
	require.NotEmpty(t, retried)
	for _, err := range retried {
		require.True(t, retrysql.IsConflict(err), err)
	}
	return retried
}

func readAccount0(ctx context.Context, tx txn, _ int) error {
	_, err := balance(ctx, tx, 0)
	return err
}

func addToAccount0(ctx context.Context, tx txn, _ int) error { return adjust(ctx, tx, 0, 1) }

func TestRivalUpdatesAreBothApplied(t *testing.T) {
	cases{"of one row": func(t *testing.T, b *bank) {
		b.collide(t, serializable, readAccount0, addToAccount0)
		b.requireChanges(t, 2)
	}}.run(t, onAll...)
}

func TestADeadlockIsRetried(t *testing.T) {
	cases{"over two rows": func(t *testing.T, b *bank) {
		retried := b.collide(t, nil,
			func(ctx context.Context, tx txn, side int) error { return credit(ctx, tx, side, 1) },
			func(ctx context.Context, tx txn, side int) error { return credit(ctx, tx, 1-side, 10) })
		require.Regexp(t, "(?i)deadlock", retried[0])
		b.requireChanges(t, 11, 11)
	}}.run(t, onServers...)
}

// hold runs a statement in a transaction that stays open until release is called.
func (b *bank) hold(t *testing.T, statement string) (release func()) {
	tx, err := b.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), statement)
	require.NoError(t, err)
	return sync.OnceFunc(func() { require.NoError(t, tx.Rollback()) })
}

// connWith returns a single connection on which a statement has run.
func (b *bank) connWith(t *testing.T, statement string) connection {
	conn := b.client.single(t)
	require.NoError(t, conn.exec(t.Context(), statement))
	return conn
}

// Each database undoes only the statement that waited, or none. The one before
// it must not be applied twice.
func TestALockThatIsNotGrantedIsRetriedOnASingleConnection(t *testing.T) {
	cases{"on a row": func(t *testing.T, b *bank) {
		impatience, cause := "SET lock_timeout = 1", "55P03"
		switch b.driver {
		case "mysql":
			impatience, cause = "SET innodb_lock_wait_timeout = 0", "1205"
		case "sqlite":
			impatience, cause = "PRAGMA busy_timeout = 1", "SQLITE_BUSY"
		}
		conn := b.connWith(t, impatience)
		release := b.hold(t, "UPDATE accounts SET balance = 0 WHERE id = 1")
		call(t.Context(), conn, nil, pay, onRetry(release)).requireRetried(t, cause)
		b.requireChanges(t, -10, 10)
	}}.run(t, onAll...)
}

// overtaken reads account 0, sees a rival change it in the first attempt, and then writes it.
func (b *bank) overtaken(t *testing.T) func(context.Context, txn, int) error {
	return func(ctx context.Context, tx txn, n int) error {
		require.NoError(t, readAccount0(ctx, tx, n))
		if n == 1 {
			require.NoError(t, credit(ctx, b.plain, 0, 5))
		}
		return addToAccount0(ctx, tx, n)
	}
}

func TestPostgresConflicts(t *testing.T) {
	cases{
		"at a statement": func(t *testing.T, b *bank) {
			call(t.Context(), b.client, serializable, b.overtaken(t)).requireRetried(t, "40001")
			b.requireChanges(t, 6)
		},
		"at COMMIT": func(t *testing.T, b *bank) {
			// Each reads the row that the other writes, and the rival commits first.
			call(t.Context(), b.client, serializable, func(ctx context.Context, tx txn, n int) error {
				require.NoError(t, readAccount0(ctx, tx, n))
				require.NoError(t, credit(ctx, tx, 1, 1))
				if n == 1 {
					require.NoError(t, call(ctx, b.client, serializable, func(ctx context.Context, rival txn, _ int) error {
						_, err := balance(ctx, rival, 1)
						require.NoError(t, err)
						return credit(ctx, rival, 0, 5)
					}).err)
				}
				return nil
			}).requireRetried(t, "40001")
			b.requireChanges(t, 5, 1)
		},
	}.run(t, onPostgres...)
}

func TestMariaDBConflicts(t *testing.T) {
	cases{
		"a row changed since it was read": func(t *testing.T, b *bank) {
			conn := b.connWith(t, "SET innodb_snapshot_isolation = ON")
			call(t.Context(), conn, nil, b.overtaken(t)).requireRetried(t, "1020")
			b.requireChanges(t, 6)
		},
		// The limit that docs/sql.md states: database/sql shows Tx nothing of it.
		"a swallowed deadlock loses the statements before it": func(t *testing.T, b *bank) {
			var halfway, done sync.WaitGroup
			halfway.Add(2)
			for side := range 2 {
				done.Go(func() {
					assert.NoError(t, call(t.Context(), b.client, nil, func(ctx context.Context, tx txn, _ int) error {
						err := credit(ctx, tx, side, 1)
						halfway.Done()
						halfway.Wait()
						_ = credit(ctx, tx, 1-side, 1)
						return errors.Join(err, credit(ctx, tx, 2, 1))
					}).err)
				})
			}
			done.Wait()
			b.requireChanges(t, 1, 1, 2)
		},
	}.run(t, onMariaDB...)
}

// postgres_fdw commits on one foreign server after another, and then locally.
func TestAConflictAtAForeignServersCommitIsUnknown(t *testing.T) {
	t.Parallel()
	execAll(t, sqlPgx.shared(t).open(t), "CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA public")
	eachAtOnce(t, onPostgres, func(t *testing.T, s stack) {
		b, far := newBank(t, s.shared(t)), newBank(t, s.shared(t))
		far.vetoing(t, "40001")
		host, port, err := net.SplitHostPort(far.addr)
		require.NoError(t, err)
		b.exec(t,
			fmt.Sprintf("CREATE SERVER %s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%s', dbname 'postgres')", far.schema, host, port),
			"CREATE USER MAPPING FOR CURRENT_USER SERVER "+far.schema+" OPTIONS (user 'postgres')",
			fmt.Sprintf("CREATE FOREIGN TABLE far (id integer, balance integer) SERVER %s OPTIONS (schema_name '%[1]s', table_name 'accounts')", far.schema))
		r := call(t.Context(), b.client, nil, func(ctx context.Context, tx txn, _ int) error {
			return tx.exec(ctx, "UPDATE far SET balance = 0")
		}, retry.MaxRetries(1))
		r.requireUnknown(t)
		require.ErrorContains(t, r.err, "40001")
	})
}

// The lock is on the whole server, so this test has its own.
func TestMariaDBRefusesCommit(t *testing.T) {
	t.Parallel()
	cases{
		// If the refused transaction stayed open, the next BEGIN would commit it.
		"a backup's lock at COMMIT": func(t *testing.T, b *bank) {
			conn, backup := b.connWith(t, "SET lock_wait_timeout = 0"), b.connWith(t, "DO 1")
			do := func(statement string) { require.NoError(t, backup.exec(t.Context(), statement)) }
			call(t.Context(), conn, nil, payThen(func(_ context.Context, _ txn, n int) error {
				if n == 1 {
					do("FLUSH TABLES WITH READ LOCK")
				}
				return nil
			}), onRetry(func() { do("UNLOCK TABLES") })).requireRetried(t, "1205")
			b.requireChanges(t, -10, 10)
		},
	}.runOn(t, func(tb testing.TB) backend { return sqlMySQL.mariaDB(tb, servers.MariaDB(tb)) })
}

func TestSQLiteConflicts(t *testing.T) {
	t.Parallel()
	t.Run("a stale snapshot", func(t *testing.T) {
		b := newBank(t, sqliteIn(t, "wal"))
		call(t.Context(), b.client, nil, b.overtaken(t)).requireRetried(t, "(517)")
		b.requireChanges(t, 6)
	})
	t.Run("a deadlock of two readers that would write", func(t *testing.T) {
		b := newBank(t, sqliteIn(t, "delete"))
		b.collide(t, nil, readAccount0, addToAccount0)
		b.requireChanges(t, 2)
	})
	t.Run("at BEGIN", func(t *testing.T) {
		b := newBank(t, sqliteIn(t, "wal"))
		release := b.hold(t, "UPDATE accounts SET balance = 0")
		b.source += "&_txlock=immediate"
		r := call(t.Context(), b.connect(t), nil, pay, onRetry(release))
		r.requireRetried(t, "SQLITE_BUSY")
		require.Equal(t, 1, r.attempts)
		b.requireChanges(t, -10, 10)
	})
	// SQLite keeps the transaction open after that, and the driver must end it.
	t.Run("at COMMIT", func(t *testing.T) {
		b := newBank(t, sqliteIn(t, "delete"))
		db := b.limited(1).connect(t)
		release := b.hold(t, "SELECT * FROM accounts")
		r := call(t.Context(), db, nil, func(ctx context.Context, tx txn, n int) error {
			require.NoError(t, pay(ctx, tx, n))
			return nil
		}, onRetry(release))
		r.requireRetried(t, "SQLITE_BUSY")
		require.Equal(t, 2, r.attempts)
		b.requireChanges(t, -10, 10)
	})
}
