package retry

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/retry/retry/internal/pairs"
)

// MarshalText returns [Policy.String]. It fails only if a name makes the text
// too long to read back.
func (p *Policy) MarshalText() ([]byte, error) {
	text := p.String()
	if err := checkTextSize(len(text)); err != nil {
		return nil, err
	}
	return []byte(text), nil
}

// UnmarshalText lays text, as [ParsePolicy] reads it, over p. All else stays,
// conditions and hooks included, and after an error p is as it was.
//
// Decoding is a policy's one mutation: do it before p is shared.
func (p *Policy) UnmarshalText(text []byte) error { return p.layText(string(text)) }

// UnmarshalJSON is [Policy.UnmarshalText] for a JSON string, or an object with
// the same keys. Null sets nothing.
func (p *Policy) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		return p.layText(text)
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
			list = append(list, pairs.Pair{Key: name, Value: value})
		case json.Number:
			list = append(list, pairs.Pair{Key: name, Value: value.String()})
		default:
			return notScalar(name)
		}
	}
	return p.lay(list)
}

// UnmarshalYAML is [Policy.UnmarshalText] for a YAML string, or a map with the
// same keys. It has the form that YAML libraries call without being imported.
func (p *Policy) UnmarshalYAML(unmarshal func(any) error) error {
	var text string
	if unmarshal(&text) == nil {
		return p.layText(text)
	}
	var values map[string]*string
	if err := unmarshal(&values); err != nil {
		return invalidText("want a YAML string, or a map of plain values: %.120s", oneLine.Replace(err.Error()))
	}
	var list []pairs.Pair
	size := 0
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] == nil {
			return notScalar(name)
		}
		list = append(list, pairs.Pair{Key: name, Value: *values[name]})
		size += len(name) + len(*values[name])
	}
	if err := checkTextSize(size); err != nil {
		return err
	}
	return p.lay(list)
}

func notScalar(name string) error {
	return invalidText("%.24q: want a string or a number as its value", name)
}
