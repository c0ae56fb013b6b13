package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write the golden files from today's rewrites")

// goCommand runs the go command in a module of fixtures.
func goCommand(t *testing.T, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func mustGo(t *testing.T, dir string, args ...string) {
	t.Helper()
	output, err := goCommand(t, dir, args...)
	require.NoError(t, err, "go %v:\n%s", args, output)
}

// fixtures returns the folder testdata, with its dependencies downloaded, since
// analysistest downloads nothing.
func fixtures(t *testing.T) string {
	dir, err := filepath.Abs("testdata")
	require.NoError(t, err)
	mustGo(t, dir, "list", "-deps", "./...")
	return dir
}

// copyFixtures returns a copy of testdata that a test may change.
func copyFixtures(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	root, err := filepath.Abs("..")
	require.NoError(t, err)
	mustGo(t, dir, "mod", "edit", "-replace=github.com/retry/retry="+root)
	return dir
}

// build returns the path of the command.
func build(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "retryfix.exe")
	mustGo(t, ".", "build", "-o", path, ".")
	return path
}
