package retry_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// FuzzPolicyText reads its input as text and as JSON. Each either gives a short
// ErrInvalid and changes nothing, or gives a policy whose text reads back.
func FuzzPolicyText(f *testing.F) {
	for text := range wrongTexts {
		f.Add(text)
	}
	for _, text := range []string{
		cleanText, "retries=forever;jitter=50%,factor=1.5", `name="a\tb" backoff=fixed delay=0`,
		"Attempt_Timeout = 1S\r\nmaxRetryAfter=1h jitter=1ms", `{"retries": 3, "maxDelay": "1s"}`, `"retries=3"`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, input string) {
		for _, decode := range []func(*retry.Policy, []byte) error{(*retry.Policy).UnmarshalText, (*retry.Policy).UnmarshalJSON} {
			p := new(retry.Policy)
			if err := decode(p, []byte(input)); err != nil {
				require.ErrorIs(t, err, retry.ErrInvalid)
				require.Less(t, len(err.Error()), 600)
				require.NotContains(t, err.Error(), "\n")
				require.Empty(t, p.String())
			} else if text, err := p.MarshalText(); err == nil {
				requireSameSettings(t, p, parsed(t, string(text)))
			} else {
				require.Greater(t, len(p.String()), 4096)
			}
		}
	})
}
