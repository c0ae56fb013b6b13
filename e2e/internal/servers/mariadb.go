package servers

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A MariaDBServer is a running MariaDB.
type MariaDBServer struct {
	*process
	Addr string // host:port
	DSN  string // of an empty database, for go-sql-driver/mysql
}

// MariaDB starts a MariaDB server. It has no accounts, so it lets anyone in,
// and does not sync to disk at each commit.
func MariaDB(tb testing.TB) *MariaDBServer {
	tb.Helper()
	dir, argv := prepareMariaDB(tb)
	return startMariaDB(tb, dir, append(argv, "--skip-grant-tables"))
}

// MariaDBWithAccounts is [MariaDB] with the tables of accounts. The only one is
// root, with no password.
func MariaDBWithAccounts(tb testing.TB) *MariaDBServer {
	tb.Helper()
	dir, argv := prepareMariaDB(tb)
	// mariadb-install-db would do this, but it needs the client's package too.
	scripts, _ := filepath.Glob(filepath.Join(filepath.Dir(argv[0]), "../share/m*/m*_system_tables.sql"))
	require.NotEmpty(tb, scripts, "MariaDB's script for its system tables")
	tables, err := os.ReadFile(scripts[0])
	require.NoError(tb, err)
	bootstrap := command(tb.Context(), dir, append(slices.Clone(argv), "--bootstrap")...)
	bootstrap.Stdin = strings.NewReader("CREATE DATABASE mysql;\nUSE mysql;\n" + string(tables) +
		"\nFLUSH PRIVILEGES;\nCREATE USER root;\nGRANT ALL ON *.* TO root WITH GRANT OPTION;\n")
	output, err := bootstrap.CombinedOutput()
	require.NoError(tb, err, "%s", output)
	return startMariaDB(tb, dir, argv)
}

// prepareMariaDB returns a folder for the data, and the command that uses it.
func prepareMariaDB(tb testing.TB) (dir string, argv []string) {
	tb.Helper()
	mariadbd := program(tb, "mariadbd", "mariadb-server-core", "/usr/sbin")
	dir = tempDir(tb)
	database := filepath.Join(dir, "test") // a database is a folder
	require.NoError(tb, os.Mkdir(database, 0o700))
	handOver(tb, database)
	return dir, []string{
		mariadbd, "--no-defaults", "--datadir=" + dir, "--tmpdir=" + dir, "--socket=socket",
		"--innodb-buffer-pool-size=16M", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=2",
	}
}

func startMariaDB(tb testing.TB, dir string, argv []string) *MariaDBServer {
	tb.Helper()
	port := freePort(tb)
	s := &MariaDBServer{Addr: loopback(port)}
	s.DSN = "root@tcp(" + s.Addr + ")/test"
	s.process = start(tb, dir, syscall.SIGTERM, s.greeting,
		append(argv, "--bind-address=127.0.0.1", "--port="+strconv.Itoa(port), "--skip-name-resolve")...)
	return s
}

// greeting tells whether the server is ready: it speaks first when it is.
func (s *MariaDBServer) greeting(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, err = conn.Read(make([]byte, 1))
	return err
}
