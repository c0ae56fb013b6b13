package sqltests_test

import (
	"cmp"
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
func (b *bank) hang(ctx context.Context, tx txn) error {
	statement := "SELECT pg_sleep(30)"
	switch b.driver {
	case "mysql":
		statement = "DO SLEEP(30)"
	case "sqlite":
		statement = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n) SELECT count(*) FROM n"
	}
	return tx.exec(ctx, statement)
}

func TestAFailureRollsBackAndFreesTheConnection(t *testing.T) {
	cancelledAnd := func(then func(context.Context, txn) error) func(*testing.T, *bank) {
		return func(t *testing.T, b *bank) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r := call(ctx, b.client, nil, payThen(func(ctx context.Context, tx txn, _ int) error {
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
			var noRows error
			r := call(t.Context(), b.client, nil, payThen(func(ctx context.Context, tx txn, _ int) error {
				_, noRows = balance(ctx, tx, accounts)
				return noRows
			}))
			r.requireRolledBack(t)
			require.Same(t, noRows, r.err)
			b.requireFreed(t)
			b.requireChanges(t)
		},
		"a constraint violation": func(t *testing.T, b *bank) {
			var err error
			r := call(t.Context(), b.client, nil, payThen(func(ctx context.Context, tx txn, _ int) error {
				err = tx.exec(ctx, "INSERT INTO accounts VALUES (0, 0)")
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
				call(t.Context(), b.client, nil, payThen(func(context.Context, txn, int) error { panic("boom") }))
			})
			b.requireFreed(t)
			b.requireChanges(t)
		},
		"a cancelled statement":         cancelledAnd(func(ctx context.Context, tx txn) error { return credit(ctx, tx, 2, 1) }),
		"a context ended before COMMIT": cancelledAnd(func(context.Context, txn) error { return nil }),
	}.run(t, onAll...)
}

func TestAnAttemptThatTimesOutBeforeCommitIsRetried(t *testing.T) {
	// The second attempt fails on purpose: it might time out during COMMIT.
	timingOut := func(slow func(context.Context, *bank, txn) error) func(*testing.T, *bank) {
		return func(t *testing.T, b *bank) {
			r := call(t.Context(), b.client, nil, func(ctx context.Context, tx txn, n int) error {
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
		"in a statement": timingOut(func(ctx context.Context, b *bank, tx txn) error { return b.hang(ctx, tx) }),
		"after the last statement": timingOut(func(ctx context.Context, _ *bank, tx txn) error {
			err := pay(ctx, tx, 0)
			<-ctx.Done()
			return err
		}),
	}.run(t, onAll...)
}

func TestATransactionThatEndsItselfIsNeverRepeated(t *testing.T) {
	cases{
		"a commit": func(t *testing.T, b *bank) {
			r := call(t.Context(), b.client, nil, payThen(func(ctx context.Context, tx txn, _ int) error { return tx.commit(ctx) }))
			r.requireUnknown(t)
			require.ErrorContains(t, r.err, "called Commit or Rollback itself")
			b.requireChanges(t, -10, 10)
		},
		"a commit whose reply is lost": func(t *testing.T, b *bank) {
			db := b.faulty(t, fault{matches: isCommit})
			call(t.Context(), db, nil, payThen(func(ctx context.Context, tx txn, _ int) error { return tx.commit(ctx) })).requireUnknown(t)
			b.requireChanges(t, -10, 10)
		},
		"a commit before the context ends": func(t *testing.T, b *bank) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			call(ctx, b.client, nil, payThen(func(ctx context.Context, tx txn, _ int) error {
				defer cancel()
				return tx.commit(ctx)
			})).requireUnknown(t)
			b.requireChanges(t, -10, 10)
		},
		"a commit before the attempt times out": func(t *testing.T, b *bank) {
			r := call(t.Context(), b.client, nil, payThen(func(ctx context.Context, tx txn, _ int) error {
				err := tx.commit(ctx)
				<-ctx.Done()
				return cmp.Or(err, ctx.Err())
			}), retry.AttemptTimeout(5*attemptTimeout))
			require.ErrorIs(t, r.err, retrysql.ErrCommitUnknown)
			require.Equal(t, r.attempts, r.value)
		},
		"a rollback does not pass for success": func(t *testing.T, b *bank) {
			call(t.Context(), b.client, nil, payThen(func(ctx context.Context, tx txn, _ int) error { return tx.rollback(ctx) })).requireUnknown(t)
			b.requireChanges(t)
		},
	}.run(t, onServers...)
}

func TestADeferredConstraintIsARefusalOfCommit(t *testing.T) {
	cases{"a foreign key": func(t *testing.T, b *bank) {
		db := b.limited(1).connect(t) // the next call gets the same connection, and would see an open transaction
		b.exec(t, "CREATE TABLE cards (account integer REFERENCES accounts DEFERRABLE INITIALLY DEFERRED)")
		r := call(t.Context(), db, nil, payThen(func(ctx context.Context, tx txn, _ int) error {
			require.NoError(t, tx.exec(ctx, "INSERT INTO cards VALUES (99)"))
			return nil
		}))
		r.requireRolledBack(t)
		require.Regexp(t, "(?i)foreign key", r.err)
		require.NoError(t, errors.Unwrap(r.err), "it is the driver's own error")
		require.NoError(t, call(t.Context(), db, nil, pay).err)
		b.requireChanges(t, -10, 10)
	}}.run(t, append([]stack{sqlSQLite}, onPostgres...)...)
}

func TestRowsLeftOpenInPgxAreAKnownFailure(t *testing.T) {
	cases{"on a pool": func(t *testing.T, b *bank) {
		r := call(t.Context(), b.client, nil, payThen(func(ctx context.Context, tx txn, _ int) error {
			_, err := tx.(pgxTxn).tx.Query(ctx, "SELECT id FROM accounts")
			return err
		}))
		r.requireRolledBack(t)
		require.ErrorContains(t, r.err, "conn busy")
		b.requireFreed(t)
		b.requireChanges(t)
	}}.run(t, nativePgx)
}

// vetoing makes a deferred trigger raise an error with the given code at COMMIT.
func (b *bank) vetoing(t *testing.T, code string) {
	b.exec(t, "CREATE OR REPLACE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'vetoed' USING ERRCODE = '"+code+"'; END$$",
		"DROP TRIGGER IF EXISTS veto ON accounts",
		"CREATE CONSTRAINT TRIGGER veto AFTER UPDATE ON accounts INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION veto()")
}

func TestPostgresRefusesCommit(t *testing.T) {
	cases{
		"from a deferred trigger": func(t *testing.T, b *bank) {
			for _, code := range []string{"P0001", "23514", "U0042", "45000", "ZX001", "55000", "28000"} {
				b.vetoing(t, code)
				r := call(t.Context(), b.client, nil, pay)
				r.requireRolledBack(t)
				require.ErrorContains(t, r.err, "vetoed")
			}
			b.requireChanges(t)
		},
		"but a code that tells of a fault stays unknown": func(t *testing.T, b *bank) {
			for _, code := range []string{"40003", "08007", "58030", "XX000"} {
				b.vetoing(t, code)
				call(t.Context(), b.client, nil, pay).requireUnknown(t)
			}
		},
		"after a swallowed conflict": func(t *testing.T, b *bank) {
			call(t.Context(), b.client, serializable, payThen(func(ctx context.Context, tx txn, _ int) error {
				require.NoError(t, credit(ctx, b.plain, 2, 5))
				require.True(t, retrysql.IsConflict(credit(ctx, tx, 2, 1)))
				return nil
			})).requireRolledBack(t)
			b.requireChanges(t, 0, 0, 5)
		},
	}.run(t, onPostgres...)
}
