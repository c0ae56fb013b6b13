package retrysql

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// A guard is the context that a transaction begins with. It ends just after the
// attempt's context, once it has rolled the transaction back.
//
// database/sql would do that by itself, but silently: a transaction that it had
// rolled back would look the same as one that fn had committed.
type guard struct {
	context.Context // the attempt's
	done            chan struct{}

	mu         sync.Mutex
	tx         *sql.Tx // nil during BEGIN
	rolledBack bool
}

func (g *guard) Done() <-chan struct{} { return g.done }

func (g *guard) Err() error {
	select {
	case <-g.done:
		return g.Context.Err()
	default:
		return nil
	}
}

// watch puts tx in g's care, unless the attempt's context has already ended.
func (g *guard) watch(tx *sql.Tx) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tx = tx
	return g.Context.Err()
}

// end is called when the attempt's context has ended.
func (g *guard) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tx == nil {
		close(g.done)
		return
	}
	// Rollback may block until done is closed, yet must claim the transaction
	// before that. Of two calls, at least one finds it claimed and returns at once.
	ours := make(chan bool)
	for range 2 {
		go func() { ours <- !errors.Is(g.tx.Rollback(), sql.ErrTxDone) }()
	}
	first := <-ours
	close(g.done)
	g.rolledBack = <-ours || first
}

// endedByFn reports whether err, from Commit or Rollback, shows that fn had
// already called one of them. database/sql does not tell which.
func (g *guard) endedByFn(err error) bool {
	if !errors.Is(err, sql.ErrTxDone) {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.rolledBack
}
