package sqltests_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

// The network stays silent until the test ends, so a call that waits for it never returns.
func TestACallReturnsWhenItsContextEndsOnASilentNetwork(t *testing.T) {
	// silenced runs fn once on a pooled connection. silence also starts the time limit.
	silenced := func(t *testing.T, b *bank, fn func(ctx context.Context, db client, silence func()) result) result {
		p := startProxy(t, b.addr)
		db := b.through(p.addr).connect(t)
		require.NoError(t, call(t.Context(), db, nil, readAccount0).err)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r := fn(ctx, db, func() {
			p.silent.Store(true)
			time.AfterFunc(attemptTimeout, cancel)
		})
		require.ErrorIs(t, r.err, context.Canceled)
		b.requireChanges(t)
		return r
	}
	ending := func(t *testing.T, b *bank, end func(context.Context) error) result {
		return silenced(t, b, func(ctx context.Context, db client, silence func()) result {
			return call(ctx, db, nil, payThen(func(ctx context.Context, _ txn, _ int) error {
				silence()
				return end(ctx)
			}))
		})
	}
	cases{
		"at BEGIN": func(t *testing.T, b *bank) {
			r := silenced(t, b, func(ctx context.Context, db client, silence func()) result {
				silence()
				return call(ctx, db, nil, pay)
			})
			require.Equal(t, result{err: r.err}, r)
		},
		"while the function runs": func(t *testing.T, b *bank) {
			ending(t, b, func(ctx context.Context) error {
				<-ctx.Done()
				return ctx.Err()
			}).requireRolledBack(t)
		},
		"at ROLLBACK": func(t *testing.T, b *bank) {
			r := ending(t, b, func(context.Context) error { return errNoFunds })
			r.requireRolledBack(t)
			require.ErrorIs(t, r.err, errNoFunds)
		},
		"at COMMIT": func(t *testing.T, b *bank) {
			r := ending(t, b, func(context.Context) error { return nil })
			if errors.Is(r.err, retrysql.ErrCommitUnknown) { // on a busy machine, the context may end first
				r.requireUnknown(t)
			}
		},
	}.run(t, append([]stack{sqlxMySQL}, onServers...)...)
}

func TestTheFailureBeforeADeadlineStaysFindable(t *testing.T) {
	// cutAt runs a call whose first attempt meets a conflict, and whose context ends in the second.
	cutAt := func(ctx context.Context, t *testing.T, b *bank, db client, second func(context.Context, txn) error) error {
		r := call(ctx, db, serializable, func(ctx context.Context, tx txn, n int) error {
			if n == 1 {
				return b.overtaken(t)(ctx, tx, n)
			}
			return second(ctx, tx)
		}, retry.Fixed(0))
		require.Equal(t, 2, r.attempts)
		require.ErrorIs(t, r.err, context.Canceled)
		require.ErrorIs(t, r.err, r.retried[0])
		require.ErrorContains(t, r.err, "40001")
		return r.err
	}
	cases{
		"in a statement": func(t *testing.T, b *bank) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := cutAt(ctx, t, b, b.client, func(ctx context.Context, tx txn) error {
				time.AfterFunc(attemptTimeout, cancel)
				return b.hang(ctx, tx)
			})
			require.NotErrorIs(t, err, retrysql.ErrCommitUnknown)
		},
		"at COMMIT": func(t *testing.T, b *bank) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			db := b.faulty(t, fault{matches: isCommit, stall: cancel})
			err := cutAt(ctx, t, b, db, func(context.Context, txn) error { return nil })
			require.ErrorIs(t, err, retrysql.ErrCommitUnknown)
			require.False(t, retrysql.IsConflict(err))
		},
	}.run(t, onPostgres...)
}
