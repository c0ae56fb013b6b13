package retryhttp

import (
	"context"
	"io"
	"net/http"
	"time"
)

const (
	maxDrain     = 64 << 10
	maxDrainTime = 250 * time.Millisecond
)

// discard closes a response that a retry replaces. It first reads a short body
// to its end, without which HTTP/1 cannot reuse the connection.
func discard(ctx context.Context, resp *http.Response) {
	body := resp.Body
	defer body.Close() // which also ends a read that has stalled
	if body == http.NoBody || resp.ContentLength > maxDrain || resp.StatusCode == http.StatusSwitchingProtocols {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, maxDrainTime)
	defer cancel()
	go func() {
		defer cancel()
		_, _ = io.CopyN(io.Discard, body, maxDrain+1) // the extra byte finds the end
	}()
	<-ctx.Done()
}
