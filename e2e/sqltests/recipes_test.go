package sqltests_test

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

// These are the recipes of docs/sql.md.

func withdraw(ctx context.Context, db *sql.DB, account, amount int) (int, error) {
	serializable := &sql.TxOptions{Isolation: sql.LevelSerializable}
	return retrysql.Tx(ctx, db, serializable, func(ctx context.Context, tx *sql.Tx) (int, error) {
		var balance int
		err := tx.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE id = $1", account).Scan(&balance)
		if err != nil {
			return 0, err
		}
		if balance < amount {
			return 0, errNoFunds
		}
		_, err = tx.ExecContext(ctx, "UPDATE accounts SET balance = $1 WHERE id = $2", balance-amount, account)
		return balance - amount, err
	})
}

var errNoFunds = errors.New("not enough funds")

func TestRecipeWithdrawNeverOverdraws(t *testing.T) {
	cases{"with rivals": func(t *testing.T, b *bank) {
		var wg sync.WaitGroup
		for range workers {
			wg.Go(func() {
				if _, err := withdraw(t.Context(), b.db, 0, 300); err != nil {
					assert.Same(t, errNoFunds, err)
				}
			})
		}
		wg.Wait()
		b.requireChanges(t, -900)
	}}.run(t, "pgx")
}

func deposit(ctx context.Context, db *sql.DB, key string, account, amount int) error {
	once := func(ctx context.Context, tx *sql.Tx) (applied bool, err error) {
		claim, err := tx.ExecContext(ctx, "INSERT INTO deposits (key) VALUES ($1) ON CONFLICT DO NOTHING", key)
		if err != nil {
			return false, err
		}
		if n, err := claim.RowsAffected(); n == 0 {
			return false, err // an earlier transaction did it
		}
		_, err = tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + $1 WHERE id = $2", amount, account)
		return true, err
	}
	_, err := retrysql.Tx(ctx, db, nil, once)
	if !errors.Is(err, retrysql.ErrCommitUnknown) {
		return err
	}

	// The context may be what cut COMMIT short, so settling gets its own.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if _, again := retrysql.Tx(ctx, db, nil, once); again != nil {
		return errors.Join(err, again) // still unknown
	}
	return nil
}

func TestRecipeSettlesAnUnknownCommit(t *testing.T) {
	after := func(f fault) func(*testing.T, *bank) {
		return func(t *testing.T, b *bank) {
			b.exec(t, "CREATE TABLE deposits (key text PRIMARY KEY)")
			require.NoError(t, deposit(t.Context(), b.faulty(t, f), "order-1", 0, 10))
			b.requireChanges(t, 10)
		}
	}
	cases{
		"that was applied":     after(fault{matches: isCommit}),
		"that was not applied": after(fault{matches: isCommit, early: true}),
	}.run(t, onPostgres...)
}

func inTx(ctx context.Context, pool *pgxpool.Pool, fn func(pgx.Tx) error) error {
	return retry.Do(ctx, func(ctx context.Context) error {
		return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.Serializable}, fn)
	}, retry.If(retrysql.IsConflict), retry.Exponential(10*time.Millisecond, 5*time.Second), retry.MaxRetries(100))
}

func TestRecipeForPgxWithoutDatabaseSQL(t *testing.T) {
	cases{"retries conflicts alone": func(t *testing.T, b *bank) {
		ctx := t.Context()
		pool, err := pgxpool.New(ctx, b.source)
		require.NoError(t, err)
		defer pool.Close()

		attempts := 0
		require.NoError(t, inTx(ctx, pool, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "SELECT * FROM accounts")
			require.NoError(t, err)
			if attempts++; attempts == 1 {
				require.NoError(t, credit(ctx, b.db, 0, 5))
			}
			_, err = tx.Exec(ctx, "UPDATE accounts SET balance = balance + 1 WHERE id = 0")
			return err
		}))
		require.Equal(t, 2, attempts)
		b.requireChanges(t, 6)

		require.ErrorContains(t, inTx(ctx, pool, func(tx pgx.Tx) error {
			attempts++
			_, err := tx.Exec(ctx, "INSERT INTO accounts VALUES (0, 0)")
			return err
		}), "23505")
		require.Equal(t, 3, attempts)
	}}.run(t, "pgx")
}
