package sqltests_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/retry/retry/retrysql"
)

// byHand is a transaction as it is written without retrysql.
func byHand(ctx context.Context, db *sql.DB, fn func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // the usual form
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// BenchmarkOverhead compares one-statement transactions that meet no conflict.
func BenchmarkOverhead(b *testing.B) {
	for _, s := range []stack{sqlSQLite, sqlPgx, sqlMySQL} {
		b.Run(s.name, func(b *testing.B) {
			ctx, db := b.Context(), newBank(b, s.shared(b)).db
			read := func(ctx context.Context, tx *sql.Tx) error {
				_, err := balance(ctx, sqlSession{tx}, 0)
				return err
			}
			measure := func(name string, transaction func() error) {
				b.Run(name, func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						if err := transaction(); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
			measure("by-hand", func() error {
				return byHand(ctx, db, func(tx *sql.Tx) error { return read(ctx, tx) })
			})
			measure("Tx", func() error {
				_, err := retrysql.Tx(ctx, db, nil, func(ctx context.Context, tx *sql.Tx) (int, error) { return 0, read(ctx, tx) })
				return err
			})
		})
	}
}
