package retrysql_test

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

var readWrite *sql.TxOptions

// The two shapes of a library's transaction.
type (
	embeddingTx struct{ *sql.Tx } // sqlx, bun
	hidingTx    struct {          // ent, GORM
		tx    *sql.Tx
		calls *int // unguarded, so the race detector shows concurrent use
	}
)

func (h hidingTx) Commit() error   { *h.calls++; return h.tx.Commit() }
func (h hidingTx) Rollback() error { *h.calls++; return h.tx.Rollback() }

type txFunc = func(context.Context, *sql.Tx) (int, error)

// A runner runs a function through one of the ways to use database/sql.
type runner func(context.Context, retrysql.Beginner, txFunc, ...retry.Option) (int, error)

var runners = map[string]runner{
	"Tx": func(ctx context.Context, db retrysql.Beginner, fn txFunc, opts ...retry.Option) (int, error) {
		return retrysql.Tx(ctx, db, nil, fn, opts...)
	},
	"Run, embedding": func(ctx context.Context, db retrysql.Beginner, fn txFunc, opts ...retry.Option) (int, error) {
		begin := func(ctx context.Context, txOpts *sql.TxOptions) (*embeddingTx, error) {
			tx, err := db.BeginTx(ctx, txOpts)
			return &embeddingTx{tx}, err
		}
		return retrysql.Run(ctx, begin, nil, func(ctx context.Context, x *embeddingTx) (int, error) { return fn(ctx, x.Tx) }, opts...)
	},
	"Run, hiding": func(ctx context.Context, db retrysql.Beginner, fn txFunc, opts ...retry.Option) (int, error) {
		begin := func(ctx context.Context, txOpts *sql.TxOptions) (hidingTx, error) {
			tx, err := db.BeginTx(ctx, txOpts)
			return hidingTx{tx, new(int)}, err
		}
		return retrysql.Run(ctx, begin, nil, func(ctx context.Context, x hidingTx) (int, error) {
			defer func() { *x.calls++ }()
			return fn(ctx, x.tx)
		}, opts...)
	},
}

func eachRunner(t *testing.T, script []faults, test func(*testing.T, *sql.DB, *fake, runner)) {
	for name, run := range runners {
		t.Run(name, func(t *testing.T) {
			bubble(t, script, func(t *testing.T, db *sql.DB, f *fake) { test(t, db, f, run) })
		})
	}
}

func TestEveryRunnerRetriesUntilACommitIsLost(t *testing.T) {
	script := append(append(append([]faults{}, conflicts...), losses...), faults{commit: io.EOF})
	eachRunner(t, script, func(t *testing.T, db *sql.DB, f *fake, run runner) {
		value, err := run(t.Context(), db, work, retry.Forever())
		requireUnknown(t, err, io.EOF)
		require.Equal(t, 7, value)
		require.Equal(t, len(script), f.begins)
	})
}

func TestEveryRunnerRollsBackWhileTheFunctionStillRuns(t *testing.T) {
	eachRunner(t, nil, func(t *testing.T, db *sql.DB, f *fake, run runner) {
		_, err := run(t.Context(), db, func(ctx context.Context, tx *sql.Tx) (int, error) {
			time.Sleep(time.Hour)
			require.Zero(t, db.Stats().InUse)
			return work(context.WithoutCancel(ctx), tx)
		}, retry.AttemptTimeout(time.Second), retry.MaxRetries(1))
		require.ErrorIs(t, err, retry.ErrMaxRetries)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, counts{begins: 2, rollbacks: 2}, f.counts)
	})
}

func TestNoRunnerRepeatsAFunctionThatCommitsAndTimesOut(t *testing.T) {
	eachRunner(t, nil, func(t *testing.T, db *sql.DB, f *fake, run runner) {
		_, err := run(t.Context(), db, func(ctx context.Context, tx *sql.Tx) (int, error) {
			require.NoError(t, tx.Commit())
			return outlasting(nil)(ctx, tx)
		}, retry.AttemptTimeout(time.Second))
		requireUnknown(t, err, context.DeadlineExceeded)
		require.Equal(t, counts{begins: 1, commits: 1}, f.counts)
	})
}

// In real time, so that the end of the context races with the function's Commit.
func TestACommitInTheFunctionIsNeverTakenForARollback(t *testing.T) {
	for _, name := range []string{"Tx", "Run, embedding"} {
		db, f := open()
		random := rand.New(rand.NewPCG(1, 2))
		for range 2000 {
			ctx, cancel := context.WithCancel(t.Context())
			var commitErr error
			_, err := runners[name](ctx, db, func(ctx context.Context, tx *sql.Tx) (int, error) {
				go cancel()
				for range random.IntN(4) {
					runtime.Gosched()
				}
				commitErr = tx.Commit()
				return 0, commitErr
			})
			require.Equal(t, commitErr == nil, errors.Is(err, retrysql.ErrCommitUnknown), "%s: %v", name, err)
		}
		require.NoError(t, db.Close())
		f.mu.Lock()
		t.Logf("%s: %+v", name, f.counts)
		f.mu.Unlock()
	}
}

// hang stands for a driver that ignores the context, on a silent network.
func hang(context.Context) error {
	time.Sleep(time.Hour)
	return io.EOF
}

// requireReturnsSoon checks that a call with a deadline of a second ends soon
// after it, and then lets the driver finish.
func requireReturnsSoon(t *testing.T, call func(context.Context) (int, error)) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	start := time.Now()
	_, err := call(ctx)
	require.LessOrEqual(t, time.Since(start), 1100*time.Millisecond)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	time.Sleep(2 * time.Hour)
	return err
}

func TestNoRunnerWaitsForASilentRollback(t *testing.T) {
	for name, fn := range map[string]txFunc{
		"after the deadline":  func(ctx context.Context, _ *sql.Tx) (int, error) { return 0, stall(ctx) },
		"before the deadline": func(context.Context, *sql.Tx) (int, error) { return 0, errOwn },
	} {
		t.Run(name, func(t *testing.T) {
			eachRunner(t, nil, func(t *testing.T, db *sql.DB, f *fake, run runner) {
				f.rollingBack = hang
				err := requireReturnsSoon(t, func(ctx context.Context) (int, error) { return run(ctx, db, fn) })
				require.NotErrorIs(t, err, retrysql.ErrCommitUnknown)
			})
		})
	}
}

func TestASilentCommitIsUnknownAtTheDeadline(t *testing.T) {
	eachRunner(t, nil, func(t *testing.T, db *sql.DB, f *fake, run runner) {
		f.committing = hang
		conn, err := db.Conn(t.Context())
		require.NoError(t, err)
		defer conn.Close()
		err = requireReturnsSoon(t, func(ctx context.Context) (int, error) { return run(ctx, conn, work) })
		requireUnknown(t, err, context.DeadlineExceeded)
	})
}

func TestTheFailureBeforeTheDeadlineStaysFindable(t *testing.T) {
	eachRunner(t, []faults{{exec: errConflict}}, func(t *testing.T, db *sql.DB, _ *fake, run runner) {
		err := requireReturnsSoon(t, func(ctx context.Context) (int, error) {
			return run(ctx, db, func(ctx context.Context, tx *sql.Tx) (int, error) {
				if _, err := work(ctx, tx); err != nil {
					return 0, err
				}
				return outlasting(sql.ErrTxDone)(ctx, tx)
			})
		})
		require.ErrorIs(t, err, errConflict)
	})
}

// A DB is a library's pool whose BEGIN ignores the context.
type DB struct{ *sql.DB }

func (db *DB) BeginTx(ctx context.Context, opts *sql.TxOptions) (*sql.Tx, error) {
	_ = hang(ctx)
	return db.DB.BeginTx(context.WithoutCancel(ctx), opts)
}

func TestATransactionThatBeginsAfterTheCallEndedIsRolledBack(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		_ = requireReturnsSoon(t, func(ctx context.Context) (int, error) { return retrysql.Run(ctx, (&DB{db}).BeginTx, nil, work) })
		synctest.Wait()
		require.Equal(t, counts{begins: 1, rollbacks: 1}, f.counts)
	})
}

// A hookedTx runs a hook in place of COMMIT, as ent's transaction can.
type hookedTx struct {
	tx   *sql.Tx
	hook func() error
}

func (h hookedTx) Commit() error   { return h.hook() }
func (h hookedTx) Rollback() error { return h.tx.Rollback() }

func TestAHookThatFailsBeforeCommitLeavesNothingOpen(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		begin := func(ctx context.Context, hook func() error) (hookedTx, error) {
			tx, err := db.BeginTx(ctx, nil)
			return hookedTx{tx, hook}, err
		}
		nothing := func(context.Context, hookedTx) (int, error) { return 0, nil }
		_, err := retrysql.Run(t.Context(), begin, func() error { return errOwn }, nothing)
		require.ErrorIs(t, err, errOwn)
		require.PanicsWithValue(t, "in a hook", func() {
			_, _ = retrysql.Run(t.Context(), begin, func() error { panic("in a hook") }, nothing)
		})
		require.Equal(t, counts{begins: 2, rollbacks: 2}, f.counts)
	})
}

type contextKey struct{}

func TestTheDriverSeesTheValuesOfTheContext(t *testing.T) {
	eachRunner(t, nil, func(t *testing.T, db *sql.DB, f *fake, run runner) {
		_, err := run(context.WithValue(t.Context(), contextKey{}, t.Context()), db, work)
		require.NoError(t, err)
		require.Same(t, t.Context(), f.ctx.Value(contextKey{}))
	})
}

// A pgxTx has the shape of pgx's transaction.
type pgxTx struct{ tx *sql.Tx }

func (p pgxTx) Commit(context.Context) error   { return p.tx.Commit() }
func (p pgxTx) Rollback(context.Context) error { return p.tx.Rollback() }

func pgxWork(ctx context.Context, p pgxTx) (int, error) { return work(ctx, p.tx) }

func TestRunPgxRollsBackOnlyOnceTheFunctionHasReturned(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		begin := func(ctx context.Context, opts *sql.TxOptions) (pgxTx, error) {
			tx, err := db.BeginTx(context.WithoutCancel(ctx), opts)
			return pgxTx{tx}, err
		}
		_, err := retrysql.RunPgx(t.Context(), begin, nil, func(context.Context, pgxTx) (int, error) {
			time.Sleep(time.Hour)
			require.Equal(t, 1, db.Stats().InUse)
			return 7, nil
		}, retry.AttemptTimeout(time.Second), retry.MaxRetries(1))
		require.ErrorIs(t, err, retry.ErrMaxRetries)
		require.Equal(t, counts{begins: 2, rollbacks: 2}, f.counts)
	})
}
