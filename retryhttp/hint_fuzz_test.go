package retryhttp

import (
	"math"
	"math/big"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const fuzzDate = "Sun, 06 Nov 1994 08:49:37 GMT"

var waitSeeds = []string{
	"", "0", "120", " 5 ", "-1", "1.5", ".5", "1e9", "NaN", "Inf", "9223372036.9", "9223372037", "99999999999999999999", "6m0s", fuzzDate,
	"Sunday, 06-Nov-94 08:50:37 GMT", "Sun Nov  6 08:50:37 1994", "Fri, 31 Dec 9999 23:59:59 UTC", `"a\"";r=0;t=30, b;r=1`,
}

func FuzzRetryAfter(f *testing.F) {
	for _, seed := range waitSeeds {
		f.Add(seed)
	}
	decimal := regexp.MustCompile(`^([0-9]+\.?[0-9]*|\.[0-9]+)$`)
	now, _ := http.ParseTime(fuzzDate)
	f.Fuzz(func(t *testing.T, value string) {
		got, found := hintOf(http.Header{"Retry-After": {value}, "Date": {fuzzDate}})
		require.GreaterOrEqual(t, got, time.Duration(0))

		value = strings.TrimSpace(value)
		if decimal.MatchString(value) {
			seconds, _ := new(big.Rat).SetString(value)
			seconds.Mul(seconds, big.NewRat(1e9, 1))
			want := new(big.Int).Quo(seconds.Num(), seconds.Denom())
			if !want.IsInt64() {
				want.SetInt64(math.MaxInt64)
			}
			require.EqualValues(t, want.Int64(), got)
		} else if at, err := http.ParseTime(strings.ToUpper(value)); err == nil {
			require.Equal(t, max(0, at.Sub(now)), got)
		} else if !strings.Contains(value, ":") { // as every date does
			require.False(t, found)
		}
	})
}

func FuzzOtherWaits(f *testing.F) {
	for _, seed := range waitSeeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		wait, _ := hintOf(http.Header{"Retry-After-Ms": {value}})
		require.True(t, 0 <= wait && wait < math.MaxInt64, wait)

		wait, _ = hintOf(http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {value}, "Ratelimit": {value}})
		require.True(t, 0 <= wait && wait <= maxReset, wait)

		_, found := hintOf(http.Header{"X-Ratelimit-Remaining": {"1"}, "X-Ratelimit-Reset": {value}})
		require.False(t, found)
	})
}
