package retrysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

func ExampleTx() {
	db, _ := open(faults{commit: errConflict}) // a database that turns the first transaction away
	defer db.Close()

	serializable := &sql.TxOptions{Isolation: sql.LevelSerializable}
	booked, err := retrysql.Tx(context.Background(), db, serializable, func(ctx context.Context, tx *sql.Tx) (int64, error) {
		fmt.Println("booking")
		result, err := tx.ExecContext(ctx, "UPDATE seats SET holder = $1 WHERE id = $2 AND holder IS NULL", "ada", 12)
		if err != nil {
			return 0, err
		}
		return result.RowsAffected()
	})
	fmt.Println(booked, err)
	// Output:
	// booking
	// booking
	// 1 <nil>
}

func ExampleTx_unknownCommit() {
	db, _ := open(faults{commit: io.EOF}) // a database whose reply to COMMIT is lost
	defer db.Close()

	id, err := retrysql.Tx(context.Background(), db, nil, func(ctx context.Context, tx *sql.Tx) (string, error) {
		_, err := tx.ExecContext(ctx, "INSERT INTO payments (id) VALUES ($1)", "p-17")
		return "p-17", err
	})
	if errors.Is(err, retrysql.ErrCommitUnknown) {
		fmt.Println("check whether", id, "was paid:", err)
	}
	// Output: check whether p-17 was paid: retrysql: commit outcome unknown: EOF
}

func ExampleIsConflict() {
	replies := []error{pg("40P01"), pg("23505")} // a deadlock, then a duplicate key
	err := retry.Do(context.Background(), func(context.Context) (err error) {
		err, replies = replies[0], replies[1:] // in place of a whole transaction
		return err
	}, retry.If(retrysql.IsConflict))
	fmt.Println(err)
	// Output: SQLSTATE 23505
}
