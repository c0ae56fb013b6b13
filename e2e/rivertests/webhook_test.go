//go:build !(386 || arm || mips || mipsle)

package rivertests

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheWebhookExampleDeliversOnce(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "webhook.exe")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./examples/webhook")
	build.Dir = "../../retryriver"
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)

	for name, start := range databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := start(t)(t)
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
		})
	}
}
