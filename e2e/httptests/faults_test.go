package httptests

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/e2e/internal/servers"
)

// A ledger applies each POST that arrives whole, unless its key is known.
type ledger struct {
	mu      sync.Mutex
	arrived map[string]int // by path
	applied map[string]int
	keys    map[string]bool
}

func (l *ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrived[r.URL.Path]++
	if key := r.Header.Get("Idempotency-Key"); key == "" || !l.keys[key] {
		l.keys[key] = true
		l.applied[r.URL.Path]++
	}
	w.WriteHeader(http.StatusCreated)
}

func TestAThousandRequestsUnderFaults(t *testing.T) {
	t.Parallel()
	book := &ledger{arrived: map[string]int{}, applied: map[string]int{}, keys: map[string]bool{}}
	backend := httptest.NewServer(book)
	defer backend.Close()
	nginx := servers.Nginx(t, "", "location /pay/ { proxy_pass "+backend.URL+"; }")
	files := [][]byte{noise(1, 100), noise(2, 20_000), noise(3, 150_000)}
	for i, content := range files {
		nginx.Put(fmt.Sprint("file", i), content)
	}

	// Each new connection takes the next route. All of them fail sooner or later.
	routes := []string{
		proxy(t, nginx.Addr, cutAfter("downstream", 60_000)),
		proxy(t, nginx.Addr, toxic{"reset_peer", "downstream", `{"timeout": 0}`}),
		proxy(t, nginx.Addr, cutAfter("upstream", 3_000)),
		proxy(t, nginx.Addr, cutAfter("downstream", 40)),
		proxy(t, nginx.Addr, cutAfter("downstream", 5_000)),
		proxy(t, nginx.Addr, toxic{"reset_peer", "upstream", `{"timeout": 0}`}),
		proxy(t, nginx.Addr, cutAfter("downstream", 200_000)),
		proxy(t, nginx.Addr, toxic{"timeout", "downstream", `{"timeout": 0}`}), // stalls
	}
	c := newClient(t, retry.MaxRetries(100), retry.AttemptTimeout(300*time.Millisecond))
	var dials atomic.Int32
	c.base.MaxIdleConnsPerHost = 32
	c.base.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, routes[int(dials.Add(1))%len(routes)])
	}

	const requests = 1000
	url, payment := "http://"+nginx.Addr, strings.Repeat("x", 500)
	confirmed := make([]bool, requests)
	var next atomic.Int32
	var workers sync.WaitGroup
	for range 32 {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < requests; i = next.Add(1) - 1 {
				switch pay := fmt.Sprint(url, "/pay/", i); i % 4 {
				case 0:
					status, _, err := c.fetch("POST", pay, payment)
					confirmed[i] = status == http.StatusCreated
					assert.True(t, confirmed[i] || retry.IsPermanent(err), "POST %d: %d, %v", i, status, err)
				case 1:
					status, _, err := c.fetch("POST", pay, payment, "Idempotency-Key", fmt.Sprintf(`"%d"`, i))
					confirmed[i] = assert.Equal(t, http.StatusCreated, status, "keyed POST %d: %v", i, err)
				default:
					_, body, err := c.fetch("GET", fmt.Sprint(url, "/file", i%3), "")
					assert.True(t, err == nil && bytes.Equal(files[i%3], body), "GET %d: %d bytes, %v", i, len(body), err)
				}
			}
		})
	}
	workers.Wait()
	backend.Close()

	var lostReplies, resent int
	for i, ok := range confirmed {
		path := fmt.Sprint("/pay/", i)
		require.LessOrEqual(t, book.applied[path], 1, path)
		if ok {
			require.Equal(t, 1, book.applied[path], path)
		} else {
			lostReplies += book.applied[path]
		}
		resent += max(0, book.arrived[path]-1)
	}
	t.Logf("%d retries, %d connections, %d POSTs applied whose reply was lost, %d repeats of keyed POSTs", c.retries.Load(), dials.Load(), lostReplies, resent)
	require.Positive(t, lostReplies, "the faults never set the trap")
	require.Positive(t, resent)
}
