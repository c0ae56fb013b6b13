package retrysql_test

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

// work is a transaction of one statement. It has a value even when it fails.
func work(ctx context.Context, tx *sql.Tx) (int, error) {
	_, err := tx.ExecContext(ctx, "UPDATE")
	return 7, err
}

// bubble runs test in virtual time on a fake database, and checks that it leaves
// no connection taken.
func bubble(t *testing.T, script []faults, test func(*testing.T, *sql.DB, *fake)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		db, f := open(script...)
		defer db.Close()
		test(t, db, f)
		synctest.Wait()
		require.Zero(t, db.Stats().InUse)
	})
}

// each runs test on a database whose first transaction has the given faults.
func each(t *testing.T, all []faults, test func(*testing.T, *sql.DB, *fake, error)) {
	for _, first := range all {
		t.Run(fmt.Sprintf("begin=%v exec=%v commit=%v rollback=%v", first.begin, first.exec, first.commit, first.rollback), func(t *testing.T) {
			bubble(t, []faults{first}, func(t *testing.T, db *sql.DB, f *fake) {
				test(t, db, f, cmp.Or(first.begin, first.exec, first.commit))
			})
		})
	}
}

func requireUnknown(t *testing.T, err, cause error) {
	t.Helper()
	require.ErrorIs(t, err, retrysql.ErrCommitUnknown)
	require.ErrorIs(t, err, cause)
	require.True(t, retry.IsPermanent(err))
	require.False(t, retry.IsTransient(err))
	require.False(t, retrysql.IsConflict(err))
}

var (
	errOwn = errors.New("not enough funds")

	conflicts = []faults{
		{begin: &sqliteError{5}},
		{exec: errConflict},
		{exec: errConflict, rollback: io.EOF},
		{commit: errConflict},
		{commit: &mysqlError{Number: 1213}},
		{commit: &mysqlError{Number: 9007}},
	}
	losses = []faults{
		{begin: &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ETIMEDOUT}},
		{begin: &net.OpError{Op: "dial", Net: "unix", Err: os.NewSyscallError("connect", syscall.ENOENT)}},
		{begin: context.DeadlineExceeded}, // the driver's own limit on connecting
		{begin: pg("57P03")},
		{begin: pg("08006")},
		{begin: pg("53300")},
		{begin: pg("08P01")},
		{begin: &mysqlError{Number: 1040}},
		{begin: &mysqlError{Number: 1203}},
		{exec: pg("08P01"), rollback: io.EOF},
		{exec: pg("25P03"), rollback: io.EOF},
		{exec: &connLockError{"conn closed"}, rollback: &connLockError{"conn closed"}},
		{begin: &mysqlError{Number: 1053}},
		{exec: driver.ErrBadConn, rollback: driver.ErrBadConn},
		{exec: io.ErrUnexpectedEOF, rollback: errors.New("conn closed")},
		{exec: fmt.Errorf("reading: %w", net.ErrClosed), rollback: net.ErrClosed},
		{exec: errors.New("invalid connection"), rollback: errors.New("invalid connection")},
	}
)

func TestSuccessCommitsOnceWithTheGivenOptions(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		value, err := retrysql.Tx(t.Context(), db, &sql.TxOptions{Isolation: sql.LevelSerializable, ReadOnly: true}, work)
		require.NoError(t, err)
		require.Equal(t, 7, value)
		require.Equal(t, counts{begins: 1, commits: 1}, f.counts)
		require.Equal(t, driver.TxOptions{Isolation: driver.IsolationLevel(sql.LevelSerializable), ReadOnly: true}, f.options)
	})
}

func TestAPoolRetriesConflictsAndLostConnections(t *testing.T) {
	each(t, slices.Concat(conflicts, losses), func(t *testing.T, db *sql.DB, f *fake, _ error) {
		value, err := retrysql.Tx(t.Context(), struct{ *sql.DB }{db}, nil, work)
		require.NoError(t, err)
		require.Equal(t, 7, value)
		require.Equal(t, 2, f.begins)
	})
}

func onOneConn(t *testing.T, db *sql.DB, fn func(context.Context, *sql.Tx) (int, error), opts ...retry.Option) error {
	conn, err := db.Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	_, err = retrysql.Tx(t.Context(), conn, nil, fn, opts...)
	synctest.Wait()
	return err
}

func TestASingleConnectionRetriesOnlyConflicts(t *testing.T) {
	each(t, conflicts, func(t *testing.T, db *sql.DB, f *fake, _ error) {
		require.NoError(t, onOneConn(t, db, work))
		require.Equal(t, 2, f.begins)
	})
	each(t, losses, func(t *testing.T, db *sql.DB, f *fake, fault error) {
		requireAsItIs(t, fault, onOneConn(t, db, work))
		require.Equal(t, 1, f.begins)
	})
}

func requireAsItIs(t *testing.T, want, got error) {
	t.Helper()
	require.True(t, want == got, "want %#v, got %#v", want, got) //nolint:errorlint // identity is the point
}

func TestOtherErrorsComeBackAsTheyAre(t *testing.T) {
	each(t, []faults{
		{begin: pg("28P01")},
		{begin: errors.Join(io.EOF, pg("28P01"))}, // from two hosts
		{begin: &postgresError{state: "08P01", Message: "SASL authentication failed"}},
		{begin: &mysqlError{Number: 1226, Message: "has exceeded the 'max_queries_per_hour' resource"}},
		{exec: pg("08P01")},
		{exec: &mysqlError{Number: 1290, Message: "running with the --secure-file-priv option"}},
		{commit: pg("U0001")},
		{commit: &postgresError{state: "55000", Routine: "exec_stmt_raise"}},
		{commit: errors.New("pq: Could not complete operation in a failed transaction")},
		{begin: &mysqlError{Number: 1045}},
		{exec: errOwn},
		{exec: errOwn, rollback: driver.ErrBadConn},
		{exec: io.EOF},
		{exec: driver.ErrBadConn},
		{exec: sql.ErrTxDone},
		{exec: pg("57014")},
		{exec: context.DeadlineExceeded, rollback: driver.ErrBadConn},
		{exec: retry.Permanent(errConflict)},
		{exec: retry.Permanent(driver.ErrBadConn), rollback: driver.ErrBadConn},
		{exec: retry.Transient(errOwn)},
		{exec: retry.After(errOwn, time.Second)},
		{exec: retry.Transient(errors.Join(retrysql.ErrCommitUnknown, io.EOF)), rollback: io.EOF},
		{commit: pg("23503")},
		{commit: pg("40002")},
		{commit: pg("P0001")},
		{commit: &sqliteError{787}},
	}, func(t *testing.T, db *sql.DB, f *fake, fault error) {
		var done []error
		value, err := retrysql.Tx(t.Context(), db, nil, work,
			retry.If(func(error) bool { return true }),
			retry.OnDone(func(_ context.Context, e retry.Event) { done = append(done, e.Err) }))
		requireAsItIs(t, fault, err)
		require.Zero(t, value)
		require.Equal(t, 1, f.begins)
		require.Len(t, done, 1)
		requireAsItIs(t, fault, done[0])
	})
}

func TestACommitThatIsNotClearlyRefusedIsUnknown(t *testing.T) {
	var all []faults
	for _, err := range []error{
		io.EOF, driver.ErrBadConn, context.Canceled, context.DeadlineExceeded, errOwn,
		pg("40003"), pg("08007"), pg("57P01"), pg("57014"), pg("53100"), pg("XX000"), pg("08P01"), pg("55000"), pg("HYT00"),
		&postgresError{state: "40001", Where: "remote SQL command: COMMIT TRANSACTION"},
		&mysqlError{Number: 3101}, &mysqlError{Number: 1290},
		&mysqlError{Number: 1180}, &sqliteError{10}, &sqliteError{9},
		errors.Join(errConflict, io.EOF), errors.Join(pg("23503"), driver.ErrBadConn),
	} {
		all = append(all, faults{commit: err})
	}
	each(t, all, func(t *testing.T, db *sql.DB, f *fake, fault error) {
		value, err := retry.Retry(t.Context(), func(ctx context.Context) (int, error) {
			return retrysql.Tx(ctx, db, nil, work, retry.Forever())
		})
		requireUnknown(t, err, fault)
		require.EqualError(t, err, "retrysql: commit outcome unknown: "+fault.Error())
		require.Equal(t, 7, value)
		require.Equal(t, counts{begins: 1, commits: 1}, f.counts)
	})
}

func TestAnotherTransactionsUnknownCommitRollsThisOneBack(t *testing.T) {
	each(t, []faults{{exec: errors.Join(retrysql.ErrCommitUnknown, errConflict)}}, func(t *testing.T, db *sql.DB, f *fake, fault error) {
		value, err := retrysql.Tx(t.Context(), db, nil, work)
		requireAsItIs(t, fault, err)
		require.Zero(t, value)
		require.Equal(t, counts{begins: 1, rollbacks: 1}, f.counts)
	})
}

func TestAFunctionThatEndsItsTransactionIsNeverRepeated(t *testing.T) {
	for name, end := range map[string]func(*sql.Tx) error{"Commit": (*sql.Tx).Commit, "Rollback": (*sql.Tx).Rollback} {
		for _, returned := range []error{nil, errConflict, io.EOF, errOwn} {
			t.Run(fmt.Sprint(name, " ", returned), func(t *testing.T) {
				bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
					_, err := retrysql.Tx(t.Context(), db, nil, func(_ context.Context, tx *sql.Tx) (int, error) {
						require.NoError(t, end(tx))
						return 7, returned
					})
					require.Equal(t, 1, f.begins)
					requireUnknown(t, err, cmp.Or(returned, sql.ErrTxDone))
					require.ErrorContains(t, err, "called Commit or Rollback itself")
				})
			})
		}
	}
}

func TestAnUnknownCommitHasAnErrorTypeForMetrics(t *testing.T) {
	bubble(t, []faults{{commit: io.EOF}}, func(t *testing.T, db *sql.DB, _ *fake) {
		_, err := retrysql.Tx(t.Context(), db, nil, work)
		var typed interface{ ErrorType() string }
		require.ErrorAs(t, err, &typed)
		require.Equal(t, "commit_unknown", typed.ErrorType())
	})
}

func TestStopInTheFunctionReturnsAConflictAsItIs(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		_, err := retrysql.Tx(t.Context(), db, nil, func(context.Context, *sql.Tx) (int, error) { return 0, retry.Stop(errConflict) })
		requireAsItIs(t, errConflict, err)
		require.Equal(t, counts{begins: 1, rollbacks: 1}, f.counts)
	})
}

func TestGoexitRollsBack(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		go retrysql.Tx(t.Context(), db, nil, func(context.Context, *sql.Tx) (int, error) { //nolint:errcheck // it never returns
			runtime.Goexit()
			return 0, nil
		})
		synctest.Wait()
		require.Equal(t, counts{begins: 1, rollbacks: 1}, f.counts)
	})
}

func TestBadArgumentsBeginNothing(t *testing.T) {
	bubble(t, nil, func(t *testing.T, db *sql.DB, f *fake) {
		requireInvalid := func(cause string) func(int, error) {
			return func(_ int, err error) {
				t.Helper()
				require.ErrorIs(t, err, retry.ErrInvalid)
				require.ErrorContains(t, err, cause)
			}
		}
		for _, missing := range []retrysql.Beginner{nil, (*sql.DB)(nil), (*sql.Conn)(nil)} {
			requireInvalid("database")(retrysql.Tx(t.Context(), missing, nil, work))
		}
		var noContext context.Context
		requireInvalid("context")(retrysql.Tx(noContext, db, nil, work))
		requireInvalid("function")(retrysql.Tx[int](t.Context(), db, nil, nil))
		requireInvalid("MaxRetries(-1)")(retrysql.Tx(t.Context(), db, nil, work, retry.MaxRetries(-1)))
		requireInvalid("begin")(retrysql.Run(t.Context(), nil, readWrite, work))
		requireInvalid("function")(retrysql.Run[*sql.TxOptions, *sql.Tx, int](t.Context(), db.BeginTx, nil, nil))
		requireInvalid("begin")(retrysql.RunPgx(t.Context(), nil, readWrite, pgxWork))
		require.Zero(t, f.begins)
	})
}
