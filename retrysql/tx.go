package retrysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"reflect"

	"github.com/retry/retry"
)

// A Beginner starts transactions: a *[sql.DB], a *[sql.Conn], or a type that
// embeds one.
type Beginner interface {
	BeginTx(ctx context.Context, opts *sql.TxOptions) (*sql.Tx, error)
}

// Tx calls fn in a transaction and commits it. If fn fails or panics, or the
// context ends first, the transaction is rolled back.
//
// The whole transaction is repeated after a conflict (see [IsConflict]). On a
// *[sql.DB] it is also repeated if, before COMMIT, its own connection was refused
// or lost, a failover had left it on a standby, or its [retry.AttemptTimeout]
// passed. Any other error comes back as it is: [retry.If] and [retry.Permanent]
// narrow what is repeated, and nothing widens it. A COMMIT whose outcome is not
// known gives [ErrCommitUnknown], with fn's value. With any other error the
// value is zero.
//
// fn must return the error of every statement, must leave Commit and Rollback
// to Tx, and should have no effect outside the transaction.
//
// opts are laid over Exponential(10ms, 5s) and, unless they name a count or
// [retry.MaxElapsed], 100 retries, of which at most 20 follow anything but a
// conflict.
func Tx[T any](ctx context.Context, db Beginner, txOpts *sql.TxOptions,
	fn func(context.Context, *sql.Tx) (T, error), opts ...retry.Option) (value T, err error) {
	if db == nil || db == (*sql.DB)(nil) || db == (*sql.Conn)(nil) {
		return value, errNil("database")
	}
	return call(ctx, sqlSource{db: db, opts: txOpts}, fn, opts)
}

// An sqlSource is the source of Tx.
type sqlSource struct {
	sqlEnder[*sql.Tx]
	db   Beginner
	opts *sql.TxOptions
}

// A pool is a *sql.DB, or a type that embeds one.
type pool interface{ Stats() sql.DBStats }

func (s sqlSource) begin(ctx context.Context) (transaction[*sql.Tx], error) {
	var t transaction[*sql.Tx]
	var beginMayHang bool
	if ctx.Done() != nil {
		t.watcher = &guard{Context: ctx}
		beginMayHang, t.commitMayHang = s.ignoresContext()
	}
	return beginSQL(ctx, t, s, beginMayHang)
}

func (s sqlSource) beginTx(ctx context.Context) (*sql.Tx, error) { return s.db.BeginTx(ctx, s.opts) }

// ignoresContext reports in which steps the driver goes on waiting for the server
// after the context has ended. Other drivers are spared the cost of a goroutine.
func (s sqlSource) ignoresContext() (inBegin, inCommit bool) {
	db, ok := s.db.(interface{ Driver() driver.Driver })
	if !ok { // a *sql.Conn does not name its driver
		return false, true
	}
	t := reflect.TypeOf(db.Driver())
	if t == nil {
		return false, false
	}
	isPq := t.String() == "*pq.Driver"
	return isPq, isPq || t.String() == "*mysql.MySQLDriver"
}

func (s sqlSource) pooled(*sql.Tx) bool {
	_, ok := s.db.(pool)
	return ok
}

// An evictingPool is a pool from which connections can be taken.
type evictingPool interface {
	pool
	Conn(context.Context) (*sql.Conn, error)
}

func (s sqlSource) evictsStandbys() bool {
	_, ok := s.db.(evictingPool)
	return ok && (s.opts == nil || !s.opts.ReadOnly)
}

// evict closes the connection that was last put back, or all the idle ones. A
// *sql.Tx gives no access to its connection, but the pool hands out the latest
// first. If another caller gets it first, that one is refused too, and evicts it.
func (s sqlSource) evict(ctx context.Context, all bool) {
	db := s.db.(evictingPool)
	for n := max(1, db.Stats().Idle); n > 0; n-- {
		conn, err := db.Conn(ctx)
		if err != nil {
			return
		}
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // closes it
		if !all || db.Stats().Idle == 0 {
			return
		}
	}
}
