package recipes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

var regional = retryhttp.NewClient(retry.MaxRetries(0), retry.AttemptTimeout(10*time.Second))

func failover(ctx context.Context, regions []string, send func(ctx context.Context, region string) (*http.Response, error)) (*http.Response, error) {
	due, failures := make([]time.Time, len(regions)), make([]error, len(regions))
	return retry.Retry(ctx, func(ctx context.Context) (*http.Response, error) {
		for i, region := range regions {
			if time.Now().Before(due[i]) {
				continue
			}
			resp, err := send(ctx, region)
			if err == nil {
				if err = retryhttp.CheckStatus(resp); err == nil {
					return resp, nil
				}
				resp.Body.Close()
			}
			if retry.IsPermanent(err) {
				return nil, err // a POST that may have arrived must not go to another region
			}
			if status, ok := errors.AsType[*retryhttp.StatusError](err); ok {
				due[i] = time.Now().Add(status.RetryAfter())
			}
			failures[i] = err
		}
		// Only the text is kept: the longest of the regions' hints would hold up all of them.
		err := errors.New("no region answered: " + errors.Join(failures...).Error())
		return nil, retry.After(err, time.Until(slices.MinFunc(due, time.Time.Compare)))
	})
}

// A region gives each of its answers in turn, and then 200.
type region struct {
	answers  []answer
	requests atomic.Int32
}

type answer struct {
	status     int
	retryAfter string
}

func (r *region) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	n := int(r.requests.Add(1))
	if n > len(r.answers) {
		return
	}
	a := r.answers[n-1]
	if a.status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Retry-After", a.retryAfter)
	w.WriteHeader(a.status)
}

func TestFailover(t *testing.T) {
	t.Parallel()
	lost, down := answer{}, answer{status: 503}
	for name, c := range map[string]struct {
		method     string
		east, west []answer
		requests   [2]int32
		wantErr    string
	}{
		"the first region answers":           {"GET", nil, nil, [2]int32{1, 0}, ""},
		"a lost connection moves on":         {"GET", []answer{lost}, nil, [2]int32{1, 1}, ""},
		"a hint does not hold up the next":   {"GET", []answer{{429, "3600"}}, nil, [2]int32{1, 1}, ""},
		"nor the next one's retries":         {"GET", []answer{{429, "3600"}}, []answer{down, down}, [2]int32{1, 3}, ""},
		"the shortest hint is waited for":    {"GET", []answer{{429, "3600"}}, []answer{{429, "1"}}, [2]int32{1, 2}, ""},
		"hints that are all too long end it": {"GET", []answer{{429, "3600"}}, []answer{{503, "3600"}}, [2]int32{1, 1}, "503"},
		"a POST that was refused moves on":   {"POST", []answer{{429, "3600"}}, nil, [2]int32{1, 1}, ""},
		"a POST that got a 504 does not":     {"POST", []answer{{status: 504}}, nil, [2]int32{1, 0}, "504"},
		"nor does one whose answer was lost": {"POST", []answer{lost}, nil, [2]int32{1, 0}, "Post"},
	} {
		t.Run(name, func(t *testing.T) {
			east, west := &region{answers: c.east}, &region{answers: c.west}
			var urls []string
			for _, r := range []*region{east, west} {
				server := httptest.NewServer(r)
				defer server.Close()
				urls = append(urls, server.URL)
			}
			resp, err := failover(t.Context(), urls, func(ctx context.Context, region string) (*http.Response, error) {
				req, err := http.NewRequestWithContext(ctx, c.method, region+"/orders", nil)
				require.NoError(t, err)
				return regional.Do(req)
			})
			require.Equal(t, c.requests, [2]int32{east.requests.Load(), west.requests.Load()}, fmt.Sprint(err))
			if c.wantErr != "" {
				require.ErrorContains(t, err, c.wantErr)
				return
			}
			require.NoError(t, err)
			defer resp.Body.Close()
			_, err = io.ReadAll(resp.Body)
			require.NoError(t, err)
			require.Equal(t, http.StatusOK, resp.StatusCode)
		})
	}
}
