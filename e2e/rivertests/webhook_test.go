//go:build !(386 || arm || mips || mipsle)

package rivertests

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// webhook returns the path of the example's program, which it builds once.
var webhook func() (string, error)

func buildWebhook(dir string) (string, error) {
	program := filepath.Join(dir, "webhook.exe")
	build := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-s -w", "-o", program, "./examples/webhook")
	build.Dir = "../../retryriver"
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return program, nil
}

func theWebhookExampleDeliversOnce(t *testing.T, source string) {
	program, err := webhook()
	require.NoError(t, err)
	if !strings.HasPrefix(source, "postgres") {
		source += ".new" // a file that the example must make and migrate itself
	}
	run := func(args ...string) (string, error) {
		out, err := exec.CommandContext(t.Context(), program, append(args, "-db", source)...).CombinedOutput()
		return string(out), err
	}

	out, err := run()
	require.NoError(t, err, out)
	require.Equal(t, 3, strings.Count(out, regexp.MustCompile(`Idempotency-Key "[-0-9a-f]{36}"`).FindString(out)), out)
	require.Contains(t, out, "order-1 was delivered")

	out, err = run()
	require.NoError(t, err, out)
	require.Contains(t, out, "order-1 is already job 1")
	require.NotContains(t, out, "received")

	missing := httptest.NewServer(http.NotFoundHandler())
	defer missing.Close()
	out, err = run("-key", "order-2", "-url", missing.URL)
	require.Error(t, err)
	require.Contains(t, out, "the receiver answered 404")
	require.NotContains(t, out, "waiting")
}
