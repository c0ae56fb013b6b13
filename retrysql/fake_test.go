package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
)

// The tests here cover what needs virtual time, and faults that a real database
// cannot be made to produce on demand. The rest is tested against real ones, in
// e2e/sqltests.

// faults are the errors with which each step of a transaction fails.
type faults struct{ begin, exec, commit, rollback error }

// A fake is a driver whose transactions fail as its script says, and succeed
// once that has run out. It is its own connection and transaction.
type fake struct {
	mu      sync.Mutex
	script  []faults
	current faults
	counts
	committing  func(ctx context.Context) error // if set, it stands for COMMIT
	rollingBack func(ctx context.Context) error // and this for ROLLBACK
	ctx         context.Context                 // of the latest transaction
	options     driver.TxOptions
}

// counts say how often each step was asked for.
type counts struct{ begins, commits, rollbacks int }

func open(script ...faults) (*sql.DB, *fake) {
	f := &fake{script: script}
	return sql.OpenDB(f), f
}

func (f *fake) Connect(context.Context) (driver.Conn, error) { return f, nil }
func (f *fake) Driver() driver.Driver                        { return nil }
func (f *fake) Prepare(string) (driver.Stmt, error)          { return nil, errors.ErrUnsupported }
func (f *fake) Begin() (driver.Tx, error)                    { return nil, errors.ErrUnsupported }
func (f *fake) Close() error                                 { return nil }

func (f *fake) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.begins++
	f.current, f.ctx, f.options = faults{}, ctx, options
	if len(f.script) > 0 {
		f.current, f.script = f.script[0], f.script[1:]
	}
	return f, f.current.begin
}

func (f *fake) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return driver.RowsAffected(1), f.current.exec
}

func (f *fake) Commit() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.commits++
	if f.committing != nil {
		return f.committing(f.ctx)
	}
	return f.current.commit
}

func (f *fake) Rollback() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rollbacks++
	if f.rollingBack != nil {
		return f.rollingBack(f.ctx)
	}
	return f.current.rollback
}

// Errors shaped like the drivers'.
type (
	postgresError struct{ state, Message, Where, Routine string }
	mysqlError    struct {
		Number   uint16
		SQLState [5]byte
		Message  string
	}
	sqliteError    struct{ code int } // modernc.org/sqlite
	sqliteCgoError struct{ Code int } // mattn/go-sqlite3

	// Of older releases.
	MySQLError    struct{ Number uint16 } // go-sql-driver/mysql 1.6
	oldPqError    struct{ code string }   // lib/pq 1.10.4
	connLockError struct{ status string } // pgx 5.8
)

func pg(state string) error { return &postgresError{state: state} }

func (e *postgresError) SQLState() string   { return e.state }
func (e *postgresError) Error() string      { return "SQLSTATE " + e.state }
func (e *mysqlError) Error() string         { return fmt.Sprint("MySQL ", e.Number) }
func (e *sqliteError) Code() int            { return e.code }
func (e *sqliteError) Error() string        { return fmt.Sprint("SQLite ", e.code) }
func (e sqliteCgoError) Error() string      { return fmt.Sprint("SQLite ", e.Code) }
func (e *MySQLError) Error() string         { return fmt.Sprint("MySQL ", e.Number) }
func (e *oldPqError) Error() string         { return "pq " + e.code }
func (e *oldPqError) Get(field byte) string { return map[byte]string{'C': e.code}[field] }
func (e *connLockError) Error() string      { return e.status }

var errConflict = pg("40001")
