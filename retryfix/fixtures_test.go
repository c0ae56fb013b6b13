package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write the golden files from today's rewrites")

// offline keeps the go command to the module cache.
var offline = []string{"GOPROXY=off", "GONOPROXY=none", "GOSUMDB=off"}

// toolDir holds the command, once a test has built it.
var toolDir string

func TestMain(m *testing.M) {
	var err error
	if toolDir, err = os.MkdirTemp("", "retryfix"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(toolDir)
	m.Run()
}

// goCommand runs the go command in a module of fixtures.
func goCommand(dir string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), offline, []string{"GOWORK=off"})
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func mustGo(t *testing.T, dir string, args ...string) {
	t.Helper()
	output, err := goCommand(dir, args...)
	require.NoError(t, err, "go %v:\n%s", args, output)
}

// fixtures returns the folder testdata, if the modules that it needs are in the cache.
func fixtures(t *testing.T) string {
	dir, err := filepath.Abs("testdata")
	require.NoError(t, err)
	modules := strings.Fields(read(t, "testdata/modules.txt"))
	if output, err := goCommand(dir, append([]string{"mod", "download"}, modules...)...); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("a module is not in the cache: run scripts/download-peers\n%s", output)
	}
	return dir
}

// copyFixtures returns a copy of testdata that a test may change.
func copyFixtures(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(fixtures(t))))
	root, err := filepath.Abs("..")
	require.NoError(t, err)
	mustGo(t, dir, "mod", "edit", "-replace=github.com/retry/retry="+root)
	return dir
}

var buildOnce = sync.OnceValues(func() ([]byte, error) {
	cmd := exec.Command("go", "build", "-o", filepath.Join(toolDir, "retryfix.exe"), ".")
	cmd.Env = append(os.Environ(), offline...) // in the test's own workspace, whose modules are in the cache
	return cmd.CombinedOutput()
})

// build returns the path of the command.
func build(t *testing.T) string {
	output, err := buildOnce()
	require.NoError(t, err, "%s", output)
	return filepath.Join(toolDir, "retryfix.exe")
}
