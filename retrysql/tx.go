package retrysql

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/retry/retry"
)

// A Beginner starts transactions: a *[sql.DB], a *[sql.Conn], or a type that
// embeds one.
type Beginner interface {
	BeginTx(ctx context.Context, opts *sql.TxOptions) (*sql.Tx, error)
}

// A pool is a Beginner that has other connections to turn to.
type pool interface{ Stats() sql.DBStats }

// Tx calls fn in a transaction and commits it. If fn fails or panics, or the
// context ends first, the transaction is rolled back.
//
// The whole transaction is repeated after a conflict (see [IsConflict]). On a
// *[sql.DB] it is also repeated if, before COMMIT, its own connection was lost
// or its [retry.AttemptTimeout] passed. Any other error comes back as it is:
// [retry.If] and [retry.Permanent] narrow what is repeated, and nothing widens
// it. A COMMIT whose outcome is not known gives [ErrCommitUnknown], with fn's
// value. With any other error the value is zero.
//
// fn must return the error of every statement, must leave Commit and Rollback
// to Tx, and should have no effect outside the transaction.
//
// opts are laid over Exponential(10ms, 5s) and, unless they name a count or
// [retry.MaxElapsed], 100 retries, of which at most 20 follow anything but a
// conflict.
func Tx[T any](ctx context.Context, db Beginner, txOpts *sql.TxOptions,
	fn func(context.Context, *sql.Tx) (T, error), opts ...retry.Option) (T, error) {
	var zero T
	if db == nil || db == (*sql.DB)(nil) || db == (*sql.Conn)(nil) {
		return zero, fmt.Errorf("%w database: it must not be nil", retry.ErrInvalid)
	}
	if fn == nil {
		return zero, fmt.Errorf("%w function: it must not be nil", retry.ErrInvalid)
	}
	policy, err := policyOf(opts)
	if err != nil {
		return zero, err
	}

	// Whether an error may be repeated depends on where it arose. Keeping that
	// beside the error, and not in a wrapper, leaves the error as it is.
	var latest outcome
	return retry.Retry(ctx, func(ctx context.Context) (value T, _ error) {
		latest = attempt(ctx, db, txOpts, func(tx *sql.Tx) (err error) {
			value, err = fn(ctx, tx)
			return err
		})
		if latest.fate != committed && latest.fate != unknown {
			value = zero
		}
		return value, latest.err
	}, defaultsFor(policy), retry.If(func(error) bool { return latest.allowsRetry(db) }), policy)
}

// attempt runs one transaction from BEGIN to its end.
func attempt(ctx context.Context, db Beginner, txOpts *sql.TxOptions, fn func(*sql.Tx) error) outcome {
	g := &guard{Context: ctx}
	if ctx.Done() != nil {
		g.done = make(chan struct{})
		defer context.AfterFunc(ctx, g.end)()
	}
	tx, err := db.BeginTx(g, txOpts)
	if err != nil {
		return afterBegin(ctx, err)
	}
	defer tx.Rollback() //nolint:errcheck // it has work to do only if fn panics or is not called
	if err = g.watch(tx); err != nil {
		return outcome{cutOff, err}
	}

	if err = fn(tx); err == nil {
		err = ctx.Err() // the guard may not have acted yet
	}
	if err != nil {
		rollbackErr := tx.Rollback()
		if g.endedByFn(rollbackErr) {
			return endedEarly(err)
		}
		return afterRollback(ctx, err, rollbackErr)
	}
	if err = tx.Commit(); g.endedByFn(err) {
		return endedEarly(err)
	}
	return afterCommit(ctx, err)
}
