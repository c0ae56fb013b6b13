//go:build !race

// The race detector reports the middleware itself, whose handler shares a gin.Context with it.

package httptests

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gin-contrib/timeout"
	"github.com/gin-gonic/gin"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func TestA408FromTimeoutMiddlewareRepeatsOnlyARepeatableRequest(t *testing.T) {
	gin.SetMode(gin.ReleaseMode)
	for method, want := range map[string]int32{"POST": 1, "PUT": 3} {
		var arrived, applied atomic.Int32
		answered := make(chan struct{})
		router := gin.New()
		router.Use(func(*gin.Context) { arrived.Add(1) }, timeout.New(timeout.WithTimeout(100*time.Millisecond)))
		router.Any("/pay", func(*gin.Context) {
			<-answered
			applied.Add(1)
		})
		server := httptest.NewServer(router)
		defer server.Close()

		c := newClient(t, retry.MaxRetries(2))
		err := retry.Do(t.Context(), func(ctx context.Context) error {
			req, err := http.NewRequestWithContext(ctx, method, server.URL+"/pay", strings.NewReader("amount=25"))
			require.NoError(t, err)
			resp, err := c.Do(req)
			require.NoError(t, err)
			defer resp.Body.Close()
			return retryhttp.CheckStatus(resp)
		})
		close(answered)
		require.ErrorContains(t, err, "HTTP 408")
		require.Equal(t, want, arrived.Load(), method)
		require.Eventually(t, func() bool { return applied.Load() == want }, 30*time.Second, time.Millisecond, "each handler runs on after its 408")
	}
}
