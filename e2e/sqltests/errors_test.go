package sqltests_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/hashicorp/go-multierror"
	"github.com/jackc/pgx/v5/pgconn"
	mssql "github.com/microsoft/go-mssqldb"
	"github.com/ncruces/go-sqlite3"
	_ "github.com/ncruces/go-sqlite3/driver"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/retrysql"
)

// TiDB and SQL Server do not run here, so these tests make their drivers' errors.

func TestIsConflictKnowsTheErrorsOfOtherDrivers(t *testing.T) {
	for _, err := range []error{
		&mysql.MySQLError{Number: 9007}, &mysql.MySQLError{Number: 8002}, &mysql.MySQLError{Number: 8022}, &mysql.MySQLError{Number: 8028},
		mssql.Error{Number: 1205}, &mssql.Error{Number: 1205}, mssql.Error{Number: 3960}, mssql.Error{Number: 1222},
		sqlite3.BUSY, sqlite3.LOCKED, sqlite3.BUSY_SNAPSHOT, sqlite3.BUSY_TIMEOUT,
		multierror.Append(io.EOF, &pgconn.PgError{Code: "40001"}, sql.ErrNoRows),
	} {
		assert.True(t, retrysql.IsConflict(fmt.Errorf("paying: %w", err)), "%#v", err)
	}
	for _, err := range []error{
		&mysql.MySQLError{Number: 1180}, &mysql.MySQLError{Number: 3101}, &mysql.MySQLError{Number: 3960},
		mssql.Error{Number: 2627}, mssql.Error{Number: 1213}, mssql.Error{Number: 1<<16 + 1205},
		sqlite3.CONSTRAINT, sqlite3.CONSTRAINT_TRIGGER, sqlite3.IOERR_DIR_FSYNC,
		multierror.Append(retrysql.ErrCommitUnknown, &pgconn.PgError{Code: "40001"}),
	} {
		assert.False(t, retrysql.IsConflict(err), "%#v", err)
	}
}

func TestNcrucesSQLiteConflictsAreRetried(t *testing.T) {
	t.Parallel()
	newSQLite := func(t *testing.T) *bank {
		source := "file:" + filepath.ToSlash(filepath.Join(t.TempDir(), "test.db")) + "?_pragma=busy_timeout(0)&_pragma=synchronous(off)&_txlock=deferred"
		return newBank(t, backend{stack: stack{"ncruces", "sqlite3", openSQL}, source: source, maxConns: workers})
	}
	t.Run("at a statement", func(t *testing.T) {
		b := newSQLite(t)
		b.collide(t, nil, readAccount0, addToAccount0)
		b.requireChanges(t, 2)
	})
	t.Run("at COMMIT", func(t *testing.T) {
		b := newSQLite(t)
		release := b.hold(t, "SELECT * FROM accounts")
		call(t.Context(), b.client, nil, func(ctx context.Context, tx txn, n int) error {
			require.NoError(t, pay(ctx, tx, n))
			return nil
		}, onRetry(release)).requireRetried(t, "locked")
		b.requireChanges(t, -10, 10)
	})
}
