package sqltests_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/retry/retry/e2e/internal/servers"
)

func init() { _ = mysql.SetLogger(new(mysql.NopLogger)) }

// A stack is a library, and the database/sql driver beneath it or beside it.
type stack struct {
	name, driver string
	library      func(testing.TB, backend) client
}

var (
	sqlPgx     = stack{"pgx", "pgx", openSQL}
	sqlPq      = stack{"pq", "postgres", openSQL}
	sqlMySQL   = stack{"mysql", "mysql", openSQL}
	sqlSQLite  = stack{"sqlite", "sqlite", openSQL}
	nativePgx  = stack{"pgxpool", "pgx", openPgx}
	sqlxPq     = stack{"sqlx", "postgres", openSqlx}
	sqlxMySQL  = stack{"sqlx-mysql", "mysql", openSqlx}
	gormPgx    = stack{"gorm", "pgx", openGorm}
	onPostgres = []stack{sqlPgx, sqlPq, nativePgx, sqlxPq, gormPgx}
	onMariaDB  = []stack{sqlMySQL, sqlxMySQL}
	onServers  = []stack{sqlPgx, sqlPq, nativePgx, sqlxPq, gormPgx, sqlMySQL}
	onAll      = []stack{sqlPgx, sqlPq, nativePgx, sqlxPq, gormPgx, sqlMySQL, sqlSQLite}
)

// A backend is an empty database, and the stack through which it is reached.
type backend struct {
	stack
	source   string
	addr     string // of the server; empty for SQLite
	schema   string
	maxConns int
}

var sharedPostgres, sharedMariaDB = servers.Shared(servers.Postgres), servers.Shared(servers.MariaDB)

func TestMain(m *testing.M) {
	defer servers.StopShared()
	m.Run()
}

// shared makes a backend on a server that other tests use too.
func (s stack) shared(tb testing.TB) backend {
	switch s.driver {
	case "mysql":
		return s.mariaDB(tb, sharedMariaDB(tb))
	case "sqlite":
		return sqliteIn(tb, "wal")
	default:
		return s.postgres(tb, sharedPostgres(tb))
	}
}

func (s stack) postgres(tb testing.TB, server *servers.PostgresServer) backend {
	b := backend{stack: s, source: server.URL, addr: server.Addr, maxConns: workers}
	b.schema = b.newSchema(tb)
	b.source += "&search_path=" + b.schema
	return b
}

func (s stack) mariaDB(tb testing.TB, server *servers.MariaDBServer) backend {
	b := backend{stack: s, source: server.DSN, addr: server.Addr, maxConns: workers}
	b.schema = b.newSchema(tb)
	b.source = strings.TrimSuffix(b.source, "test") + b.schema
	return b
}

var schemas atomic.Int64

// newSchema makes an empty schema, so that no test waits for another's locks.
func (b backend) newSchema(tb testing.TB) string {
	name := fmt.Sprint("test", schemas.Add(1))
	db := b.open(tb)
	defer db.Close()
	_, err := db.ExecContext(tb.Context(), "CREATE SCHEMA "+name)
	require.NoError(tb, err)
	return name
}

// sqliteIn sets no busy timeout, so that every conflict reaches the caller.
func sqliteIn(tb testing.TB, journalMode string) backend {
	path := filepath.ToSlash(filepath.Join(tb.TempDir(), "test.db"))
	return backend{
		stack:    sqlSQLite,
		source:   "file:" + path + "?_pragma=foreign_keys(1)&_pragma=synchronous(off)&_pragma=journal_mode(" + journalMode + ")",
		maxConns: workers,
	}
}

// through returns b with its connections going to addr.
func (b backend) through(addr string) backend {
	b.source, b.addr = strings.Replace(b.source, b.addr, addr, 1), addr
	return b
}

// limited returns b with pools of at most n connections.
func (b backend) limited(n int) backend {
	b.maxConns = n
	return b
}

// open returns a new pool of the driver.
func (b backend) open(tb testing.TB) *sql.DB {
	tb.Helper()
	db, err := sql.Open(b.driver, b.source)
	require.NoError(tb, err)
	db.SetMaxOpenConns(b.maxConns)
	db.SetMaxIdleConns(b.maxConns)
	tb.Cleanup(func() { db.Close() })
	return db
}

// connect returns a new pool of the library.
func (b backend) connect(tb testing.TB) client { return b.library(tb, b) }

// cases are tests by name. Each gets a new bank.
type cases map[string]func(*testing.T, *bank)

// run runs the cases through each stack, on the shared servers.
func (c cases) run(t *testing.T, stacks ...stack) {
	t.Parallel()
	eachAtOnce(t, stacks, func(t *testing.T, s stack) { c.runOn(t, s.shared) })
}

func (c cases) runOn(t *testing.T, backend func(testing.TB) backend) {
	for name, test := range c {
		t.Run(name, func(t *testing.T) { test(t, newBank(t, backend(t))) })
	}
}

// eachAtOnce runs a subtest for all the stacks at once, whatever -parallel says:
// they mostly wait.
func eachAtOnce(t *testing.T, stacks []stack, test func(*testing.T, stack)) {
	var wg sync.WaitGroup
	for _, s := range stacks {
		wg.Go(func() { t.Run(s.name, func(t *testing.T) { test(t, s) }) })
	}
	wg.Wait()
}
