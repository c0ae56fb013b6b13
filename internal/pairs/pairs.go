// Package pairs reads and writes the key=value syntax of policy text. It knows
// nothing of what the keys mean.
//
// Spaces, commas, semicolons and line ends separate pairs. A comment runs to the
// end of its line, from a "#" or "//" that begins a word, or from a ";" that
// begins the line.
package pairs

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Pair is a key and its value, without any quotes.
type Pair struct{ Key, Value string }

// Split returns the pairs in text, without its comments.
func Split(text string) ([]Pair, error) {
	var pairs []Pair
	for {
		if text = skipToKey(text, len(pairs) == 0); text == "" {
			return pairs, nil
		}
		key, rest := cutWord(text)
		rest, ok := cutEquals(rest)
		switch {
		case key == "":
			return nil, fmt.Errorf("no key before %.24q", text)
		case !ok && len(pairs) > 0:
			return nil, fmt.Errorf("%.24q, after the value of %.24q, is not key=value (a value with spaces or commas needs quotes)", key, pairs[len(pairs)-1].Key)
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

// skipToKey drops the separators and comments at the start of text.
func skipToKey(text string, atLineStart bool) string {
	for {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case startsComment(text) || atLineStart && r == ';':
			size = len(firstLine(text))
		case !isSeparator(r):
			return text
		}
		text, atLineStart = text[size:], isLineEnd(r) || atLineStart && isSpace(r)
	}
}

// cutValue cuts the value from the text after an "=".
func cutValue(afterEquals string) (value, rest, problem string) {
	text := strings.TrimLeftFunc(afterEquals, isSpace)
	switch {
	case startsComment(text) && text != afterEquals: // "name=#1" has a value
		return "", "", "has no value"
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
	if strings.ContainsAny(value[:1], "0123456789.+-") {
		rest = skipUnits(rest)
	}
	return text[:len(text)-len(rest)], rest, ""
}

// skipUnits drops the words that go on a number on its line, as in "200 ms",
// "1m 30s" and "50 %".
func skipUnits(text string) string {
	for {
		word, rest := cutWord(strings.TrimLeftFunc(text, func(r rune) bool { return isSpace(r) && !isLineEnd(r) }))
		if _, isKey := cutEquals(rest); isKey || word == "" || startsComment(word) {
			return text
		}
		text = rest
	}
}

func cutWord(text string) (word, rest string) {
	end := strings.IndexFunc(text, func(r rune) bool { return r == '=' || isSeparator(r) })
	if end < 0 {
		return text, ""
	}
	return text[:end], text[end:]
}

// cutEquals cuts a leading "=", and the spaces before it.
func cutEquals(text string) (rest string, ok bool) {
	return strings.CutPrefix(strings.TrimLeftFunc(text, isSpace), "=")
}

func firstLine(text string) string {
	if end := strings.IndexFunc(text, isLineEnd); end >= 0 {
		return text[:end]
	}
	return text
}

func startsComment(text string) bool {
	return strings.HasPrefix(text, "#") || strings.HasPrefix(text, "//")
}

func isSeparator(r rune) bool { return r == ',' || r == ';' || isSpace(r) }

func isLineEnd(r rune) bool { return strings.ContainsRune("\n\r\u0085\u2028\u2029", r) }

// isSpace includes the byte order mark, with which some editors begin a file.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }
