// Package retrysql runs a [database/sql] transaction, and runs all of it again
// when the database turns it away because of another one.
//
//	balance, err := retrysql.Tx(ctx, db, &sql.TxOptions{Isolation: sql.LevelSerializable},
//		func(ctx context.Context, tx *sql.Tx) (int, error) {
//			return withdraw(ctx, tx, account, amount)
//		})
//
// A general retry around a transaction applies it twice when the reply to
// COMMIT is lost. [Tx] repeats only what it knows was rolled back, and reports
// the rest as [ErrCommitUnknown].
//
// The package imports no driver. It knows the errors of PostgreSQL (pgx,
// lib/pq), MySQL and MariaDB (go-sql-driver/mysql) and SQLite
// (modernc.org/sqlite, mattn/go-sqlite3). Without database/sql, use
// [IsConflict] with [retry.If].
package retrysql
