package retrysql_test

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

// outlasting returns a transaction that returns err once its context has ended.
func outlasting(err error) func(context.Context, *sql.Tx) (int, error) {
	return func(ctx context.Context, _ *sql.Tx) (int, error) {
		<-ctx.Done()
		synctest.Wait() // for the rollback
		return 7, err
	}
}

// eachInterruption runs test for each thing that a function can be left with
// when its context ends.
func eachInterruption(t *testing.T, test func(*testing.T, *sql.DB, *fake, error)) {
	for _, err := range []error{nil, context.DeadlineExceeded, context.Canceled, sql.ErrTxDone, driver.ErrBadConn, pg("57014"), &sqliteError{9}, errConflict} {
		t.Run(fmt.Sprint(err), func(t *testing.T) {
			bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) { test(t, db, f, err) })
		})
	}
}

func TestAContextThatEndsBeforeCommitRollsBack(t *testing.T) {
	eachInterruption(t, func(t *testing.T, db *sql.DB, f *fake, returned error) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errOwn)
		defer cancel()
		value, err := retrysql.Tx(ctx, db, nil, outlasting(returned))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, errOwn)
		require.NotErrorIs(t, err, retrysql.ErrCommitUnknown)
		require.Zero(t, value)
		require.Equal(t, counts{begins: 1, rollbacks: 1}, f.counts)
	})
}

func TestAnAttemptTimeoutBeforeCommitIsRetriedOnAPool(t *testing.T) {
	eachInterruption(t, func(t *testing.T, db *sql.DB, f *fake, returned error) {
		start := time.Now()
		_, err := retrysql.Tx(t.Context(), db, nil, outlasting(returned),
			retry.AttemptTimeout(time.Second), retry.MaxRetries(2), retry.Fixed(0))
		require.ErrorIs(t, err, retry.ErrMaxRetries)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.True(t, returned == nil || errors.Is(err, returned))
		require.Equal(t, 3*time.Second, time.Since(start))
		require.Equal(t, counts{begins: 3, rollbacks: 3}, f.counts)
	})
}

func TestAnAttemptTimeoutIsNotRetriedOnASingleConnection(t *testing.T) {
	eachInterruption(t, func(t *testing.T, db *sql.DB, f *fake, returned error) {
		require.ErrorIs(t, onOneConn(t, db, outlasting(returned), retry.AttemptTimeout(time.Second)), context.DeadlineExceeded)
		require.Equal(t, counts{begins: 1, rollbacks: 1}, f.counts)
	})
}

func TestAFunctionsOwnErrorOutranksAnAttemptTimeout(t *testing.T) {
	for _, returned := range []error{errOwn, retry.Permanent(sql.ErrTxDone)} {
		bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
			_, err := retrysql.Tx(t.Context(), db, nil, outlasting(returned), retry.AttemptTimeout(time.Second))
			requireAsItIs(t, returned, err)
			require.Equal(t, 1, f.begins)
		})
	}
}

func TestAnAttemptTimeoutDuringCommitIsUnknown(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		f.committing = stall
		value, err := retrysql.Tx(t.Context(), db, nil, work, retry.AttemptTimeout(time.Second))
		requireUnknown(t, err, context.DeadlineExceeded)
		require.Equal(t, 7, value)
		require.Equal(t, counts{begins: 1, commits: 1}, f.counts)
	})
}

func TestACommitThatSucceedsAfterTheContextEndedIsSuccess(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		ctx, cancel := context.WithCancel(t.Context())
		f.committing = func(context.Context) error {
			cancel()
			return nil
		}
		value, err := retrysql.Tx(ctx, db, nil, work)
		require.NoError(t, err)
		require.Equal(t, 7, value)
	})
}

// A lateContext ends just after it has been found alive, once it is armed.
type lateContext struct {
	context.Context
	armed atomic.Pointer[context.CancelFunc]
}

func (c *lateContext) Err() error {
	err := c.Context.Err()
	if cancel := c.armed.Swap(nil); cancel != nil {
		(*cancel)()
		synctest.Wait()
	}
	return err
}

func TestAContextThatEndsAnInstantBeforeCommitRollsBack(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		inner, cancel := context.WithCancel(t.Context())
		defer cancel()
		ctx := &lateContext{Context: inner}
		_, err := retrysql.Tx(ctx, db, nil, func(context.Context, *sql.Tx) (int, error) {
			ctx.armed.Store(&cancel)
			return 7, nil
		})
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, retrysql.ErrCommitUnknown)
		require.Equal(t, counts{begins: 1, rollbacks: 1}, f.counts)
	})
}

func TestAFunctionThatCommitsAndOutlivesItsContextIsNeverRepeated(t *testing.T) {
	eachInterruption(t, func(t *testing.T, db *sql.DB, f *fake, returned error) {
		committing := func(ctx context.Context, tx *sql.Tx) (int, error) {
			require.NoError(t, tx.Commit())
			return outlasting(returned)(ctx, tx)
		}
		cause := cmp.Or(returned, context.DeadlineExceeded)
		_, err := retrysql.Tx(t.Context(), db, nil, committing, retry.AttemptTimeout(time.Second))
		requireUnknown(t, err, cause)

		err = retry.Do(t.Context(), func(ctx context.Context) error {
			_, err := retrysql.Tx(ctx, db, nil, committing)
			return err
		}, retry.AttemptTimeout(time.Second))
		requireUnknown(t, err, cause)
		require.Equal(t, counts{begins: 2, commits: 2}, f.counts)
	})
}

func TestAnAttemptTimeoutCutsAFunctionsOwnCommitShort(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		f.committing = stall
		_, err := retrysql.Tx(t.Context(), db, nil, func(_ context.Context, tx *sql.Tx) (int, error) {
			return 7, tx.Commit()
		}, retry.AttemptTimeout(time.Second))
		requireUnknown(t, err, context.DeadlineExceeded)
		require.Equal(t, counts{begins: 1, commits: 1}, f.counts)
	})
}

// stall stands for a step to which the server never replies.
func stall(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAnAttemptTimeoutRollsBackWhileTheFunctionStillRuns(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		f.rollingBack = stall
		_, err := retrysql.Tx(t.Context(), db, nil, func(context.Context, *sql.Tx) (int, error) {
			time.Sleep(time.Hour)
			require.Zero(t, db.Stats().InUse)
			return 7, nil
		}, retry.AttemptTimeout(time.Second), retry.MaxRetries(1))
		require.ErrorIs(t, err, retry.ErrMaxRetries)
		require.Equal(t, counts{begins: 2, rollbacks: 2}, f.counts)
	})
}

// A slowBeginner returns its transaction only once the context has ended.
type slowBeginner struct{ *sql.DB }

func (b slowBeginner) BeginTx(ctx context.Context, opts *sql.TxOptions) (*sql.Tx, error) {
	defer stall(ctx) //nolint:errcheck // only the wait matters
	return b.DB.BeginTx(ctx, opts)
}

func TestAnAttemptTimeoutDuringBeginIsRetried(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		requireTimesOut := func(db retrysql.Beginner) {
			_, err := retrysql.Tx(t.Context(), db, nil, func(context.Context, *sql.Tx) (int, error) {
				return 0, errOwn
			}, retry.AttemptTimeout(time.Second), retry.MaxRetries(1))
			require.ErrorIs(t, err, retry.ErrMaxRetries)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.NotErrorIs(t, err, context.Canceled)
		}
		requireTimesOut(slowBeginner{db})

		db.SetMaxOpenConns(1)
		taken, err := db.Conn(t.Context())
		require.NoError(t, err)
		defer taken.Close()
		requireTimesOut(db)
		synctest.Wait()
		require.Equal(t, counts{begins: 2, rollbacks: 2}, f.counts)
	})
}
