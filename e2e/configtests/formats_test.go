package configtests

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/go-viper/mapstructure/v2"
	goccy "github.com/goccy/go-yaml"
	pelletier "github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	kubernetes "sigs.k8s.io/yaml"

	"github.com/retry/retry"
)

// A library is one encoder and decoder, with files in its format.
type library struct {
	save  func(any) ([]byte, error)
	load  func([]byte, any) error
	set   []string // each sets retries=3 and max-delay=1s
	unset []string // each sets nothing
}

var (
	yamlSet   = []string{"retry: retries=3 max-delay=1s", "retry:\n  retries: 3\n  max_delay: 1s\n", "retry: {retries: 3, maxDelay: 1s}", "retry: |\n  # tuned\n  retries = 3\n  ; delay = 1h\n  max-delay = 1s\n"}
	yamlUnset = []string{"retry: null", "retry: ~", "retry:\n", "retry:\n  # retries: 3\nother: 1\n", "retry: {}", `retry: ""`, "other: 1"}
	tomlText  = []string{`retry = "retries=3 max-delay=1s"`, "retry = '''\n# tuned\nretries = 3\nmax-delay = 1s\n'''"}
	tomlTable = []string{"[retry]\nretries = 3\nmax-delay = '1s'\n", `retry = {retries = 3.0, max_delay = "1s"}`, "retry.retries = 3\nretry.maxDelay = '1s'\n"}
	tomlUnset = []string{"", `retry = ""`, "[retry]\n# retries = 3\n"}

	libraries = map[string]library{
		"encoding/json": {json.Marshal, json.Unmarshal,
			[]string{`{"retry": "retries=3 max-delay=1s"}`, `{"retry": {"retries": 3, "max_delay": "1s"}}`},
			[]string{`{"retry": null}`, `{"retry": {}}`, `{"retry": ""}`, `{}`}},
		"yaml/v3":           {yaml.Marshal, yaml.Unmarshal, yamlSet, yamlUnset},
		"goccy/go-yaml":     {goccy.Marshal, goccy.Unmarshal, yamlSet, yamlUnset},
		"sigs.k8s.io/yaml":  {kubernetes.Marshal, func(file []byte, into any) error { return kubernetes.Unmarshal(file, into) }, yamlSet, yamlUnset},
		"BurntSushi/toml":   {toml.Marshal, toml.Unmarshal, append(tomlTable, tomlText...), tomlUnset},
		"pelletier/go-toml": {pelletier.Marshal, pelletier.Unmarshal, tomlText, tomlUnset},
	}
)

func eachLibrary(t *testing.T, test func(*testing.T, library)) {
	for name, l := range libraries {
		t.Run(name, func(t *testing.T) { test(t, l) })
	}
}

// attempts returns how many attempts a policy makes when each fails with err.
func attempts(t *testing.T, policy *retry.Policy, err error) (n int) {
	require.ErrorIs(t, retry.Do(t.Context(), func(context.Context) error { n++; return err }, policy, retry.Fixed(0)), err)
	return n
}

func TestAFileChangesOnlyWhatItNames(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		for want, files := range map[string][]string{"retries=3 max-delay=1s jitter=none": l.set, "jitter=none": l.unset} {
			for _, file := range files {
				c := fromCode()
				require.NoError(t, l.load([]byte(file), &c), file)
				assert.Equal(t, want, c.Retry.String(), file)
				assert.Equal(t, 1, attempts(t, &c.Retry, io.ErrClosedPipe), "the condition was lost: %s", file)
				assert.Greater(t, attempts(t, &c.Retry, io.EOF), 1, file)
			}
		}
	})
}

// savedAndLoaded saves config, by value and by pointer, and loads each file.
func savedAndLoaded[T any](t *testing.T, l library, config T) (loaded [2]T) {
	for i, saved := range []any{config, &config} {
		file, err := l.save(saved)
		require.NoError(t, err)
		require.NoError(t, l.load(file, &loaded[i]), string(file))
	}
	return loaded
}

func TestASavedPolicyLoads(t *testing.T) {
	type everywhere struct {
		Value, Zero  retry.Policy
		Pointer, Nil *retry.Policy
		Omitted      retry.Policy `json:",omitzero" yaml:",omitempty" toml:",omitzero"`
		List         []retry.Policy
		ByName       map[string]retry.Policy
	}
	policy := retry.MustPolicy(retry.MaxRetries(10), retry.Jitter(0.5), retry.Name(`#1: "pay", it's é`))
	eachLibrary(t, func(t *testing.T, l library) {
		for _, c := range savedAndLoaded(t, l, everywhere{
			Value: *policy, Pointer: policy, Omitted: *policy, List: []retry.Policy{*policy}, ByName: map[string]retry.Policy{"pay": *policy},
		}) {
			require.Len(t, c.List, 1)
			for i, got := range []*retry.Policy{&c.Value, c.Pointer, &c.Omitted, &c.List[0], new(c.ByName["pay"])} {
				assert.Equal(t, policy.String(), got.String(), i)
			}
			assert.Empty(t, c.Zero.String())
			assert.Empty(t, c.Nil.String())
		}
	})
}

func TestOmitemptyKeepsAPolicyThatNamesSomething(t *testing.T) {
	type omitting struct {
		Retry retry.Policy `json:",omitempty" yaml:",omitempty" toml:",omitempty"`
	}
	eachLibrary(t, func(t *testing.T, l library) {
		for _, c := range savedAndLoaded(t, l, omitting{*retry.MustPolicy(retry.MaxRetries(0))}) {
			assert.Equal(t, "retries=0", c.Retry.String())
		}
	})
}

func TestAWrongTOMLTableNamesItsCauseAndChangesNothing(t *testing.T) {
	for file, cause := range map[string]string{
		"[retry]\nretries = 1\ndelay = 200": `delay="200": want a duration with a unit`,
		"[retry]\nretries = 1\nRetries = 2": "retries is given twice",
		"[retry]\nattempts = 1":             `unknown key "attempts"`,
		"[retry]\njitter = false":           `"jitter": want a string or a number`,
		"[retry]\ndelay = 00:00:01":         `"delay": want a string or a number`,
		"[retry.backoff]\ndelay = '1s'":     `"backoff": want a string or a number`,
		"[[retry]]\nretries = 1":            "want a string or a table",
		"retry = 5":                         "want a string or a table",
	} {
		c := fromCode()
		assert.ErrorContains(t, toml.Unmarshal([]byte(file), &c), cause)
		assert.Equal(t, "jitter=none", c.Retry.String())
	}
}

func loadByHand(data []byte, policy *retry.Policy) error {
	var file struct{ Retry any }
	if err := pelletier.Unmarshal(data, &file); err != nil {
		return err
	}
	return policy.UnmarshalTOML(file.Retry)
}

// pelletier/go-toml shows a table to no method of the field.
func TestATableThatALibraryDecodedCanBeApplied(t *testing.T) {
	for _, table := range append(tomlTable, tomlText...) {
		policy := retry.MustPolicy(retry.NoJitter())
		require.NoError(t, loadByHand([]byte(table), policy))
		assert.Equal(t, "retries=3 max-delay=1s jitter=none", policy.String())
	}
}

func TestADecoderThatCannotApplyATableRefusesEveryKey(t *testing.T) {
	// The error for an unknown key lists them all.
	_, err := retry.ParsePolicy("unknown=1")
	_, list, _ := strings.Cut(err.Error(), "want ")
	keys := strings.Split(strings.Replace(list, " or ", ", ", 1), ", ")
	require.Contains(t, keys, "max-retry-after")
	for _, key := range append(keys, "max-retries") {
		for _, between := range []string{"-", "_", ""} {
			key := strings.ReplaceAll(key, "-", between)
			for _, file := range []string{"[retry]\n%s = 3", "retry = {%s = '1s'}", "retry.%s = 1.5"} {
				assert.ErrorContains(t, pelletier.Unmarshal(fmt.Appendf(nil, file, key), new(config)), "pass the table to UnmarshalTOML", key)
			}
			assert.ErrorContains(t, mapstructure.WeakDecode(map[string]any{"retry": map[string]any{key: 3}}, new(config)), "expected a map", key)
		}
	}
}
