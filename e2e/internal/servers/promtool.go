package servers

import "testing"

// Promtool returns the path of Prometheus's tool for checking rules.
func Promtool(tb testing.TB) string {
	tb.Helper()
	return program(tb, "promtool", "prometheus")
}
