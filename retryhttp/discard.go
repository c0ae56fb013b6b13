package retryhttp

import (
	"bytes"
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
	buffer(ctx, resp)
	_ = resp.Body.Close() // which also ends a read that has stalled
}

// buffer frees resp's connection by moving its body into memory, and reports
// whether that was short and quick enough. Either way the body stays whole.
func buffer(ctx context.Context, resp *http.Response) bool {
	if resp.Body == http.NoBody {
		return true
	}
	if resp.ContentLength > maxDrain || !wrappable(resp) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, maxDrainTime)
	defer cancel()
	// Interrupting the read would spoil the body, so it goes on.
	body, result := resp.Body, make(chan chunk, 1)
	go func() {
		data, err := io.ReadAll(io.LimitReader(body, maxDrain+1)) // the extra byte finds the end
		result <- chunk{data, err}
	}()
	select {
	case c := <-result:
		if c.err == nil && len(c.data) <= maxDrain {
			_ = body.Close()
			resp.Body = io.NopCloser(bytes.NewReader(c.data))
			return true
		}
		resp.Body = &peeked{body: body, seen: c.data, err: c.err}
	case <-ctx.Done():
		resp.Body = &peeked{body: body, pending: result}
	}
	return false
}
