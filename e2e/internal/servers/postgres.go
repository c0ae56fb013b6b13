package servers

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// A PostgresServer is a running PostgreSQL.
type PostgresServer struct {
	*process
	Addr string // host:port
	URL  string // of an empty database, as its superuser
}

// Postgres starts a PostgreSQL server. It does not sync to disk, and looks for
// a deadlock after 20 ms in place of a second.
func Postgres(tb testing.TB) *PostgresServer {
	tb.Helper()
	dir := tempDir(tb)
	run(tb, dir, postgresProgram(tb, "initdb"), "--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
	return startPostgres(tb, dir)
}

// Standby starts a hot standby that follows s.
func (s *PostgresServer) Standby(tb testing.TB) *PostgresServer {
	tb.Helper()
	dir := tempDir(tb)
	run(tb, dir, postgresProgram(tb, "pg_basebackup"), "--pgdata=data", "--dbname="+s.URL, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	return startPostgres(tb, dir)
}

func postgresProgram(tb testing.TB, name string) string {
	tb.Helper()
	initdb, err := filepath.EvalSymlinks(program(tb, "initdb", "postgresql", "/usr/lib/postgresql/*/bin"))
	require.NoError(tb, err)
	return filepath.Join(filepath.Dir(initdb), name) // of the same release
}

func startPostgres(tb testing.TB, dir string) *PostgresServer {
	tb.Helper()
	port := freePort(tb)
	s := &PostgresServer{Addr: loopback(port)}
	s.URL = "postgres://postgres@" + s.Addr + "/postgres?sslmode=disable"
	s.process = start(tb, dir, os.Interrupt, s.connect,
		postgresProgram(tb, "postgres"), "-D", "data", "-p", strconv.Itoa(port),
		"--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=off",
		"--max_connections=400", "--shared_buffers=16MB", "--deadlock_timeout=20ms")
	return s
}

// connect tells whether the server is ready: it listens well before that.
func (s *PostgresServer) connect(ctx context.Context) error {
	conn, err := pgconn.Connect(ctx, s.URL)
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}
