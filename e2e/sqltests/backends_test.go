package sqltests_test

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/retry/retry/e2e/internal/servers"
)

func init() { _ = mysql.SetLogger(new(mysql.NopLogger)) }

// A backend is an empty database, and the driver through which it is reached.
type backend struct {
	driver, source string
	addr           string // of the server; empty for SQLite
	restart        func()
}

// backends makes a backend for each driver.
var backends = map[string]func(testing.TB) backend{
	"pgx": func(tb testing.TB) backend { return postgres(tb, "pgx") },
	"pq":  func(tb testing.TB) backend { return postgres(tb, "postgres") },
	"mysql": func(tb testing.TB) backend {
		s := servers.MariaDB(tb)
		return backend{"mysql", s.DSN, s.Addr, s.Restart}
	},
	"sqlite": func(tb testing.TB) backend { return sqliteIn(tb, "wal") },
}

var (
	onPostgres = []string{"pgx", "pq"}
	onServers  = []string{"pgx", "pq", "mysql"}
	onAll      = []string{"pgx", "pq", "mysql", "sqlite"}
)

func postgres(tb testing.TB, driver string) backend {
	s := servers.Postgres(tb)
	return backend{driver, s.URL, s.Addr, s.Restart}
}

// sqliteIn sets no busy timeout, so that every conflict reaches the caller.
func sqliteIn(tb testing.TB, journalMode string) backend {
	path := filepath.ToSlash(filepath.Join(tb.TempDir(), "test.db"))
	return backend{
		driver: "sqlite",
		source: "file:" + path + "?_pragma=foreign_keys(1)&_pragma=synchronous(off)&_pragma=journal_mode(" + journalMode + ")",
	}
}

// through returns b with its connections going to addr.
func (b backend) through(addr string) backend {
	b.source, b.addr = strings.Replace(b.source, b.addr, addr, 1), addr
	return b
}

func (b backend) open(tb testing.TB) *sql.DB {
	tb.Helper()
	db, err := sql.Open(b.driver, b.source)
	require.NoError(tb, err)
	db.SetMaxIdleConns(workers)
	tb.Cleanup(func() { db.Close() })
	return db
}

// cases are tests by name. They share a backend, and each gets a new bank in it.
type cases map[string]func(*testing.T, *bank)

func (c cases) run(t *testing.T, drivers ...string) {
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			backend := backends[driver](t)
			for name, test := range c {
				t.Run(name, func(t *testing.T) { test(t, newBank(t, backend)) })
			}
		})
	}
}
