package retry_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry"
)

const cleanText = "retries=8 backoff=exponential delay=200ms max-delay=10s jitter=full max-elapsed=2m0s name=Pay"

func parsed(t testing.TB, text string) *retry.Policy {
	t.Helper()
	p, err := retry.ParsePolicy(text)
	require.NoError(t, err)
	return p
}

func TestEachKeyActsAsItsOption(t *testing.T) {
	for text, option := range map[string]retry.Option{
		"":                                     nil,
		"retries=0":                            retry.MaxRetries(0),
		"retries=forever":                      retry.Forever(),
		"backoff=linear delay=1s max-delay=3s": retry.Linear(time.Second, 3*time.Second),
		"max-delay=3s delay=1s backoff=exponential": retry.Exponential(time.Second, 3*time.Second),
		"backoff=fixed delay=0":                     retry.Fixed(0),
		"factor=1.5":                                retry.Factor(1.5),
		"jitter=none":                               retry.NoJitter(),
		"jitter=full":                               retry.FullJitter(),
		"jitter=decorrelated":                       retry.DecorrelatedJitter(),
		"jitter=0.5":                                retry.Jitter(0.5),
		"jitter=10 %":                               retry.Jitter(0.1),
		"jitter=25%":                                retry.Jitter(0.25),
		"jitter=50ms":                               retry.AddedJitter(50 * time.Millisecond),
		"max-elapsed=1s":                            retry.MaxElapsed(time.Second),
		"max-elapsed=-1s":                           retry.MaxElapsed(-time.Second),
		"attempt-timeout=1s":                        retry.AttemptTimeout(time.Second),
		"max-retry-after=1s":                        retry.MaxRetryAfter(time.Second),
		"name=Pay":                                  retry.Name("Pay"),
		`name="a, b=c"`:                             retry.Name("a, b=c"),
		`name='a b'`:                                retry.Name("a b"),
	} {
		t.Run(text, func(t *testing.T) {
			got, want := parsed(t, text), retry.MustPolicy(option)
			assert.Equal(t, want.String(), got.String())
			assert.Equal(t, traceOf(t, want), traceOf(t, got))
		})
	}
}

// traceOf returns the events of a seeded call that fails ten times, once with a hint.
func traceOf(t *testing.T, p *retry.Policy) (events []retry.Event) {
	synctest.Test(t, func(t *testing.T) {
		record := func(_ context.Context, e retry.Event) {
			e.Err = nil
			events = append(events, e)
		}
		_ = retry.Do(t.Context(), func(ctx context.Context) error {
			if _, limited := ctx.Deadline(); limited {
				<-ctx.Done()
			}
			switch len(events) {
			case 4:
				return retry.After(errors.ErrUnsupported, 2*time.Second)
			case 10:
				return nil
			}
			return errors.ErrUnsupported
		}, p, retry.Seed(1), retry.OnRetry(record), retry.OnDone(record))
	})
	return events
}

func TestTextAsPeopleTypeItReadsAsCleanText(t *testing.T) {
	for name, text := range map[string]string{
		"clean":       cleanText,
		"upper case":  strings.Replace(strings.ToUpper(cleanText), "PAY", "Pay", 1),
		"underscores": strings.ReplaceAll(cleanText, "-", "_"),
		"camel case":  strings.NewReplacer("-d", "D", "-e", "E").Replace(cleanText),
		"spaced":      " " + strings.ReplaceAll(cleanText, "=", " =\t") + " ",
		"commas":      strings.ReplaceAll(cleanText, " ", ", ") + ",",
		"semicolons":  strings.ReplaceAll(cleanText, " ", ";"),
		"Windows":     "\uFEFF" + strings.ReplaceAll(cleanText, " ", "\r\n") + "\r\n",
		"old Mac":     strings.ReplaceAll(cleanText, " ", "\r"),
		"no-break":    strings.ReplaceAll(cleanText, " ", "\u00a0"),
		"quoted":      strings.NewReplacer("200ms", `"200ms"`, "Pay", "'Pay'").Replace(cleanText),
		"units":       strings.NewReplacer("200ms", "200 ms", "10s", "10\u00a0S", "2m0s", "1 m 60 s").Replace(cleanText),
		"max-retries": "Max_" + cleanText,
		"comments":    "; delay=1h\n# tuned\n" + strings.ReplaceAll(cleanText, " ", " # was 1\n  ;factor=9\n") + " // end",
		"at 4 KiB":    cleanText + strings.Repeat(" ", 4096-len(cleanText)),
	} {
		assert.Equal(t, cleanText, parsed(t, text).String(), name)
	}
}

var wrongTexts = map[string]string{
	"retrys=3":                     `unknown key "retrys": want retries, backoff,`,
	"retries=3 Retries=4":          "retries is given twice",
	"max_delay=1s max-delay=1s":    "max-delay is given twice",
	"name=a name=b":                "name is given twice",
	"retries=-1":                   `retries="-1": want a whole number from 0, or forever`,
	"retries=2.5":                  `retries="2.5": want a whole number`,
	"retries=99999999999999999999": "want a whole number",
	"retries=1,000":                `"000", after the value of "retries", is not key=value`,
	"factor=1,5":                   `"5", after the value of "factor", is not key=value`,
	"delay=200":                    `delay="200": want a duration with a unit`,
	"delay=1 5s":                   `delay="1 5s": want a duration`,
	"delay=1 .5s":                  "want a duration",
	"delay=1 m s":                  "want a duration",
	"delay=2 days":                 `delay="2 days": want a duration with a unit, such as 200ms`,
	"retries=1 000":                "want a whole number",
	"retries=1 max-retries=2":      "retries is given twice",
	"name=Pay now":                 "needs quotes",
	"delay=-1s":                    "not negative",
	"delay=0s":                     "delay 0s: it must be above zero, unless backoff is fixed",
	"max-delay=0s":                 "above zero",
	"backoff=fixed max-delay=0":    `max-delay="0": want a duration`,
	"max-delay=-1s":                "above zero",
	"delay=2s max-delay=1s":        "max-delay=1s is below delay=2s",
	"max-elapsed=1d":               `max-elapsed="1d": want a duration`,
	"attempt-timeout=-1s":          "attempt-timeout",
	"backoff=random":               "want exponential, linear or fixed",
	"factor=0.5":                   "want a number from 1",
	"factor=two":                   "want a number from 1",
	"factor=NaN":                   "want a number from 1",
	"factor=inf":                   "want a number from 1",
	"jitter=50":                    `jitter="50": want none, full, decorrelated, a fraction`,
	"jitter=150%":                  "want none",
	`jitter=""`:                    "want none",
	"retries":                      `"retries" is not key=value`,
	"retries: 3":                   `"retries:" is not key=value`,
	"retries=":                     `"retries" has no value`,
	"name=\nretries=3":             `"name" has no value`,
	"=3":                           "no key before",
	`name="open`:                   "no closing quote",
	`name='open`:                   "no closing quote",
	strings.Repeat("x", 4000):      "is not key=value",
	strings.Repeat("x", 99) + "=1": "unknown key",
	strings.Repeat(" ", 4097):      "4097 bytes, over the limit of 4 KiB",
}

func TestWrongTextNamesItsCauseAndChangesNothing(t *testing.T) {
	for text, want := range wrongTexts {
		p, err := retry.ParsePolicy(text)
		assert.Nil(t, p)
		require.ErrorIs(t, err, retry.ErrInvalid, text)
		assert.ErrorContains(t, err, want)
		assert.Less(t, len(err.Error()), 200, err)
		assert.NotContains(t, err.Error(), "\n")

		target := parsed(t, cleanText)
		require.ErrorIs(t, target.UnmarshalText([]byte(text)), retry.ErrInvalid, text)
		assert.Equal(t, cleanText, target.String())
	}
}

func TestTextLeavesTheOtherSettings(t *testing.T) {
	code := retry.Linear(time.Second, 10*time.Second)
	for _, c := range []struct {
		under       retry.Option
		text        string
		first, last time.Duration // after attempts 1 and 1,000
	}{
		{code, "retries=1", time.Second, 10 * time.Second},
		{code, "delay=2s", 2 * time.Second, 10 * time.Second},
		{code, "delay=1m", time.Minute, time.Minute},
		{code, "max-delay=1m", time.Second, time.Minute},
		{code, "max-delay=5ms", 5 * time.Millisecond, 5 * time.Millisecond},
		{code, "backoff=fixed", time.Second, time.Second},
		{nil, "delay=1m", time.Minute, time.Minute},
		{nil, "max-delay=5ms", 5 * time.Millisecond, 5 * time.Millisecond},
		{nil, "backoff=linear", 100 * time.Millisecond, 30 * time.Second},
		{parsed(t, "delay=1m"), "delay=1s", time.Second, 30 * time.Second},
		{retry.Fixed(time.Second), "backoff=exponential", time.Second, 30 * time.Second},
		{retry.Fixed(time.Second), "delay=1h", time.Hour, time.Hour},
	} {
		decoded := retry.MustPolicy(c.under, retry.NoJitter())
		require.NoError(t, decoded.UnmarshalText([]byte(c.text)))
		for _, p := range []*retry.Policy{decoded, retry.MustPolicy(c.under, retry.NoJitter(), parsed(t, c.text))} {
			assert.Equal(t, c.first, p.Delay(1), c.text)
			assert.Equal(t, c.last, p.Delay(1000), c.text)
		}
	}
}

func TestAGrowingBackoffOverAZeroDelayIsInvalid(t *testing.T) {
	err := retry.Do(t.Context(), func(context.Context) error { return nil }, retry.Fixed(0), parsed(t, "backoff=linear"))
	assert.ErrorIs(t, err, retry.ErrInvalid)
}

func TestADelayThatCannotChangeABackoffFunctionIsRefused(t *testing.T) {
	p := retry.MustPolicy(retry.Backoff(func(int) time.Duration { return time.Hour }))
	assert.Empty(t, p.String())
	assert.ErrorContains(t, p.UnmarshalText([]byte("delay=1s")), "cannot change a Backoff function")

	require.NoError(t, p.UnmarshalText([]byte("retries=2")))
	assert.Equal(t, time.Hour, p.Delay(1))
	require.NoError(t, p.UnmarshalText([]byte("backoff=fixed delay=1s")))
	assert.Equal(t, time.Second, p.Delay(1))
}

func TestStringParsesBackToTheSameSettings(t *testing.T) {
	duration := func(t *rapid.T, least time.Duration) time.Duration {
		return time.Duration(rapid.Int64Min(int64(least)).Draw(t, "duration"))
	}
	option := rapid.Custom(func(t *rapid.T) retry.Option {
		base := duration(t, 1)
		return rapid.SampledFrom([]retry.Option{
			retry.MaxRetries(rapid.IntMin(0).Draw(t, "retries")), retry.Forever(),
			retry.Exponential(base, duration(t, base)), retry.Linear(base, duration(t, base)), retry.Fixed(duration(t, 0)),
			retry.Factor(rapid.Float64Range(1, math.MaxFloat64).Draw(t, "factor")),
			retry.NoJitter(), retry.FullJitter(), retry.DecorrelatedJitter(),
			retry.Jitter(rapid.Float64Range(0, 1).Draw(t, "fraction")), retry.AddedJitter(duration(t, 0)),
			retry.MaxElapsed(duration(t, math.MinInt64)), retry.AttemptTimeout(duration(t, 0)), retry.MaxRetryAfter(duration(t, 0)),
			retry.Name(rapid.String().Draw(t, "name")), retry.Name(string(rapid.SliceOf(rapid.Byte()).Draw(t, "raw name"))),
		}).Draw(t, "option")
	})
	rapid.Check(t, func(t *rapid.T) {
		p := retry.MustPolicy(rapid.SliceOfN(option, 0, 12).Draw(t, "options")...)
		back, err := retry.ParsePolicy(p.String())
		require.NoError(t, err, p.String())
		requireSameSettings(t, p, back)
	})
}

// requireSameSettings compares two policies by their text and by what they do.
func requireSameSettings(t require.TestingT, want, got *retry.Policy) {
	require.Equal(t, want.String(), got.String())
	require.Equal(t, want.AttemptTimeout(), got.AttemptTimeout())
	require.Equal(t, want.NamesLimit(), got.NamesLimit())
	want, got = retry.MustPolicy(want, retry.Seed(1)), retry.MustPolicy(got, retry.Seed(1))
	for _, attempt := range []int{1, 2, 7, 1000} {
		require.Equal(t, want.Delay(attempt), got.Delay(attempt))
	}
	nameIn := func(p *retry.Policy) (name string) {
		_, _ = retry.NewLoop(context.Background(), p, retry.OnDone(func(_ context.Context, e retry.Event) { name = e.Name })).Decide(nil)
		return name
	}
	require.Equal(t, nameIn(want), nameIn(got))
}

// Programs have stored what String wrote, so this text must never read otherwise.
func TestTextThatAnEarlierReleaseWroteReadsTheSame(t *testing.T) {
	for _, text := range []string{
		"retries=forever backoff=linear delay=1.5µs max-delay=2562047h47m16.854775807s factor=1e+21 jitter=5e-324",
		"retries=0 backoff=fixed delay=0s jitter=1m30s max-elapsed=-1ns attempt-timeout=0s max-retry-after=1h0m0s name=1",
		"jitter=0 name=#1", "name=//host", "name=#", "name=a#b", "name=ms", "name=“Pay”", "name=it's",
		`name=""`, `name=" Pay "`, `name="a # b"`, `name="a\n;b"`, `name="200 ms"`, `name="'a'"`, `name="\xff"`,
	} {
		assert.Equal(t, text, parsed(t, text).String())
	}
}
