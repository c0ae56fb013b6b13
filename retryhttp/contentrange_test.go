package retryhttp

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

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
