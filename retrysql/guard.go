package retrysql

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
)

// A watcher is the context with which a transaction of database/sql begins.
//
// When that context ends, database/sql rolls back, but silently: the transaction
// then looks the same as one that fn had committed, which must not be repeated.
// A watcher tells the two apart.
type watcher interface {
	context.Context
	// watch is given the transaction once it has begun.
	watch(tx sqlTx)
	// rolledBack reports whether it was the end of the context that ended the transaction.
	rolledBack() bool
}

// A guard is the watcher of a *sql.Tx. It rolls back before database/sql can,
// and so learns whether the transaction was still open.
//
// database/sql waits on a child context of the guard, and a child ends only after it
// has called its parent's Err. So Err is where the guard rolls back.
type guard struct {
	context.Context // the attempt's

	mu        sync.Mutex
	tx        *sql.Tx  // nil during BEGIN
	rollbacks [2]*step // nil until the context has ended
	tooLate   bool     // the context ended during BEGIN
}

// Value hides the attempt's context from package context, which would otherwise
// attach a child to it directly, past Err.
func (g *guard) Value(key any) any {
	if key == cancelKey {
		return nil
	}
	return g.Context.Value(key)
}

// cancelKey is the key under which package context finds its own contexts.
// context.WithoutCancel hides it too, but allocates at each look-up.
var cancelKey = func() any {
	var r keyRecorder
	_ = context.Cause(&r)
	return r.key
}()

type keyRecorder struct {
	context.Context
	key any
}

func (*keyRecorder) Err() error { return context.Canceled }

func (r *keyRecorder) Value(key any) any {
	r.key = key
	return nil
}

func (g *guard) Err() error {
	err := g.Context.Err()
	if err != nil {
		g.rollBack()
	}
	return err
}

func (g *guard) watch(tx sqlTx) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tx, g.tooLate = unwrapTx(tx), g.Context.Err() != nil
}

// rollBack returns once the transaction is marked as done. ROLLBACK itself may
// take long, but of two calls of Rollback, at least one returns at once.
func (g *guard) rollBack() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tx == nil || g.rollbacks[0] != nil {
		return
	}
	g.rollbacks = [2]*step{start(g.tx.Rollback), start(g.tx.Rollback)}
	select {
	case <-g.rollbacks[0].done:
	case <-g.rollbacks[1].done:
	}
}

func (g *guard) rolledBack() bool {
	if g.Err() == nil {
		return false
	}
	for _, rollback := range g.rollbacks {
		if !errors.Is(rollback.await(g.Context), sql.ErrTxDone) {
			return true
		}
	}
	return g.tooLate // then fn was not called
}

// unwrapTx returns the *sql.Tx that tx is or embeds, or nil.
func unwrapTx(tx sqlTx) *sql.Tx {
	if plain, ok := tx.(*sql.Tx); ok {
		return plain
	}
	if f := field(reflect.Indirect(reflect.ValueOf(tx)), "Tx"); f.IsValid() && f.CanInterface() {
		plain, _ := f.Interface().(*sql.Tx)
		return plain
	}
	return nil
}

// A libraryGuard is the watcher of any library's transaction. Where that embeds
// a *sql.Tx, as those of sqlx and bun do, it is a guard.
//
// Any other Rollback may be unsafe to call while fn runs, as GORM's is. Then the
// rollback is left to database/sql, and the libraryGuard watches the child context
// that BEGIN made: Commit and Rollback detach it, and the end of its parent does not.
type libraryGuard struct {
	guard
	begun    atomic.Bool
	children atomic.Int32 // made during BEGIN, and still attached
}

// AfterFunc is how package context attaches a child.
func (g *libraryGuard) AfterFunc(f func()) (stop func() bool) {
	detach := context.AfterFunc(g.Context, f)
	if g.begun.Load() {
		return detach
	}
	g.children.Add(1)
	return func() bool {
		g.children.Add(-1)
		return detach()
	}
}

func (g *libraryGuard) watch(tx sqlTx) {
	g.guard.watch(tx)
	g.begun.Store(true)
}

func (g *libraryGuard) rolledBack() bool {
	if g.tx != nil {
		return g.guard.rolledBack()
	}
	return g.tooLate || g.Err() != nil && g.children.Load() > 0
}
