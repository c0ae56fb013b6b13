package servers

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// nobody is the id of the user, and of the group, that owns nothing.
const nobody = 65534

// confine keeps cmd from running as root, and from outliving a test binary that
// crashes or times out.
func confine(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
}

// handOver gives a file or folder to the user who runs the servers.
func handOver(tb testing.TB, path string) {
	tb.Helper()
	if os.Geteuid() == 0 {
		require.NoError(tb, os.Chown(path, nobody, nobody))
	}
}
