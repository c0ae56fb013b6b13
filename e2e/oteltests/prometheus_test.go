// Package oteltests runs the Prometheus recipe and the alerts of docs/telemetry.md,
// with the real exporter and promtool.
package oteltests

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	client "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/retry/retry"
	"github.com/retry/retry/e2e/internal/servers"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retryotel"
)

func serveMetrics(mux *http.ServeMux) (retry.Option, error) {
	exporter, err := prometheus.New()
	if err != nil {
		return nil, err
	}
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))
	mux.Handle("/metrics", promhttp.Handler())
	return retryotel.Instrument(provider), nil
}

// start follows the recipe, with a default registry of the test's own. scrape
// returns the values of our series.
func start(t *testing.T) (telemetry retry.Option, scrape func() map[string]string) {
	registerer, gatherer, registry := client.DefaultRegisterer, client.DefaultGatherer, client.NewRegistry()
	client.DefaultRegisterer, client.DefaultGatherer = registry, registry
	t.Cleanup(func() { client.DefaultRegisterer, client.DefaultGatherer = registerer, gatherer })

	mux := http.NewServeMux()
	telemetry, err := serveMetrics(mux)
	require.NoError(t, err)
	return telemetry, func() map[string]string {
		page := httptest.NewRecorder()
		mux.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		require.Equal(t, http.StatusOK, page.Code, page.Body)
		values := map[string]string{}
		for _, match := range sample.FindAllStringSubmatch(page.Body.String(), -1) {
			values[scopeLabel.ReplaceAllString(match[1], "")] = match[2]
		}
		return values
	}
}

var (
	sample     = regexp.MustCompile(`(?m)^(retry_.*) (\S+)$`)
	scopeLabel = regexp.MustCompile(`otel_scope_\w+="[^"]*",`)
)

// inDocs returns what the group of pattern matches in docs/telemetry.md.
func inDocs(t *testing.T, pattern string) (found []string) {
	page, err := os.ReadFile("../../docs/telemetry.md")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(page), -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found)
	return found
}

func TestHTTPFailuresAreToldApart(t *testing.T) {
	telemetry, scrape := start(t)
	statuses := make(chan int, 3)
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusServiceUnavailable} {
		statuses <- status
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/silent" {
			<-r.Context().Done()
			return
		}
		w.WriteHeader(<-statuses)
	}))
	defer server.Close()
	policy := retry.MustPolicy(retry.Name("api"), retry.MaxRetries(2), retry.Fixed(0), telemetry)
	for path, timeout := range map[string]time.Duration{"/": 0, "/silent": 10 * time.Millisecond} {
		transport := &retryhttp.Transport{Policy: retry.MustPolicy(policy, retry.AttemptTimeout(timeout))}
		if resp, err := (&http.Client{Transport: transport}).Get(server.URL + path); err == nil {
			require.NoError(t, resp.Body.Close())
		}
	}

	assert.Subset(t, scrape(), map[string]string{
		`retry_retries_total{error_type="429",retry_name="api"}`:          "1",
		`retry_retries_total{error_type="503",retry_name="api"}`:          "1",
		`retry_retries_total{error_type="timeout",retry_name="api"}`:      "2",
		`retry_calls_total{retry_name="api",retry_outcome="max_retries"}`: "2",
		`retry_errors_total{error_type="503",retry_name="api"}`:           "1",
		`retry_errors_total{error_type="timeout",retry_name="api"}`:       "1",
		`retry_retrying{retry_name="api"}`:                                "0",
	})
}

// outage makes two calls a second to each of two dependencies for 30 minutes. One of
// them times out from minute 10 to minute 20. It returns a scrape for each minute.
func outage(t *testing.T) (scrapes []map[string]string) {
	synctest.Test(t, func(t *testing.T) {
		telemetry, scrape := start(t)
		policy := retry.MustPolicy(retry.MaxElapsed(time.Minute), retry.Seed(1), telemetry)
		ledger, search := retry.MustPolicy(policy, retry.Name("ledger"), retry.NewPacer()), retry.MustPolicy(policy, retry.Name("search"))
		began := time.Now()
		var calls sync.WaitGroup
		for range 30 {
			scrapes = append(scrapes, scrape())
			for range 120 {
				calls.Go(func() {
					_ = search.Do(t.Context(), func(context.Context) error { return nil })
					_ = ledger.Do(t.Context(), func(context.Context) error {
						if time.Since(began)/(10*time.Minute) == 1 {
							return os.ErrDeadlineExceeded
						}
						return nil
					})
				})
				time.Sleep(time.Second / 2)
			}
		}
		calls.Wait()
	})
	return scrapes
}

func TestTheExporterGivesTheNamesInTheDocs(t *testing.T) {
	scrapes := outage(t)
	last := scrapes[len(scrapes)-1]
	names := map[string]bool{}
	for series := range last {
		names[regexp.MustCompile(`(_bucket|_sum|_count)?\{.*`).ReplaceAllString(series, "")] = true
	}
	assert.ElementsMatch(t, inDocs(t, "(?m)`(retry_\\w+)` \\|\r?$"), slices.Collect(maps.Keys(names)))
	assert.Equal(t, "0", last[`retry_retrying{retry_name="ledger"}`])
}

func TestTheAlertsFireInAnOutageAndOnlyThen(t *testing.T) {
	promtool, scrapes := servers.Promtool(t), outage(t)
	var test strings.Builder
	test.WriteString("rule_files: [rules.yaml]\ntests:\n- interval: 1m\n  input_series:\n")
	for series := range scrapes[len(scrapes)-1] {
		var values []string
		for _, scrape := range scrapes {
			value, ok := scrape[series]
			if !ok {
				value = "_"
			}
			values = append(values, value)
		}
		fmt.Fprintf(&test, "  - {series: '%s', values: '%s'}\n", series, strings.Join(values, " "))
	}
	test.WriteString("  alert_rule_test:\n")
	for alert, labels := range map[string]string{"ManyRetries": "error_type: timeout", "CallsPilingUp": "", "GivingUp": ""} {
		for minute, firing := range map[int]string{9: "", 19: "{exp_labels: {retry_name: ledger, " + labels + "}}", 29: ""} {
			fmt.Fprintf(&test, "  - {alertname: %s, eval_time: %dm, exp_alerts: [%s]}\n", alert, minute, firing)
		}
	}

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(inDocs(t, "(?s)```yaml\r?\n(.*?)```")[0]), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "test.yaml"), []byte(test.String()), 0o600))
	output, err := exec.CommandContext(t.Context(), promtool, "test", "rules", filepath.Join(dir, "test.yaml")).CombinedOutput()
	require.NoError(t, err, string(output))
}
