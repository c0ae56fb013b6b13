// Package pairs reads and writes the key=value syntax of policy text. It knows
// nothing of what the keys mean.
package pairs

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// A Pair is a key and its value, without any quotes.
type Pair struct{ Key, Value string }

// Split returns the pairs in text.
func Split(text string) ([]Pair, error) {
	var pairs []Pair
	for {
		if text = strings.TrimLeftFunc(text, isSeparator); text == "" {
			return pairs, nil
		}
		key, rest := cutWord(text)
		rest, ok := cutEquals(rest)
		switch {
		case key == "":
			return nil, fmt.Errorf("no key before %.24q", text)
		case !ok && len(pairs) > 0:
			// Most often a value was broken up, as in "200 ms" or "1,5".
			return nil, fmt.Errorf("%.24q, after the value of %.24q, is not key=value", key, pairs[len(pairs)-1].Key)
		case !ok:
			return nil, fmt.Errorf("%.24q is not key=value", key)
		}
		value, rest, problem := cutValue(rest)
		if problem != "" {
			return nil, fmt.Errorf("%.24q %s", key, problem)
		}
		pairs, text = append(pairs, Pair{key, value}), rest
	}
}

// Quote returns value in a form that Split reads back unchanged.
func Quote(value string) string {
	quoted := strconv.Quote(value)
	if word, _ := cutWord(value); word != value || value == "" || value[0] == '\'' || len(quoted) != len(value)+2 {
		return quoted
	}
	return value
}

func cutValue(text string) (value, rest, problem string) {
	switch {
	case strings.HasPrefix(text, `"`):
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil {
			return "", "", "has a value with no closing quote, or a bad escape"
		}
		value, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
		return value, text[len(quoted):], ""
	case strings.HasPrefix(text, "'"):
		value, rest, ok := strings.Cut(text[1:], "'")
		if !ok {
			return "", "", "has a value with no closing quote"
		}
		return value, rest, ""
	}
	value, rest = cutWord(text)
	if _, isKey := cutEquals(rest); isKey || value == "" {
		return "", "", "has no value"
	}
	return value, rest, ""
}

func cutWord(text string) (word, rest string) {
	end := strings.IndexFunc(text, func(r rune) bool { return r == '=' || isSeparator(r) })
	if end < 0 {
		return text, ""
	}
	return text[:end], text[end:]
}

// cutEquals cuts a leading "=", and the spaces around it.
func cutEquals(text string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(strings.TrimLeftFunc(text, isSpace), "=")
	return strings.TrimLeftFunc(rest, isSpace), ok
}

func isSeparator(r rune) bool { return r == ',' || r == ';' || isSpace(r) }

// isSpace takes in the byte order mark, with which some editors begin a file.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }
