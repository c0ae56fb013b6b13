package sqltests_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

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
	}}.run(t, sqlPgx)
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
			require.NoError(t, deposit(t.Context(), b.through(b.faultyAddr(t, f)).open(t), "order-1", 0, 10))
			b.requireChanges(t, 10)
		}
	}
	cases{
		"that was applied":     after(fault{matches: isCommit}),
		"that was not applied": after(fault{matches: isCommit, early: true}),
	}.run(t, sqlPgx, sqlPq)
}

func transferPgx(ctx context.Context, pool *pgxpool.Pool, from, to, amount int) error {
	const add = "UPDATE accounts SET balance = balance + $1 WHERE id = $2 RETURNING balance"
	serializable := pgx.TxOptions{IsoLevel: pgx.Serializable}
	_, err := retrysql.RunPgx(ctx, pool.BeginTx, serializable, func(ctx context.Context, tx pgx.Tx) (struct{}, error) {
		var balance int
		if err := tx.QueryRow(ctx, add, -amount, from).Scan(&balance); err != nil {
			return struct{}{}, err
		}
		if balance < 0 {
			return struct{}{}, errNoFunds
		}
		return struct{}{}, tx.QueryRow(ctx, add, amount, to).Scan(&balance)
	}, retry.Name("transfer"), retry.Logger(slog.Default()))
	return err
}

func withdrawSqlx(ctx context.Context, db *sqlx.DB, account, amount int) (int, error) {
	const debit = "UPDATE accounts SET balance = balance - $1 WHERE id = $2 RETURNING balance"
	serializable := &sql.TxOptions{Isolation: sql.LevelSerializable}
	return retrysql.Run(ctx, db.BeginTxx, serializable, func(ctx context.Context, tx *sqlx.Tx) (balance int, err error) {
		err = tx.GetContext(ctx, &balance, debit, amount, account)
		return balance, err
	})
}

// transaction takes the place of db.Transaction.
func transaction(ctx context.Context, db *gorm.DB, txOpts *sql.TxOptions, fn func(tx *gorm.DB) error) error {
	pool, err := db.DB()
	if err != nil {
		return err
	}
	_, err = retrysql.Tx(ctx, pool, txOpts, func(ctx context.Context, tx *sql.Tx) (struct{}, error) {
		session := db.WithContext(ctx)
		session.Statement.ConnPool = tx
		return struct{}{}, fn(session)
	})
	return err
}

type Account struct{ ID, Balance int }

func TestRecipesForOtherLibrariesPayOnce(t *testing.T) {
	recipes := map[string]func(*testing.T, backend) func() error{
		"pgx": func(t *testing.T, b backend) func() error {
			pool := b.openPgxpool(t)
			return func() error { return transferPgx(t.Context(), pool, 1, 2, 10) }
		},
		"sqlx": func(t *testing.T, b backend) func() error {
			db := sqlx.NewDb(b.open(t), b.driver)
			return func() error {
				_, err := withdrawSqlx(t.Context(), db, 1, 10)
				return err
			}
		},
		"GORM": func(t *testing.T, b backend) func() error {
			db := newGorm(t, b.open(t))
			return func() error {
				return transaction(t.Context(), db, serializable, func(tx *gorm.DB) error {
					var account Account
					if err := tx.First(&account, 1).Error; err != nil {
						return err
					}
					return tx.Transaction(func(savepoint *gorm.DB) error {
						return savepoint.Model(&account).Update("balance", account.Balance-10).Error
					})
				})
			}
		},
	}
	all := cases{}
	for name, recipe := range recipes {
		var credited int // to account 2, by each call
		if name == "pgx" {
			credited = 10
		}
		all[name+" among rivals"] = func(t *testing.T, b *bank) {
			withdraw := recipe(t, b.backend)
			var wg sync.WaitGroup
			for range 4 {
				wg.Go(func() { assert.NoError(t, withdraw()) })
			}
			wg.Wait()
			b.requireChanges(t, 0, -40, 4*credited)
		}
		all[name+" after a lost COMMIT, under an outer retry"] = func(t *testing.T, b *bank) {
			withdraw := recipe(t, b.through(b.faultyAddr(t, fault{matches: isCommit})))
			err := retry.Do(t.Context(), func(context.Context) error { return withdraw() })
			require.ErrorIs(t, err, retrysql.ErrCommitUnknown)
			b.requireChanges(t, 0, -10, credited)
		}
	}
	all.run(t, sqlPgx)
}
