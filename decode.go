package retry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/internal/pairs"
)

// MarshalText returns [Policy.String]. It fails only if a name makes the text
// too long to read back.
//
// Its receiver is a value so that encoders find it on a field of type Policy.
func (p Policy) MarshalText() ([]byte, error) {
	text := p.String()
	if err := checkTextSize(len(text)); err != nil {
		return nil, err
	}
	return []byte(text), nil
}

// IsZero reports whether [Policy.String] is empty. Encoders call it for omitempty
// and omitzero; without it, those for YAML would omit every policy.
func (p Policy) IsZero() bool { return p.String() == "" }

// UnmarshalText updates p from text, as [ParsePolicy] reads it. What the text
// does not name stays, conditions and hooks included. After an error p is
// unchanged.
//
// Only decoding changes a policy, so do it before p is shared.
func (p *Policy) UnmarshalText(text []byte) error { return p.applyText(string(text)) }

// UnmarshalJSON is [Policy.UnmarshalText] for a JSON string, or an object with
// the same keys. Null sets nothing.
func (p *Policy) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		return p.applyText(text)
	}
	if err := checkTextSize(len(data)); err != nil {
		return err
	}
	// Token by token, because a map would hide a repeated key.
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if open, _ := decoder.Token(); open != json.Delim('{') || !json.Valid(data) {
		return invalidText("want a JSON string or object, not %.24q", data)
	}
	var list []pairs.Pair
	for decoder.More() {
		token, _ := decoder.Token() // data is valid, so there is no error
		name, _ := token.(string)
		token, _ = decoder.Token()
		switch value := token.(type) {
		case string:
			list = append(list, pairs.Pair{Key: name, Value: strings.TrimSpace(value)})
		case json.Number:
			list = append(list, pairs.Pair{Key: name, Value: value.String()})
		default:
			return notScalar(name)
		}
	}
	return p.apply(list)
}

// UnmarshalYAML is [Policy.UnmarshalText] for a YAML string, or a map with the
// same keys. It has the form that YAML libraries call without being imported.
func (p *Policy) UnmarshalYAML(unmarshal func(any) error) error {
	var text string
	if unmarshal(&text) == nil {
		return p.applyText(text)
	}
	var values map[string]*string
	if err := unmarshal(&values); err != nil {
		return invalidText("want a YAML string, or a map of plain values: %.120s", oneLine.Replace(err.Error()))
	}
	return applyMap(p, values, func(value *string) (string, bool) {
		if value == nil {
			return "", false
		}
		return *value, true
	})
}

// UnmarshalTOML is [Policy.UnmarshalText] for a string, or a map[string]any with
// the same keys. github.com/BurntSushi/toml calls it for a TOML string or table.
// Call it yourself with what another library has decoded. Nil sets nothing.
func (p *Policy) UnmarshalTOML(decoded any) error {
	switch decoded := decoded.(type) {
	case nil:
		return p.applyText("")
	case string:
		return p.applyText(decoded)
	case map[string]any:
		return applyMap(p, decoded, func(value any) (string, bool) {
			switch value := value.(type) {
			case float64:
				return strconv.FormatFloat(value, 'f', -1, 64), true
			case string, int, int64, uint64, json.Number, time.Duration:
				return fmt.Sprint(value), true
			}
			return "", false
		})
	}
	return invalidText("want a string or a table, not %T", decoded)
}

// applyMap updates p from a decoded map. textOf returns false for a value that
// is neither a string nor a number.
func applyMap[V any](p *Policy, values map[string]V, textOf func(V) (string, bool)) error {
	var list []pairs.Pair
	size := 0
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text, ok := textOf(values[key])
		if !ok {
			return notScalar(key)
		}
		list = append(list, pairs.Pair{Key: key, Value: strings.TrimSpace(text)})
		size += len(key) + len(text)
	}
	if err := checkTextSize(size); err != nil {
		return err
	}
	return p.apply(list)
}

func notScalar(key string) error {
	return invalidText("%.24q: want a string or a number as its value", key)
}
