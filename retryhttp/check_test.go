package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

var errRefused = errors.New("refused by Check")

func TestCheckReadsTheStartOfABodyAndTheCallerGetsItAll(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, size := range []int{0, 10, 64 << 10, 200 << 10} {
			for _, timeout := range []time.Duration{0, time.Hour} {
				page := noise(1, size)
				s := p.serve(t, func(w http.ResponseWriter, _ *http.Request, _ int) { fmt.Fprint(w, page) })
				s.transport.Policy = quick(retry.AttemptTimeout(timeout))
				var seen []string
				s.transport.Check = func(resp *http.Response) error {
					start, err := io.ReadAll(resp.Body)
					rest, _ := io.ReadAll(resp.Body)
					seen = append(seen, string(start)+string(rest))
					require.NoError(t, errors.Join(err, resp.Body.Close()))
					resp.Body = io.NopCloser(strings.NewReader(string(start)))
					return errRefused
				}
				s.get(t).requireIs(t, 200, page)
				requireAllAre(t, page[:min(size, 64<<10)], 3, seen)
			}
		}
	})
}

func TestAReadErrorThatCheckMetReachesTheCaller(t *testing.T) {
	base := answering(new(int), 200, func() io.ReadCloser { return io.NopCloser(iotest.TimeoutReader(strings.NewReader("start"))) })
	got := send(&retryhttp.Transport{Base: base, Check: func(resp *http.Response) error {
		_, _ = io.ReadAll(resp.Body)
		return nil
	}}, request(t, "GET", fakeURL, nil))
	require.Equal(t, "start", got.body)
	require.ErrorIs(t, got.readErr, iotest.ErrTimeout)
}

func TestAnAttemptTimeoutEndsChecksReadButNotTheCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := answering(new(int), 200, func() io.ReadCloser {
			body, feed := io.Pipe()
			go func() {
				fmt.Fprint(feed, "early ")
				time.Sleep(time.Minute)
				fmt.Fprint(feed, "late")
				feed.Close()
			}()
			return body
		})
		var checked []time.Duration
		start := time.Now()
		send(&retryhttp.Transport{Base: base, Policy: quick(retry.AttemptTimeout(time.Second)), Check: func(resp *http.Response) error {
			_, _ = io.ReadAll(resp.Body)
			_, err := io.ReadAll(resp.Body)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			checked = append(checked, time.Since(start))
			return err
		}}, request(t, "GET", fakeURL, nil)).requireIs(t, 200, "early late")
		require.Equal(t, []time.Duration{time.Second, 2250 * time.Millisecond, 3500 * time.Millisecond}, checked)
	})
}

func TestCheckNeverCausesAnUnsafeRepeat(t *testing.T) {
	for status, retried := range map[int]bool{200: false, 304: false, 401: true, 409: true, 408: false, 499: false, 529: true, 500: false, 503: false} {
		attempts := 0
		transport := &retryhttp.Transport{Base: answering(&attempts, status, nil), Policy: quick(), Check: func(*http.Response) error {
			return retry.Transient(errRefused)
		}}
		send(transport, request(t, "POST", fakeURL, nil)).requireIs(t, status, "")
		require.Equal(t, attemptsIf(retried), attempts, status)
	}
}

func TestAStalledErrorBodyThatCheckReadsDelaysARetryByUnderASecond(t *testing.T) {
	for _, timeout := range []time.Duration{0, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			var sent []time.Duration
			start := time.Now()
			base := answering(new(int), 503, func() io.ReadCloser {
				sent = append(sent, time.Since(start))
				body, feed := io.Pipe()
				time.AfterFunc(time.Minute, func() {
					fmt.Fprint(feed, "late")
					feed.Close()
				})
				return body
			})
			transport := &retryhttp.Transport{Base: base, Policy: quick(retry.AttemptTimeout(timeout)), Check: func(resp *http.Response) error {
				_, _ = io.ReadAll(resp.Body)
				return retryhttp.CheckStatus(resp)
			}}
			send(transport, request(t, "GET", fakeURL, nil)).requireIs(t, 503, "late")
			require.Equal(t, []time.Duration{0, 750 * time.Millisecond, 1500 * time.Millisecond}, sent)
		})
	}
}

func TestCheckAlwaysSeesTheRequest(t *testing.T) {
	base := fake(func(*http.Request) (*http.Response, error) { return &http.Response{StatusCode: 200}, nil })
	req := request(t, "GET", fakeURL, nil)
	var seen *http.Request
	send(&retryhttp.Transport{Base: base, Check: func(resp *http.Response) error {
		seen = resp.Request
		return nil
	}}, req).requireIs(t, 200, "")
	require.Same(t, req, seen)
}
