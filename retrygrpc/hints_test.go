package retrygrpc

import (
	"math"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzPushback(f *testing.F) {
	for _, seed := range []string{
		"0", "1", "250", "+5", "-0", "007", "-1", "", " 5", "5 ", "1.5", "1e3", "0x10", "1_000", "٣", "1,2", "1\n2", "\n",
		"2147483647", "2147483648", "-2147483648", "9223372036855", "99999999999999999999",
	} {
		f.Add(seed)
	}
	integer := regexp.MustCompile(`^[+-]?[0-9]+$`)
	f.Fuzz(func(t *testing.T, lines string) {
		hint, ok := pushback(strings.Split(lines, "\n"))

		ms, _ := new(big.Int).SetString(lines, 10)
		valid := integer.MatchString(lines) && ms.Sign() >= 0 && ms.Cmp(big.NewInt(math.MaxInt32)) <= 0
		require.Equal(t, valid, ok)
		if valid {
			require.Equal(t, ms.Int64(), hint.Milliseconds())
			require.Zero(t, hint%time.Millisecond)
		} else {
			require.Zero(t, hint)
		}
	})
}
