package httptests

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// A toxic is a fault that Toxiproxy applies to every connection.
type toxic struct {
	kind, stream, attributes string
}

func cutAfter(stream string, bytes int) toxic {
	return toxic{"limit_data", stream, fmt.Sprintf(`{"bytes": %d}`, bytes)}
}

// proxy starts a Toxiproxy in front of upstream, and returns its address.
func proxy(t *testing.T, upstream string, toxics ...toxic) string {
	api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p := toxiproxy.NewProxy(api, "proxy", "127.0.0.1:0", upstream)
	for _, x := range toxics {
		_, err := p.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "stream": %q, "attributes": %s}`, x.kind, x.stream, x.attributes)))
		require.NoError(t, err)
	}
	require.NoError(t, p.Start())
	t.Cleanup(p.Stop)
	return p.Listen
}

// A client counts its retries.
type client struct {
	*http.Client
	base    *http.Transport
	retries atomic.Int32
}

func newClient(t *testing.T, opts ...retry.Option) *client {
	c := &client{base: new(http.Transport)}
	t.Cleanup(c.base.CloseIdleConnections)
	count := retry.OnRetry(func(context.Context, retry.Event) { c.retries.Add(1) })
	policy := retry.MustPolicy(retry.Exponential(time.Millisecond, 20*time.Millisecond), count, retry.MustPolicy(opts...))
	c.Client = &http.Client{Transport: &retryhttp.Transport{Base: c.base, Policy: policy}}
	return c
}

// fetch sends a request and reads its response. headers are names and values.
func (c *client) fetch(method, url, body string, headers ...string) (status int, reply []byte, err error) {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := c.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	reply, err = io.ReadAll(resp.Body)
	return resp.StatusCode, reply, err
}

// noise returns n bytes that do not repeat, the same for the same seed.
func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}
