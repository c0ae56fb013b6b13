package retrysql

import (
	"context"

	"github.com/retry/retry"
)

// Run is [Tx] for a library with its own type of transaction, such as sqlx, bun
// or ent. Each attempt calls begin with txOpts:
//
//	user, err := retrysql.Run(ctx, db.BeginTxx, nil, func(ctx context.Context, tx *sqlx.Tx) (User, error) { ... })
//
// Commit and Rollback must return the errors of database/sql, as they are or
// wrapped. Run calls them only after fn has returned.
//
// Run cannot take a connection out of the pool, so it does not retry a write
// that a standby refuses.
func Run[O any, X interface {
	Commit() error
	Rollback() error
}, T any](ctx context.Context, begin func(context.Context, O) (X, error), txOpts O,
	fn func(context.Context, X) (T, error), opts ...retry.Option) (value T, err error) {
	if begin == nil {
		return value, errNil("begin function")
	}
	return call(ctx, librarySource[O, X]{beginFunc: begin, opts: txOpts}, fn, opts)
}

// A librarySource is the source of Run.
type librarySource[O any, X sqlTx] struct {
	sqlEnder[X]
	beginFunc func(context.Context, O) (X, error)
	opts      O
}

func (s librarySource[O, X]) begin(ctx context.Context) (transaction[X], error) {
	t := transaction[X]{}
	if ctx.Done() != nil {
		t.watcher, t.commitMayHang = &libraryGuard{guard: guard{Context: ctx}}, true
	}
	return beginSQL(ctx, t, s, t.commitMayHang && isMethodOf(s.beginFunc, "(*DB)"))
}

func (s librarySource[O, X]) beginTx(ctx context.Context) (X, error) { return s.beginFunc(ctx, s.opts) }

// pooled may be wrong about a closure. Then the next BEGIN finds the connection closed.
func (s librarySource[O, X]) pooled(X) bool { return !isMethodOf(s.beginFunc, "(*Conn)") }

func (librarySource[O, X]) evictsStandbys() bool        { return false }
func (librarySource[O, X]) evict(context.Context, bool) {}
