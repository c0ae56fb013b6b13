package retryhttp

import (
	"net/http"
	"strings"
	"time"
)

const (
	// A reset of this much or more, over 3 years, is a Unix time.
	leastUnixTime = 1e8 * time.Second
	// maxReset is the longest reset that is believed.
	maxReset = 366 * 24 * time.Hour
)

// rateLimitReset returns the time until every rate limit that is used up has
// reset. Providers name the two headers of a limit alike, as in
// X-RateLimit-Remaining and X-RateLimit-Reset, or X-RateLimit-Remaining-Tokens
// and X-RateLimit-Reset-Tokens.
func rateLimitReset(h http.Header) (wait time.Duration, found bool) {
	consider := func(remaining, reset string) {
		if left, ok := parseDecimal(remaining, time.Second); !ok || left > 0 {
			return
		}
		if d, ok := parseReset(h, reset); ok && d <= maxReset {
			wait, found = max(wait, d), true
		}
	}
	for name, values := range h {
		if strings.Contains(name, "Remaining") && (strings.Contains(name, "Ratelimit") || strings.Contains(name, "Rate-Limit")) && len(values) > 0 {
			consider(values[0], first(h, strings.Replace(name, "Remaining", "Reset", 1)))
		}
	}
	// The IETF draft lists the limits: "name";r=0;t=30, "other";r=5;t=1.
	for _, value := range h["Ratelimit"] {
		value = withoutQuoted(value)
		for limit := range strings.SplitSeq(value, ",") {
			consider(parameter(limit, ";", "r"), parameter(limit, ";", "t"))
		}
		// Its earlier form has one: limit=100, remaining=0, reset=30.
		consider(parameter(value, ",", "remaining"), parameter(value, ",", "reset"))
	}
	return wait, found
}

// parseReset reads seconds from now, a Unix time in seconds or milliseconds, a
// duration such as 6m0s, or a date.
func parseReset(h http.Header, text string) (time.Duration, bool) {
	if ms, ok := parseDecimal(text, time.Millisecond); ok && ms >= leastUnixTime {
		return until(h, time.Unix(0, int64(ms))), true
	}
	if d, ok := parseDecimal(text, time.Second); ok {
		if d >= leastUnixTime {
			d = until(h, time.Unix(0, int64(d)))
		}
		return d, true
	}
	if d, err := time.ParseDuration(strings.TrimSpace(text)); err == nil && d >= 0 {
		return d, true
	}
	return untilDate(h, text)
}

// parameter returns the value of name in a list of name=value, or "".
func parameter(list, separator, name string) string {
	for pair := range strings.SplitSeq(list, separator) {
		if key, value, _ := strings.Cut(pair, "="); strings.EqualFold(strings.TrimSpace(key), name) {
			return value
		}
	}
	return ""
}

// withoutQuoted removes the quoted strings from text, since they may hold
// separators.
func withoutQuoted(text string) string {
	quoted, escaped := false, false
	return strings.Map(func(r rune) rune {
		switch {
		case escaped:
			escaped = false
		case r == '"':
			quoted = !quoted
		case quoted:
			escaped = r == '\\'
		default:
			return r
		}
		return -1
	}, text)
}
