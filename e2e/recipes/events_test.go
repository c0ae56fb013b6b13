package recipes

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

type event struct{ ID, Data string }

// Seq does the retrying. StallTimeout must be longer than the server's heartbeat.
var streams = &retryhttp.Transport{Policy: retry.MustPolicy(retry.MaxRetries(0)), StallTimeout: time.Minute}

func subscribe(ctx context.Context, client *http.Client, url string) iter.Seq2[event, error] {
	return retry.Seq(ctx, func(ctx context.Context, last *event) iter.Seq2[event, error] {
		return func(yield func(event, error) bool) {
			if err := stream(ctx, client, url, last, yield); err != nil {
				yield(event{}, err)
			}
		}
	}, retry.Forever())
}

func stream(ctx context.Context, client *http.Client, url string, last *event, yield func(event, error) bool) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return retry.Permanent(err)
	}
	req.Header.Set("Accept", "text/event-stream")
	if last != nil {
		req.Header.Set("Last-Event-ID", last.ID)
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch err := retryhttp.CheckStatus(resp); {
	case err != nil:
		return err // with the server's hint
	case resp.StatusCode == http.StatusNoContent:
		return nil // the server's way to end the stream
	case resp.StatusCode != http.StatusOK:
		return retry.Permanent(errors.New(resp.Status))
	}
	return readEvents(resp.Body, req.Header.Get("Last-Event-ID"), yield)
}

// readEvents yields each whole event in body. An event with no ID keeps the one
// before it. The end of the body is an error, since it asks for a reconnection.
func readEvents(body io.Reader, id string, yield func(event, error) bool) error {
	var data []string
	for lines := bufio.NewReader(body); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return fmt.Errorf("event stream: %w", err)
		}
		line = strings.TrimRight(line, "\r\n")
		field, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimPrefix(value, " "); {
		case field == "id":
			id = value
		case field == "data":
			data = append(data, value)
		case line == "" && data != nil:
			if !yield(event{id, strings.Join(data, "\n")}, nil) {
				return nil
			}
			data = nil
		}
	}
}

// streamClient returns the recipe's client, with a short StallTimeout.
func streamClient(server *httptest.Server) *http.Client {
	return &http.Client{Transport: &retryhttp.Transport{Base: server.Client().Transport, Policy: streams.Policy, StallTimeout: streams.StallTimeout / 200}}
}

func TestEventsArriveOnceAndInOrderThroughEveryBreak(t *testing.T) {
	t.Parallel()
	const total = 200
	var connections atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := connections.Add(1)
		last, _ := strconv.Atoi(r.Header.Get("Last-Event-ID"))
		switch {
		case last == total:
			w.WriteHeader(http.StatusNoContent)
			return
		case n%4 == 0:
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var rest strings.Builder
		for id := last + 1; id <= total; id++ {
			fmt.Fprintf(&rest, ": heartbeat\n\nid: %d\r\ndata: number\ndata: %d\n\n", id, id)
		}
		// It ends anywhere, in the middle of an event too.
		_, _ = io.WriteString(w, rest.String()[:min(rest.Len(), 500+rand.New(rand.NewPCG(uint64(n), 0)).IntN(1000))])
		_ = http.NewResponseController(w).Flush()
		switch n % 4 {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			<-r.Context().Done()
		}
	}))
	defer server.Close()

	got := 0
	for e, err := range subscribe(t.Context(), streamClient(server), server.URL) {
		require.NoError(t, err)
		got++
		require.Equal(t, event{fmt.Sprint(got), fmt.Sprint("number\n", got)}, e)
	}
	require.Equal(t, total, got)
	require.Greater(t, connections.Load(), int32(4))
}

func TestAStreamThatIsRefusedEndsWithOneError(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	var errs []error
	for _, err := range subscribe(t.Context(), streamClient(server), server.URL) {
		errs = append(errs, err)
	}
	require.Len(t, errs, 1)
	require.EqualError(t, errs[0], "404 Not Found")
}
