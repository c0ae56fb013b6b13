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

// A backend is an empty database, and the driver through which it is reached.
type backend struct {
	driver, source string
	addr           string // of the server; empty for SQLite
}

var sharedPostgres, sharedMariaDB = servers.Shared(servers.Postgres), servers.Shared(servers.MariaDB)

func TestMain(m *testing.M) {
	defer servers.StopShared()
	m.Run()
}

// backends makes a backend for each driver, on a server that other tests use too.
var backends = map[string]func(testing.TB) backend{
	"pgx":    func(tb testing.TB) backend { return postgres(tb, sharedPostgres(tb), "pgx") },
	"pq":     func(tb testing.TB) backend { return postgres(tb, sharedPostgres(tb), "postgres") },
	"mysql":  func(tb testing.TB) backend { return mariaDB(tb, sharedMariaDB(tb)) },
	"sqlite": func(tb testing.TB) backend { return sqliteIn(tb, "wal") },
}

var (
	onPostgres = []string{"pgx", "pq"}
	onServers  = []string{"pgx", "pq", "mysql"}
	onAll      = []string{"pgx", "pq", "mysql", "sqlite"}
)

func postgres(tb testing.TB, s *servers.PostgresServer, driver string) backend {
	b := backend{driver, s.URL, s.Addr}
	b.source += "&search_path=" + b.newSchema(tb)
	return b
}

func mariaDB(tb testing.TB, s *servers.MariaDBServer) backend {
	b := backend{"mysql", s.DSN, s.Addr}
	b.source = strings.TrimSuffix(b.source, "test") + b.newSchema(tb)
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

// cases are tests by name. Each gets a new bank.
type cases map[string]func(*testing.T, *bank)

// run runs the drivers all at once, whatever -parallel says: they mostly wait.
func (c cases) run(t *testing.T, drivers ...string) {
	t.Parallel()
	var wg sync.WaitGroup
	for _, driver := range drivers {
		wg.Go(func() {
			t.Run(driver, func(t *testing.T) { c.runOn(t, backends[driver]) })
		})
	}
	wg.Wait()
}

func (c cases) runOn(t *testing.T, backend func(testing.TB) backend) {
	for name, test := range c {
		t.Run(name, func(t *testing.T) { test(t, newBank(t, backend(t))) })
	}
}
