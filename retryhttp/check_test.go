package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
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
	for status, retried := range map[int]bool{200: false, 304: false, 401: true, 409: true, 500: false, 503: false} {
		attempts := 0
		transport := &retryhttp.Transport{Base: answering(&attempts, status, nil), Policy: quick(), Check: func(*http.Response) error {
			return retry.Transient(errRefused)
		}}
		send(transport, request(t, "POST", fakeURL, nil)).requireIs(t, status, "")
		require.Equal(t, attemptsIf(retried), attempts, status)
	}
}

// waitAfter returns how long one retry waits, under a schedule of 1 ms.
func waitAfter(t *testing.T, check func(*http.Response) error, headers ...string) (wait time.Duration, attempts int) {
	synctest.Test(t, func(t *testing.T) {
		policy := retry.MustPolicy(retry.MaxRetries(1), retry.Fixed(time.Millisecond), retry.NoJitter())
		start := time.Now()
		send(&retryhttp.Transport{Base: answering(&attempts, 429, nil, headers...), Policy: policy, Check: check}, request(t, "GET", fakeURL, nil)).requireIs(t, 429, "")
		wait = time.Since(start)
	})
	return wait, attempts
}

func TestRetryAfterSetsTheWait(t *testing.T) {
	const none = time.Millisecond
	const date = "Sun, 06 Nov 1994 08:49:30 GMT"
	for _, c := range []struct {
		value, date string
		want        time.Duration
	}{
		{"7", "", 7 * time.Second},
		{" 007\t", "", 7 * time.Second},
		{"Sun, 06 Nov 1994 08:49:37 GMT", date, 7 * time.Second},
		{"sun, 06 nov 1994 08:49:37 gmt", date, 7 * time.Second},
		{"Sunday, 06-Nov-94 08:49:37 GMT", date, 7 * time.Second},
		{"Sun Nov  6 08:49:37 1994", date, 7 * time.Second},
		{"Sat, 01 Jan 2000 00:00:07 GMT", "", 7 * time.Second}, // a bubble begins at midnight
		{"Sat, 01 Jan 2000 00:00:07 GMT", "today", 7 * time.Second},
		{"Sun, 06 Nov 1994 08:49:00 GMT", date, none},
		{"Sun, 06 Nov 1994 08:49:37 GMT", "", none},
		{"", "", none}, {"0", "", none}, {"-7", "", none}, {"+7", "", none}, {"1.5", "", none}, {"7s", "", none},
		{"0x10", "", none}, {"soon", "", none}, {"-99999999999999999999", "", none}, {"99999999999999999999x", "", none},
	} {
		wait, attempts := waitAfter(t, nil, "Retry-After", c.value, "Date", c.date)
		require.Equal(t, c.want, wait, "%q", c.value)
		require.Equal(t, 2, attempts)
	}
}

func TestAnEnormousRetryAfterReturnsTheResponseAtOnce(t *testing.T) {
	huge := []string{"9223372037", "18446744073709551616", strings.Repeat("9", 1000), "Fri, 31 Dec 9999 23:59:59 GMT"}
	for _, value := range huge {
		err := retryhttp.CheckStatus(&http.Response{StatusCode: 503, Header: header("Retry-After", value)})
		require.EqualValues(t, int64(math.MaxInt64), err.(*retryhttp.StatusError).RetryAfter()) //nolint:errorlint // it must come unwrapped
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, value := range append(huge, "86400") {
			s := p.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
				w.Header().Set("Retry-After", value)
				statuses(503)(w, r, n)
			})
			s.get(t).requireIs(t, 503, "reply 1")
		}
	})
}

func TestChecksOwnHintComesBeforeRetryAfter(t *testing.T) {
	for want, err := range map[time.Duration]error{7 * time.Second: errRefused, 2 * time.Second: retry.After(errRefused, 2*time.Second)} {
		wait, _ := waitAfter(t, func(*http.Response) error { return err }, "Retry-After", "7")
		require.Equal(t, want, wait)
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
