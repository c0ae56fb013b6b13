package retrysql

import (
	"context"
	"fmt"

	"github.com/retry/retry"
)

// A source begins and ends transactions of type X. It is all that differs
// between Tx, Run and RunPgx.
type source[X any] interface {
	begin(context.Context) (transaction[X], error)
	commit(context.Context, transaction[X]) error
	// rollback also closes the connection, if discard is set and it is able to.
	rollback(ctx context.Context, t transaction[X], discard bool) error

	// pooled reports whether another attempt can get another connection. tx is
	// zero if BEGIN failed.
	pooled(tx X) bool
	// evictsStandbys reports whether the transaction is meant to write, and evict works.
	evictsStandbys() bool
	// evict takes the connection that was just refused a write out of the pool,
	// or all the idle ones.
	evict(ctx context.Context, all bool)
}

// A transaction is an open X.
type transaction[X any] struct {
	tx            X
	watcher       watcher // nil if the context cannot roll it back
	commitMayHang bool    // the driver may ignore the context during COMMIT
}

func errNil(what string) error {
	return fmt.Errorf("%w %s: it must not be nil", retry.ErrInvalid, what)
}

// call runs fn in transactions from src until one is committed or the call stops.
func call[S source[X], X, T any](ctx context.Context, src S, fn func(context.Context, X) (T, error), opts []retry.Option) (T, error) {
	var zero T
	if fn == nil {
		return zero, errNil("function")
	}
	policy, err := policyOf(opts)
	if err != nil {
		return zero, err
	}
	var past history
	return retry.Retry(ctx, func(attemptCtx context.Context) (T, error) {
		value, o := attempt(attemptCtx, src, fn)
		if o.kind == committed {
			return value, nil
		}
		if o.kind == onStandby {
			evict(attemptCtx, src, past.standbys > 0)
		}
		again, err := past.add(ctx, o)
		if !again && ctx.Err() == nil { // otherwise the core stops, and reports the context's error too
			err = retry.Stop(err)
		}
		return value, err
	}, defaultsFor(policy), policy)
}

// attempt runs one transaction from BEGIN to its end. The value is zero unless
// the transaction was committed, or may have been.
func attempt[S source[X], X, T any](ctx context.Context, src S, fn func(context.Context, X) (T, error)) (T, outcome) {
	var zero T
	t, err := src.begin(ctx)
	if err != nil {
		return zero, afterBegin(ctx, err, abilitiesOf(src, t.tx))
	}
	returned := false
	defer func() {
		if !returned { // fn panicked or called runtime.Goexit
			_ = src.rollback(ctx, t, false)
		}
	}()
	value := zero
	if err = ctx.Err(); err == nil {
		if value, err = fn(ctx, t.tx); err == nil {
			err = ctx.Err()
		}
	}
	returned = true

	var o outcome
	if err != nil {
		o = abort(ctx, src, t, err)
	} else if err = src.commit(ctx, t); err != nil {
		o = afterCommit(ctx, err, t.watcher, abilitiesOf(src, t.tx))
	}
	if o.kind != committed && o.kind != unknown {
		return zero, o
	}
	return value, o
}

// abort rolls back a transaction that failed with err.
func abort[S source[X], X any](ctx context.Context, src S, t transaction[X], err error) outcome {
	can := abilitiesOf(src, t.tx)
	rollbackErr := src.rollback(ctx, t, can.evict && symptomsOf(err).has(readOnly))
	return afterRollback(ctx, err, rollbackErr, t.watcher, can)
}

func abilitiesOf[S source[X], X any](src S, tx X) abilities {
	pooled := src.pooled(tx)
	return abilities{reconnect: pooled, evict: pooled && src.evictsStandbys()}
}
