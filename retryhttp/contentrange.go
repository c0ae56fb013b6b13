package retryhttp

import (
	"fmt"
	"strconv"
	"strings"
)

// A span is the bytes from start up to, but not including, end, of a file of
// size bytes.
type span struct{ start, end, size int64 }

// parseContentRange reads "bytes first-last/size". It refuses an unknown size,
// and a range that is empty or reaches past the size.
func parseContentRange(text string) (s span, ok bool) {
	unit, rest, _ := strings.Cut(strings.TrimSpace(text), " ")
	first, rest, _ := strings.Cut(rest, "-")
	last, size, _ := strings.Cut(rest, "/")
	s = span{parseOffset(first), parseOffset(last), parseOffset(size)}
	if !strings.EqualFold(unit, "bytes") || s.start < 0 || s.end < s.start || s.size <= s.end {
		return span{}, false
	}
	s.end++
	return s, true
}

// parseOffset returns -1 for anything but digits that fit an int64.
func parseOffset(text string) int64 {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil {
		return -1
	}
	return int64(n)
}

// rangeHeader returns the value of a Range header that asks for s.
func (s span) rangeHeader() string {
	if s.end == s.size {
		return fmt.Sprintf("bytes=%d-", s.start)
	}
	return fmt.Sprintf("bytes=%d-%d", s.start, s.end-1)
}
