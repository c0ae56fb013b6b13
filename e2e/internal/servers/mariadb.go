package servers

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"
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
	mariadbd := program(tb, "mariadbd", "mariadb-server-core", "/usr/sbin")
	dir := tempDir(tb)
	database := filepath.Join(dir, "test") // a database is a folder
	require.NoError(tb, os.Mkdir(database, 0o700))
	handOver(tb, database)

	port := freePort(tb)
	s := &MariaDBServer{Addr: loopback(port)}
	s.DSN = "root@tcp(" + s.Addr + ")/test"
	s.process = start(tb, dir, syscall.SIGTERM, s.greeting,
		mariadbd, "--no-defaults", "--datadir="+dir, "--tmpdir="+dir, "--socket=socket", "--skip-grant-tables",
		"--bind-address=127.0.0.1", "--port="+strconv.Itoa(port), "--skip-name-resolve",
		"--innodb-buffer-pool-size=16M", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=2")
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
