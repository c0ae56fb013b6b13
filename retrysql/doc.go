// Package retrysql runs a transaction, and runs all of it again after a conflict
// with another one, a lost connection or a failover.
//
//	balance, err := retrysql.Tx(ctx, db, &sql.TxOptions{Isolation: sql.LevelSerializable},
//		func(ctx context.Context, tx *sql.Tx) (int, error) {
//			return withdraw(ctx, tx, account, amount)
//		})
//
// [Tx] is for [database/sql], [Run] for libraries on top of it, such as sqlx, and
// [RunPgx] for pgx.
//
// A general retry around a transaction applies it twice when the reply to
// COMMIT is lost. This package repeats only what it knows was rolled back, and
// reports the rest as [ErrCommitUnknown].
//
// It imports no driver, and knows the errors of PostgreSQL, MySQL, MariaDB, TiDB,
// SQL Server and SQLite by their shape.
package retrysql
