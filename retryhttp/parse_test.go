package retryhttp

import (
	"fmt"
	"math"
	"math/big"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzRetryAfter(f *testing.F) {
	const date = "Sun, 06 Nov 1994 08:49:37 GMT"
	for _, seed := range []string{
		"", "0", "120", " 5 ", "-1", "1.5", "9223372036", "9223372037", "99999999999999999999", date,
		"Sunday, 06-Nov-94 08:50:37 GMT", "Sun Nov  6 08:50:37 1994", "Fri, 31 Dec 9999 23:59:59 GMT",
	} {
		f.Add(seed, date)
	}
	digits := regexp.MustCompile(`^[0-9]+$`)
	f.Fuzz(func(t *testing.T, value, date string) {
		got := retryAfter(http.Header{"Retry-After": {value}, "Date": {date}})
		require.GreaterOrEqual(t, got, time.Duration(0))

		if value = strings.TrimSpace(value); digits.MatchString(value) {
			want, _ := new(big.Int).SetString(value, 10)
			if !want.Mul(want, big.NewInt(1e9)).IsInt64() {
				want.SetInt64(math.MaxInt64)
			}
			require.EqualValues(t, want.Int64(), got)
			return
		}
		at, err := http.ParseTime(strings.ToUpper(value))
		if err != nil {
			require.Zero(t, got)
		} else if now, err := http.ParseTime(strings.ToUpper(date)); err == nil {
			require.Equal(t, max(0, at.Sub(now)), got)
		}
	})
}

func FuzzContentRange(f *testing.F) {
	for _, seed := range []string{
		"bytes 0-0/1", "bytes 5-9/10", " Bytes  5 - 9 / 010 ", "bytes 5-10/10", "bytes 6-5/10", "bytes 5-9/*", "bytes */10",
		"bytes -5-9/10", "bytes +5-9/10", "bytes=5-9/10", "items 5-9/10", "bytes 5-9/10, 1-2/10", "",
		"bytes 0-9223372036854775806/9223372036854775807", "bytes 0-9223372036854775807/9223372036854775808",
	} {
		f.Add(seed)
	}
	const number = `[\s\v\x{85}\p{Z}]*([0-9]+)[\s\v\x{85}\p{Z}]*`
	grammar := regexp.MustCompile(`^(?i:bytes) ` + number + `-` + number + `/` + number + `$`)
	f.Fuzz(func(t *testing.T, text string) {
		var want span
		if m := grammar.FindStringSubmatch(strings.TrimSpace(text)); m != nil {
			var first, last, size int64
			_, err := fmt.Sscanf(strings.Join(m[1:], " "), "%d %d %d", &first, &last, &size)
			if err == nil && first <= last && last < size {
				want = span{first, last + 1, size}
			}
		}
		got, ok := parseContentRange(text)
		require.Equal(t, want, got)
		require.Equal(t, want != span{}, ok)
	})
}
