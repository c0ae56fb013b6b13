package transactions

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"

	"github.com/retry/retry/retrysql"
)

func audit(tx *sql.Tx) {
	tx.Exec("INSERT INTO audit DEFAULT VALUES") // want `error is dropped`
}

func debit(tx *sql.Tx) error {
	_, err := tx.Exec("UPDATE accounts SET balance = balance - 1")
	return err
}

func wrong(ctx context.Context, db *sql.DB) {
	_, _ = retrysql.Tx(ctx, db, nil, func(ctx context.Context, tx *sql.Tx) (n int, _ error) {
		defer tx.Rollback()                         // want `in place of Rollback`
		_, _ = tx.ExecContext(ctx, "first")         // want `error is dropped`
		tx.QueryRow("second").Scan(&n)              // want `error is dropped`
		tx.QueryRow("UPDATE t RETURNING n")         // want `error is dropped`
		if _, err := tx.Exec("third"); err != nil { // want `error is dropped`
			log.Print(err)
		}
		_, err := tx.Exec("overwritten") // want `error is dropped`
		stmt, err := tx.Prepare("fourth")
		if err != nil {
			return 0, err
		}
		stmt.Exec()   // want `error is dropped`
		_ = debit(tx) // want `error is dropped`
		audit(tx)
		return n, tx.Commit() // want `in place of Commit`
	})
}

func right(ctx context.Context, db *sql.DB, other *sql.Tx) {
	_, _ = retrysql.Tx(ctx, db, nil, func(ctx context.Context, tx *sql.Tx) (n int, err error) {
		if err := tx.QueryRow("first").Scan(&n); err != nil && !errors.Is(err, sql.ErrNoRows) {
			return 0, err
		}
		result, err := tx.Exec("second")
		if err != nil {
			log.Print(err)
			return 0, fmt.Errorf("second: %w", err)
		}
		changed, _ := result.RowsAffected()
		rows, err := tx.Query("third", changed)
		if err != nil {
			return 0, err
		}
		defer rows.Close()
		if _, err := tx.Exec("optional"); err != nil {
			if _, err := tx.Exec("ROLLBACK TO SAVEPOINT optional"); err != nil {
				return 0, err
			}
		}
		_ = other.Commit()
		err = debit(tx)
		return
	})
}

func namedResult(ctx context.Context, db *sql.DB) {
	_, _ = retrysql.Tx(ctx, db, nil, func(_ context.Context, tx *sql.Tx) (n int, err error) {
		_, err = tx.Exec("overwritten") // want `error is dropped`
		if _, err = tx.Exec("checked"); err != nil {
			return
		}
		if _, err := tx.Exec("taken for a success"); err != nil { // want `error is dropped`
			return 0, nil
		}
		_, err = tx.Exec("returned")
		return
	})
}
