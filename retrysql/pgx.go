package retrysql

import (
	"context"
	"net/http/httptrace"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/retry/retry"
)

// RunPgx is [Tx] for pgx. Each attempt calls begin, the BeginTx method of a pool
// or a connection, with txOpts:
//
//	user, err := retrysql.RunPgx(ctx, pool.BeginTx, pgx.TxOptions{}, func(ctx context.Context, tx pgx.Tx) (User, error) { ... })
//
// A pgx.Tx is not safe for concurrent use, so when the context ends, it is rolled
// back only once fn has returned.
func RunPgx[O any, X interface {
	Commit(context.Context) error
	Rollback(context.Context) error
}, T any](ctx context.Context, begin func(context.Context, O) (X, error), txOpts O,
	fn func(context.Context, X) (T, error), opts ...retry.Option) (value T, err error) {
	if begin == nil {
		return value, errNil("begin function")
	}
	return call(ctx, pgxSource[O, X]{begin, txOpts}, fn, opts)
}

type pgxTx interface {
	Commit(context.Context) error
	Rollback(context.Context) error
}

// A pgxSource is the source of RunPgx.
type pgxSource[O any, X pgxTx] struct {
	beginFunc func(context.Context, O) (X, error)
	opts      O
}

func (s pgxSource[O, X]) begin(ctx context.Context) (transaction[X], error) {
	tx, err := s.beginFunc(ctx, s.opts)
	return transaction[X]{tx: tx}, err
}

func (pgxSource[O, X]) commit(ctx context.Context, t transaction[X]) error {
	return t.tx.Commit(ctx)
}

func (pgxSource[O, X]) rollback(ctx context.Context, t transaction[X], discard bool) error {
	if ctx.Err() != nil { // given a context that has ended, pgx would drop a sound connection
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
	}
	if discard {
		discardPgx(ctx, t.tx)
	}
	return t.tx.Rollback(ctx)
}

// pooled knows a single connection by the type of its transaction or, where there
// is none, by the name of its method.
func (s pgxSource[O, X]) pooled(tx X) bool {
	if t := reflect.TypeOf(tx); t != nil {
		return t.String() != "*pgx.dbTx"
	}
	return !isMethodOf(s.beginFunc, "(*Conn)")
}

func (s pgxSource[O, X]) evictsStandbys() bool {
	opts := reflect.Indirect(reflect.ValueOf(s.opts))
	mode := stringField(opts, "AccessMode") + stringField(opts, "BeginQuery")
	return !strings.Contains(strings.Join(strings.Fields(strings.ToLower(mode)), " "), "read only")
}

// maxEvictions limits evict where a custom dialer reports nothing to the trace.
const maxEvictions = 256

// evict closes the idle connections, if all is set: rollback has closed the one
// that was refused. The pool is out of reach, so evict begins transactions until
// the pool has to dial, which a net.Dialer reports to the trace in its context.
func (s pgxSource[O, X]) evict(ctx context.Context, all bool) {
	if !all {
		return
	}
	var dialed atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{ConnectStart: func(_, _ string) { dialed.Store(true) }})
	for range maxEvictions {
		t, err := s.begin(traced)
		if err != nil {
			return
		}
		closed := !dialed.Load() && s.pooled(t.tx) && discardPgx(ctx, t.tx)
		_ = s.rollback(ctx, t, false)
		if !closed {
			return
		}
	}
}

// discardPgx closes the connection of an open pgx.Tx, so that the pool drops it.
// It reports whether tx has one.
func discardPgx(ctx context.Context, tx pgxTx) bool {
	conn, ok := resultOf(reflect.ValueOf(tx).MethodByName("Conn")).(interface{ Close(context.Context) error })
	if !ok || isNilPointer(conn) {
		return false
	}
	_ = conn.Close(ctx)
	return true
}
