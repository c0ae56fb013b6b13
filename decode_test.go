package retry_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestDecodingKeepsConditionsAndHooks(t *testing.T) {
	var names []string
	p := retry.MustPolicy(retry.Name("pay"), retry.Fixed(0), retry.If(retry.Is(io.EOF)),
		retry.OnRetry(func(_ context.Context, e retry.Event) { names = append(names, e.Name) }))
	earlier := retry.MustPolicy(p)
	require.NoError(t, p.UnmarshalText([]byte("retries=2")))

	assert.ErrorIs(t, p.Do(t.Context(), func(context.Context) error { return io.EOF }), retry.ErrMaxRetries)
	assert.Same(t, io.ErrClosedPipe, p.Do(t.Context(), func(context.Context) error { return io.ErrClosedPipe }))
	assert.Equal(t, []string{"pay", "pay"}, names)
	assert.NotContains(t, earlier.String(), "retries", "a policy made from it before")
}

func TestAPolicyIsAFlag(t *testing.T) {
	var p retry.Policy
	defaults := retry.MustPolicy(retry.MaxRetries(3), retry.NoJitter())
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.TextVar(&p, "retry", defaults, "")

	require.NoError(t, flags.Parse([]string{"-retry", "retries=9"}))
	assert.Equal(t, "retries=9 jitter=none", p.String())
	assert.Equal(t, "retries=3 jitter=none", defaults.String())
	assert.ErrorContains(t, flags.Parse([]string{"-retry", "delay=9"}), "with a unit")
}

type jsonConfig struct{ Retry *retry.Policy }

func TestJSONTakesAStringOrAnObject(t *testing.T) {
	for value, want := range map[string]string{
		`"retries=3, delay=1s"`:         "retries=3 delay=1s jitter=none",
		`{"retries": 3, "delay": "1s"}`: "retries=3 delay=1s jitter=none",
		"{\r\n\t\"Retries\" : \"FOREVER\",\r\n\t\"maxDelay\": \" 1S \"\r\n}": "retries=forever max-delay=1s jitter=none",
		`{"jitter": 0.5, "factor": 1.5, "name":" Pay now"}`:                  `factor=1.5 jitter=0.5 name="Pay now"`,
		`{"retries": 3.0}`:   "retries=3 jitter=none",
		`{"jitter": "50 %"}`: "jitter=0.5",
		`{}`:                 "jitter=none",
		`""`:                 "jitter=none",
	} {
		config := jsonConfig{retry.MustPolicy(retry.NoJitter())}
		require.NoError(t, json.Unmarshal([]byte(`{"retry": `+value+`}`), &config), value)
		assert.Equal(t, want, config.Retry.String())

		saved, err := json.Marshal(config)
		require.NoError(t, err)
		var back jsonConfig
		require.NoError(t, json.Unmarshal(saved, &back))
		assert.Equal(t, want, back.Retry.String())
	}
}

func TestWrongJSONNamesItsCauseAndChangesNothing(t *testing.T) {
	for value, want := range map[string]string{
		`{"retries": 1, "retries": 2}`: "retries is given twice",
		`{"retries": 1, "delay": 200}`: `delay="200": want a duration with a unit`,
		`{"attempts": 1}`:              `unknown key "attempts"`,
		`{"retries": "1 delay=1s"}`:    "want a whole number",
		`{"retries": null}`:            `"retries": want a string or a number`,
		`{"jitter": true}`:             `"jitter": want a string or a number`,
		`{"backoff": {"delay": "1s"}}`: `"backoff": want a string or a number`,
		`["retries=1"]`:                "want a JSON string or object",
		`5`:                            "want a JSON string or object",
		`{"retries": 1`:                "want a JSON string or object",
		`{"name": "` + strings.Repeat("x", 4096) + `"}`: "over the limit of 4 KiB",
	} {
		p := parsed(t, cleanText)
		err := p.UnmarshalJSON([]byte(value))
		require.ErrorIs(t, err, retry.ErrInvalid, value)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, cleanText, p.String())
	}
}

func TestJSONNullSetsNothing(t *testing.T) {
	p := parsed(t, cleanText)
	require.NoError(t, p.UnmarshalJSON([]byte("null")))
	assert.Equal(t, cleanText, p.String())
}

// The e2e module tries real YAML libraries. This is the part that needs none.
func TestYAMLTakesWhatItsCallbackYields(t *testing.T) {
	from := func(document string) func(any) error {
		return func(into any) error { return json.Unmarshal([]byte(document), into) }
	}
	p := new(retry.Policy)
	require.NoError(t, p.UnmarshalYAML(from(`"retries=1"`)))
	require.NoError(t, p.UnmarshalYAML(from(`{"delay": "1s"}`)))
	assert.ErrorContains(t, p.UnmarshalYAML(from(`{"name": null}`)), `"name": want a string or a number`)
	assert.ErrorContains(t, p.UnmarshalYAML(from(`{"name": "`+strings.Repeat("x", 4096)+`"}`)), "4 KiB")
	assert.ErrorContains(t, p.UnmarshalYAML(func(any) error { return errors.New("a\nb") }), "a map of plain values: a; b")
	assert.Equal(t, "retries=1 delay=1s", p.String())
}

func TestANilPolicyHasNoTextAndTakesNone(t *testing.T) {
	var p *retry.Policy
	assert.Empty(t, p.String())
	assert.ErrorIs(t, p.UnmarshalText([]byte("retries=1")), retry.ErrInvalid)
}

func TestTextThatCouldNotBeReadBackIsNotSaved(t *testing.T) {
	_, err := retry.MustPolicy(retry.Name(strings.Repeat("x", 4096))).MarshalText()
	assert.ErrorIs(t, err, retry.ErrInvalid)
}

func TestADecodedMapActsAsText(t *testing.T) {
	p := retry.MustPolicy(retry.NoJitter())
	require.NoError(t, p.UnmarshalTOML(map[string]any{"retries": 1e6, "factor": 2, "delay": time.Second, "name": "Pay "}))
	require.NoError(t, p.UnmarshalTOML("max-delay=5s"))
	require.NoError(t, p.UnmarshalTOML(nil))
	assert.ErrorContains(t, p.UnmarshalTOML(map[string]any{"retries": 1, "jitter": true}), `"jitter": want a string or a number`)
	assert.ErrorContains(t, p.UnmarshalTOML([]any{"retries=1"}), "want a string or a table")
	assert.Equal(t, "retries=1000000 delay=1s max-delay=5s factor=2 jitter=none name=Pay", p.String())
}
