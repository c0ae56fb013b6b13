package retryhttp_test

import (
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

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
		{"20.0", "", 20 * time.Second},
		{".25", "", 250 * time.Millisecond},
		{"Sun, 06 Nov 1994 08:49:37 UTC", date, 7 * time.Second},
		{"Sun, 06 Nov 1994 08:49:37 +0000", date, 7 * time.Second},
		{"1994-11-06T09:49:37+01:00", date, 7 * time.Second},
		{" 007\t", "", 7 * time.Second},
		{"Sun, 06 Nov 1994 08:49:37 GMT", date, 7 * time.Second},
		{"sun, 06 nov 1994 08:49:37 gmt", date, 7 * time.Second},
		{"Sunday, 06-Nov-94 08:49:37 GMT", date, 7 * time.Second},
		{"Sun Nov  6 08:49:37 1994", date, 7 * time.Second},
		{"Sat, 01 Jan 2000 00:00:07 GMT", "", 7 * time.Second}, // a bubble begins at midnight
		{"Sat, 01 Jan 2000 00:00:07 GMT", "today", 7 * time.Second},
		{"Sun, 06 Nov 1994 08:49:00 GMT", date, none},
		{"Sun, 06 Nov 1994 08:49:37 GMT", "", none},
		{"", "", none}, {"0", "", none}, {"-7", "", none}, {"+7", "", none}, {"NaN", "", none}, {"Inf", "", none}, {"1e3", "", none}, {".", "", none}, {"1.2.3", "", none}, {"7s", "", none},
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

func TestEachProvidersWaitIsObeyed(t *testing.T) {
	const none, s = time.Millisecond, time.Second
	const left, reset = "X-RateLimit-Remaining", "X-RateLimit-Reset"
	const date = "Tue, 14 Nov 2023 22:13:20 GMT" // 1700000000
	for name, c := range map[string]struct {
		want    time.Duration
		headers []string
	}{
		"milliseconds first":   {1500500 * time.Microsecond, []string{"retry-after-ms", "1500.5", "Retry-After", "9"}},
		"Azure's milliseconds": {2 * s, []string{"x-ms-retry-after-ms", "2000", "Retry-After", "9"}},
		"NaN milliseconds":     {9 * s, []string{"retry-after-ms", "NaN", "Retry-After", "9"}},
		"absurd milliseconds":  {9 * s, []string{"retry-after-ms", strings.Repeat("9", 30), "Retry-After", "9"}},
		"Retry-After second":   {9 * s, []string{"Retry-After", "9", left, "0", reset, "30"}},
		"a Unix time":          {30 * s, []string{left, "0", reset, "1700000030", "Date", date}},
		"in milliseconds":      {30 * s, []string{left, "0", reset, "1700000030000", "Date", date}},
		"a Unix time past":     {none, []string{left, "0", reset, "1699999999", "Date", date}},
		"seconds from now":     {30 * s, []string{"RateLimit-Remaining", "0", "RateLimit-Reset", "30"}},
		"with a hyphen":        {30 * s, []string{"X-Rate-Limit-Remaining", "0", "X-Rate-Limit-Reset", "30"}},
		"some remaining":       {none, []string{left, "1", reset, "30"}},
		"no count":             {none, []string{reset, "30"}},
		"an absurd reset":      {none, []string{left, "0", reset, strings.Repeat("9", 30)}},
		"a negative reset":     {none, []string{left, "0", reset, "-5s"}},
		"an infinite reset":    {none, []string{left, "0", reset, "+Inf"}},
		"OpenAI":               {62 * s, []string{left + "-Requests", "3", reset + "-Requests", "4m", left + "-Tokens", "0", reset + "-Tokens", "1m2s"}},
		"Anthropic": {10 * s, []string{
			"anthropic-ratelimit-tokens-remaining", "0", "anthropic-ratelimit-tokens-reset", "2023-11-14T22:13:30Z", "Date", date,
		}},
		"the draft's list":       {40 * s, []string{"RateLimit", `"a";r=0;t=30, "b"; r=0; t=40, "c";r=5;t=50`}},
		"separators in a name":   {30 * s, []string{"RateLimit", `"a\",;r=0;t=99;";r=0;t=30`}},
		"the draft's older form": {30 * s, []string{"RateLimit", "limit=100, remaining=0, reset=30"}},
	} {
		wait, _ := waitAfter(t, nil, c.headers...)
		require.Equal(t, c.want, wait, name)
	}
}
