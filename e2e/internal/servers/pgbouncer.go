package servers

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A PgBouncerServer is a running PgBouncer.
type PgBouncerServer struct {
	*process
	Addr string // host:port
	URL  string // of the database behind it, with the password "secret"
}

// PgBouncer starts a PgBouncer in transaction mode, in front of a schema on the
// PostgreSQL server at addr. Each setting is a further line of its configuration.
func PgBouncer(tb testing.TB, addr, schema string, settings ...string) *PgBouncerServer {
	tb.Helper()
	pgbouncer := program(tb, "pgbouncer", "pgbouncer", "/usr/sbin")
	host, serverPort, err := net.SplitHostPort(addr)
	require.NoError(tb, err)
	dir, port := tempDir(tb), freePort(tb)
	config := fmt.Sprintf(`[databases]
postgres = host=%s port=%s connect_query='SET search_path = %s'

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
ignore_startup_parameters = extra_float_digits
server_login_retry = 0.1
`, host, serverPort, schema, port)
	for _, setting := range settings {
		config += setting + "\n"
	}
	for name, text := range map[string]string{"pgbouncer.ini": config, "users.txt": `"postgres" "secret"` + "\n"} {
		require.NoError(tb, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		handOver(tb, filepath.Join(dir, name))
	}

	s := &PgBouncerServer{Addr: loopback(port)}
	s.URL = "postgres://postgres:secret@" + s.Addr + "/postgres?sslmode=disable"
	s.process = start(tb, dir, syscall.SIGQUIT, listening(s.Addr), pgbouncer, "pgbouncer.ini")
	return s
}
