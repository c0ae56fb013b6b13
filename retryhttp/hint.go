package retryhttp

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// hintOf returns the wait that a response's headers ask for, from the first
// source that gives one above zero. found is also true for a wait that is over.
// A malformed or negative value is ignored.
func hintOf(h http.Header) (hint time.Duration, found bool) {
	for _, source := range [...]func(http.Header) (time.Duration, bool){milliseconds, retryAfter, rateLimitReset} {
		hint, ok := source(h)
		if found = found || ok; hint > 0 {
			return hint, true
		}
	}
	return 0, found
}

func milliseconds(h http.Header) (wait time.Duration, found bool) {
	for _, name := range [...]string{"Retry-After-Ms", "X-Ms-Retry-After-Ms"} {
		if wait, ok := parseDecimal(first(h, name), time.Millisecond); ok && wait < math.MaxInt64 {
			if found = true; wait > 0 {
				return wait, true
			}
		}
	}
	return 0, found
}

// retryAfter saturates on a huge value, which no policy will wait for.
func retryAfter(h http.Header) (time.Duration, bool) {
	text := first(h, "Retry-After")
	if text == "" {
		return 0, false
	}
	if wait, ok := parseDecimal(text, time.Second); ok {
		return wait, true
	}
	return untilDate(h, text)
}

// untilDate returns the time until the date in text.
func untilDate(h http.Header, text string) (time.Duration, bool) {
	at, err := parseDate(text)
	if err != nil {
		return 0, false
	}
	return until(h, at), true
}

// until counts from the response's Date, since the server's clock may differ
// from ours.
func until(h http.Header, at time.Time) time.Duration {
	now, err := parseDate(first(h, "Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, at.Sub(now))
}

// parseDate reads HTTP's three forms of date in any case, the same with UTC or
// +0000 for GMT, and RFC 3339.
func parseDate(text string) (time.Time, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	for _, zone := range [...]string{" UTC", " +0000"} {
		if rest, ok := strings.CutSuffix(text, zone); ok {
			text = rest + " GMT"
		}
	}
	return http.ParseTime(text)
}

// parseDecimal reads a number of units, such as 2 or 0.25. It saturates, and
// takes no sign, exponent, NaN or Inf.
func parseDecimal(text string, unit time.Duration) (time.Duration, bool) {
	whole, fraction, _ := strings.Cut(strings.TrimSpace(text), ".")
	if !isDigits(whole + fraction) {
		return 0, false
	}
	units, _ := strconv.ParseInt("0"+whole, 10, 64) // out of range, it gives the largest
	if units > int64(math.MaxInt64/unit) {
		return math.MaxInt64, true
	}
	d := time.Duration(units) * unit
	for _, digit := range []byte(fraction) {
		unit /= 10
		d += min(time.Duration(digit-'0')*unit, math.MaxInt64-d)
	}
	return d, true
}

func isDigits(text string) bool {
	return text != "" && strings.TrimLeft(text, "0123456789") == ""
}
