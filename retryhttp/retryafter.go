package retryhttp

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// retryAfter returns the hint in a response's headers. A malformed, negative or
// past one is zero, and a huge one saturates.
func retryAfter(h http.Header) time.Duration {
	text := strings.TrimSpace(h.Get("Retry-After"))
	if text == "" {
		return 0
	}
	if isDigits(text) {
		seconds, _ := strconv.ParseInt(text, 10, 64) // out of range, it gives the largest
		if seconds > math.MaxInt64/int64(time.Second) {
			return math.MaxInt64
		}
		return time.Duration(seconds) * time.Second
	}
	at, err := parseDate(text)
	if err != nil {
		return 0
	}
	now, err := parseDate(h.Get("Date")) // the server's clock may differ from ours
	if err != nil {
		now = time.Now()
	}
	return max(0, at.Sub(now))
}

func parseDate(text string) (time.Time, error) {
	return http.ParseTime(strings.ToUpper(strings.TrimSpace(text)))
}

func isDigits(text string) bool {
	return text != "" && strings.TrimLeft(text, "0123456789") == ""
}
