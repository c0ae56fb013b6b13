package transactions

import (
	"context"
	"database/sql"

	"github.com/retry/retry/retrysql"
)

func run(ctx context.Context, db *sql.DB) {
	_, _ = retrysql.Run(ctx, db.BeginTx, nil, func(_ context.Context, tx *sql.Tx) (int, error) {
		tx.Exec("first")      // want `error is dropped`
		return 0, tx.Commit() // want `in place of Commit`
	})
}

type result struct{ Error error }

// A nativeTx has the shape of pgx's, and a method like GORM's.
type nativeTx interface {
	Exec(context.Context, string) (int, error)
	Create(string) *result
	Commit(context.Context) error
	Rollback(context.Context) error
}

func runPgx(ctx context.Context, begin func(context.Context, struct{}) (nativeTx, error)) {
	_, _ = retrysql.RunPgx(ctx, begin, struct{}{}, func(ctx context.Context, tx nativeTx) (int, error) {
		defer tx.Rollback(ctx)        // want `in place of Rollback`
		n, _ := tx.Exec(ctx, "first") // want `error is dropped`
		tx.Create("second")           // want `error is dropped`
		return n, tx.Create("third").Error
	})
}
