// Package configtests decodes policies with real JSON, YAML and TOML libraries.
package configtests

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/retry/retry"
)

type config struct {
	Retry retry.Policy `json:"retry" yaml:"retry" toml:"retry"`
}

func fromCode() config {
	return config{*retry.MustPolicy(retry.NoJitter(), retry.If(retry.Is(io.EOF)))}
}

const want = "retries=10 max-delay=1s factor=1.5 jitter=none name=No"

func TestYAMLAsPeopleSaveItGivesTheSamePolicy(t *testing.T) {
	for name, file := range map[string]string{
		"string":  "retry: retries=10 max-delay=1s factor=1.5 name=No",
		"block":   "retry: |\n  retries = 10\n  max-delay = 1s\n  factor = 1.5\n  name = No\n",
		"map":     "retry:\n  retries: 10\n  max-delay: 1s\n  factor: 1.5\n  name: No\n",
		"flow":    `retry: {retries: "10", max_delay: '1s', factor: 1.50, name: "No"}`,
		"Windows": "\uFEFF# tuned\r\nretry:\r\n    Retries:   010  # not octal\r\n\r\n    maxDelay: 1S\r\n    FACTOR: 1.5\r\n    Name: No\r\n",
		"merged":  "base: &base {retries: 10, name: No}\nretry:\n  <<: *base\n  max delay: 1s\n  factor: 1.5\n",
	} {
		c := fromCode()
		require.NoError(t, yaml.Unmarshal([]byte(file), &c), name)
		assert.Equal(t, want, c.Retry.String(), name)
	}
}

func TestWrongYAMLNamesItsCauseAndChangesNothing(t *testing.T) {
	for file, cause := range map[string]string{
		"retry: {retries: 1, delay: 200}": `delay="200": want a duration with a unit`,
		"retry: {retries: 1, retries: 2}": `"retries" already defined`,
		"retry: {retries: 1, Retries: 2}": "retries is given twice",
		"retry: {attempts: 1}":            `unknown key "attempts"`,
		"retry: {factor: 1,5}":            `"5": want a string or a number`,
		"retry:\n  factor: 1,5":           `factor="1,5": want a number`,
		"retry:\n  jitter: off":           `jitter="off": want none`,
		"retry:\n  retries:":              `"retries": want a string or a number`,
		"retry:\n  retries:3":             `"retries:3" is not key=value`,
		"retry:\n  backoff: {delay: 1s}":  "a map of plain values",
		"retry: [retries=1]":              "want a YAML string, or a map",
		"retry: 5":                        `"5" is not key=value`,
	} {
		c := fromCode()
		err := yaml.Unmarshal([]byte(file), &c)
		require.ErrorIs(t, err, retry.ErrInvalid, file)
		assert.ErrorContains(t, err, cause)
		assert.Equal(t, "jitter=none", c.Retry.String())
	}
}
