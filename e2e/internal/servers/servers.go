// Package servers starts throwaway servers for tests. Each lives in a temporary
// folder, listens on a free loopback port, and is stopped when its test ends,
// unless it is [Shared].
//
// Where a server's program is missing, the test is skipped with a message that
// says what to install. With CI=true it fails instead.
package servers

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// program returns the path of the named program, from PATH or else from the
// folders that match dirs, which are glob patterns. debian is its package.
func program(tb testing.TB, name, debian string, dirs ...string) string {
	tb.Helper()
	candidates := []string{name}
	for _, dir := range dirs {
		matches, err := filepath.Glob(filepath.Join(dir, name))
		require.NoError(tb, err)
		slices.Reverse(matches) // the newest version first
		candidates = append(candidates, matches...)
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	stop := tb.Skipf
	if os.Getenv("CI") == "true" {
		stop = tb.Fatalf
	}
	stop("%s is not installed: on Debian, run `apt-get install %s`", name, debian)
	return ""
}

// freePort returns a loopback port on which nothing listens.
func freePort(tb testing.TB) int {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// loopback returns the host:port address of a loopback port.
func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// tempDir returns a folder that belongs to the user who runs the servers, and
// is removed when the test ends.
func tempDir(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "retry-") //nolint:usetesting // only its owner may enter the parent of a tb.TempDir
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, os.RemoveAll(dir)) })
	handOver(tb, dir)
	return dir
}
