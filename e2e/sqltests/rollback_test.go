package sqltests_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

const attemptTimeout = 100 * time.Millisecond

// hang runs a statement that takes far longer than attemptTimeout.
func (b *bank) hang(ctx context.Context, tx *sql.Tx) error {
	statement := "SELECT pg_sleep(30)"
	switch b.driver {
	case "mysql":
		statement = "DO SLEEP(30)"
	case "sqlite":
		statement = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n) SELECT count(*) FROM n"
	}
	_, err := tx.ExecContext(ctx, statement)
	return err
}

func TestAFailureRollsBackAndFreesTheConnection(t *testing.T) {
	cancelledAnd := func(then func(context.Context, *sql.Tx) error) func(*testing.T, *bank) {
		return func(t *testing.T, b *bank) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r := call(ctx, b.db, nil, payThen(func(ctx context.Context, tx *sql.Tx, _ int) error {
				cancel()
				return then(ctx, tx)
			}))
			r.requireRolledBack(t)
			require.ErrorIs(t, r.err, context.Canceled)
			b.requireFreed(t)
			b.requireChanges(t)
		}
	}
	cases{
		"an error": func(t *testing.T, b *bank) {
			r := call(t.Context(), b.db, nil, payThen(func(ctx context.Context, tx *sql.Tx, _ int) error {
				_, err := balance(ctx, tx, accounts)
				return err
			}))
			r.requireRolledBack(t)
			require.Same(t, sql.ErrNoRows, r.err)
			b.requireFreed(t)
			b.requireChanges(t)
		},
		"a constraint violation": func(t *testing.T, b *bank) {
			var err error
			r := call(t.Context(), b.db, nil, payThen(func(ctx context.Context, tx *sql.Tx, _ int) error {
				_, err = tx.ExecContext(ctx, "INSERT INTO accounts VALUES (0, 0)")
				return err
			}))
			r.requireRolledBack(t)
			require.Same(t, err, r.err)
			require.False(t, retrysql.IsConflict(err))
			b.requireFreed(t)
			b.requireChanges(t)
		},
		"a panic": func(t *testing.T, b *bank) {
			require.PanicsWithValue(t, "boom", func() {
				call(t.Context(), b.db, nil, payThen(func(context.Context, *sql.Tx, int) error { panic("boom") }))
			})
			b.requireFreed(t)
			b.requireChanges(t)
		},
		"a cancelled statement":         cancelledAnd(func(ctx context.Context, tx *sql.Tx) error { return credit(ctx, tx, 2, 1) }),
		"a context ended before COMMIT": cancelledAnd(func(context.Context, *sql.Tx) error { return nil }),
	}.run(t, onAll...)
}

func TestAnAttemptThatTimesOutBeforeCommitIsRetried(t *testing.T) {
	// The second attempt fails on purpose: it might time out during COMMIT.
	timingOut := func(slow func(context.Context, *bank, *sql.Tx) error) func(*testing.T, *bank) {
		return func(t *testing.T, b *bank) {
			r := call(t.Context(), b.db, nil, func(ctx context.Context, tx *sql.Tx, n int) error {
				if n > 1 {
					return sql.ErrNoRows
				}
				return slow(ctx, b, tx)
			}, retry.AttemptTimeout(attemptTimeout))
			require.Same(t, sql.ErrNoRows, r.err)
			require.ErrorIs(t, r.retried[0], context.DeadlineExceeded)
			b.requireFreed(t)
			b.requireChanges(t)
		}
	}
	cases{
		"in a statement": timingOut(func(ctx context.Context, b *bank, tx *sql.Tx) error { return b.hang(ctx, tx) }),
		"after the last statement": timingOut(func(ctx context.Context, _ *bank, tx *sql.Tx) error {
			err := pay(ctx, tx, 0)
			<-ctx.Done()
			return err
		}),
	}.run(t, onAll...)
}

func TestATransactionThatEndsItselfIsNeverRepeated(t *testing.T) {
	cases{
		"a commit": func(t *testing.T, b *bank) {
			r := call(t.Context(), b.db, nil, payThen(func(_ context.Context, tx *sql.Tx, _ int) error { return tx.Commit() }))
			r.requireUnknown(t)
			require.ErrorIs(t, r.err, sql.ErrTxDone)
			b.requireChanges(t, -10, 10)
		},
		"a commit whose reply is lost": func(t *testing.T, b *bank) {
			db := b.faulty(t, fault{matches: isCommit})
			call(t.Context(), db, nil, payThen(func(_ context.Context, tx *sql.Tx, _ int) error { return tx.Commit() })).requireUnknown(t)
			b.requireChanges(t, -10, 10)
		},
		"a commit before the context ends": func(t *testing.T, b *bank) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			call(ctx, b.db, nil, payThen(func(_ context.Context, tx *sql.Tx, _ int) error {
				defer cancel()
				return tx.Commit()
			})).requireUnknown(t)
			b.requireChanges(t, -10, 10)
		},
		"a rollback does not pass for success": func(t *testing.T, b *bank) {
			call(t.Context(), b.db, nil, payThen(func(_ context.Context, tx *sql.Tx, _ int) error { return tx.Rollback() })).requireUnknown(t)
			b.requireChanges(t)
		},
	}.run(t, onServers...)
}

func TestADeferredConstraintIsARefusalOfCommit(t *testing.T) {
	cases{"a foreign key": func(t *testing.T, b *bank) {
		b.db.SetMaxOpenConns(1) // what follows gets the same connection, and would see an open transaction
		b.exec(t, "CREATE TABLE cards (account integer REFERENCES accounts DEFERRABLE INITIALLY DEFERRED)")
		r := call(t.Context(), b.db, nil, payThen(func(ctx context.Context, tx *sql.Tx, _ int) error {
			_, err := tx.ExecContext(ctx, "INSERT INTO cards VALUES (99)")
			require.NoError(t, err)
			return nil
		}))
		r.requireRolledBack(t)
		require.Regexp(t, "(?i)foreign key", r.err)
		require.NoError(t, errors.Unwrap(r.err), "it is the driver's own error")
		b.requireChanges(t)
	}}.run(t, "pgx", "pq", "sqlite")
}

func TestPostgresRefusesCommit(t *testing.T) {
	cases{
		"from a deferred trigger": func(t *testing.T, b *bank) {
			b.exec(t, "CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''vetoed''; END'",
				"CREATE CONSTRAINT TRIGGER veto AFTER UPDATE ON accounts INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION veto()")
			r := call(t.Context(), b.db, nil, pay)
			r.requireRolledBack(t)
			require.ErrorContains(t, r.err, "vetoed")
			b.requireChanges(t)
		},
		"after a swallowed conflict": func(t *testing.T, b *bank) {
			call(t.Context(), b.db, serializable, payThen(func(ctx context.Context, tx *sql.Tx, _ int) error {
				require.NoError(t, credit(ctx, b.db, 2, 5))
				require.True(t, retrysql.IsConflict(credit(ctx, tx, 2, 1)))
				return nil
			})).requireRolledBack(t)
			b.requireChanges(t, 0, 0, 5)
		},
	}.run(t, onPostgres...)
}
