package retrysql

import "context"

// This file is what Tx and Run share: their transactions are those of
// database/sql, whose Commit and Rollback take no context.

type sqlTx interface {
	Commit() error
	Rollback() error
}

type sqlBeginner[X sqlTx] interface {
	beginTx(context.Context) (X, error)
}

// beginSQL begins t, whose watcher is set if ctx can end.
//
// Only on a pool may BEGIN go on in the background. On a single connection, the
// caller's next statement could land in that transaction, and be rolled back.
func beginSQL[B sqlBeginner[X], X sqlTx](ctx context.Context, t transaction[X], b B, background bool) (_ transaction[X], err error) {
	switch {
	case t.watcher == nil:
		t.tx, err = b.beginTx(ctx)
		return t, err
	case background:
		t.tx, err = beginInBackground(ctx, t.watcher, b)
	default:
		t.tx, err = b.beginTx(t.watcher)
	}
	if err == nil {
		t.watcher.watch(t.tx)
	}
	return t, err
}

func beginInBackground[B sqlBeginner[X], X sqlTx](ctx context.Context, w watcher, b B) (none X, _ error) {
	var tx X
	begin := start(func() (err error) {
		tx, err = b.beginTx(w)
		return err
	})
	if begin.wait(ctx) {
		return tx, begin.result()
	}
	go func() {
		if <-begin.done; begin.err == nil {
			_ = tx.Rollback()
		}
	}()
	return none, ctx.Err()
}

// An sqlEnder has the methods with which a source ends such a transaction.
type sqlEnder[X sqlTx] struct{}

func (sqlEnder[X]) commit(ctx context.Context, t transaction[X]) error {
	tx := t.tx
	if t.commitMayHang {
		return start(func() error { return commitOrRollback(tx) }).await(ctx)
	}
	return commitOrRollback(tx)
}

// commitOrRollback leaves no transaction open if a library's hook fails before COMMIT.
func commitOrRollback[X sqlTx](tx X) (err error) {
	done := false
	defer func() {
		if !done {
			_ = tx.Rollback()
		}
	}()
	err = tx.Commit()
	done = err == nil
	return err
}

func (sqlEnder[X]) rollback(ctx context.Context, t transaction[X], _ bool) error {
	if t.watcher == nil {
		return t.tx.Rollback()
	}
	_ = t.watcher.Err() // if the context has ended, the watcher rolls back
	return start(t.tx.Rollback).await(ctx)
}
