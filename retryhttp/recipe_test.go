package retryhttp_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// inMemory gives each request to a handler, with no socket.
type inMemory http.HandlerFunc

func (h inMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	w := httptest.NewRecorder()
	h(w, req)
	return w.Result(), nil
}

func TestWaitsAsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		client := &http.Client{Transport: &retryhttp.Transport{
			Policy: retry.MustPolicy(retry.NoJitter()),
			Base: inMemory(func(w http.ResponseWriter, _ *http.Request) {
				if time.Since(start) < time.Minute {
					w.Header().Set("Retry-After", "30")
					w.WriteHeader(http.StatusTooManyRequests)
				}
			}),
		}}
		resp, err := client.Get("http://api.test/")
		require.NoError(t, err)
		defer resp.Body.Close()
		require.Equal(t, http.StatusOK, resp.StatusCode)
		require.Equal(t, time.Minute, time.Since(start))
	})
}
