package pacertests

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/e2e/internal/servers"
	"github.com/retry/retry/retryhttp"
)

const (
	workers = 200
	jobs    = 1000
)

// counting is a transport that counts attempts.
type counting struct {
	http.Transport
	attempts atomic.Int64
}

func (c *counting) RoundTrip(req *http.Request) (*http.Response, error) {
	c.attempts.Add(1)
	return c.Transport.RoundTrip(req)
}

// fetchAll has the workers share the jobs. It returns how many failed, and the
// attempts for each.
func fetchAll(t *testing.T, url string, opts ...retry.Option) (failed int64, attempts float64) {
	base := &counting{Transport: http.Transport{MaxIdleConnsPerHost: workers}}
	defer base.CloseIdleConnections()
	client := &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: retry.MustPolicy(opts...)}}
	var taken, failures atomic.Int64
	var running sync.WaitGroup
	start := time.Now()
	for range workers {
		running.Go(func() {
			for taken.Add(1) <= jobs {
				resp, err := client.Get(url)
				if !assert.NoError(t, err) {
					return
				}
				_, err = io.Copy(io.Discard, resp.Body)
				assert.NoError(t, err)
				assert.NoError(t, resp.Body.Close())
				if resp.StatusCode != http.StatusOK {
					failures.Add(1)
				}
			}
		})
	}
	running.Wait()
	failed, attempts = failures.Load(), float64(base.attempts.Load())/jobs
	t.Logf("%d of %d jobs failed; %.2f attempts a job; %v", failed, jobs, attempts, time.Since(start).Round(time.Millisecond))
	return failed, attempts
}

// limited returns the URL of a page that nginx serves 200 times a second.
func limited(t *testing.T, directives string) string {
	nginx := servers.Nginx(t, `limit_req_zone $server_port zone=all:1m rate=200r/s;`, `limit_req zone=all burst=100 nodelay;`+directives)
	nginx.Put("page", []byte("hello"))
	return "http://" + nginx.Addr + "/page"
}

// The first attempt of each worker is made before the limit is known, which adds a
// fifth of an attempt to each job. The bound leaves room for a busy machine.
func TestPaceAllFindsNginxsRate(t *testing.T) {
	for name, directives := range map[string]string{
		"a bare 429":       `limit_req_status 429;`,
		"with Retry-After": `limit_req_status 429; add_header Retry-After 1 always;`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failed, attempts := fetchAll(t, limited(t, directives), retry.PaceAll())
			assert.Zero(t, failed)
			assert.Less(t, attempts, 1.6)
		})
	}
}

// nginx refuses with 503 by default, which looks like an outage whenever the
// refusals come in a run.
func TestTheDefaultPacerLosesNoJobUnderNginxsLimit(t *testing.T) {
	t.Parallel()
	failed, _ := fetchAll(t, limited(t, ""), retry.MaxElapsed(5*time.Minute))
	assert.Zero(t, failed)
}
