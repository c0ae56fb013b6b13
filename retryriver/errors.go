package retryriver

import (
	"errors"
	"fmt"
	"strings"

	"github.com/riverqueue/river"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/redact"
)

// maxText is the most bytes kept of a message or a stack.
const maxText = 2048

// A cleanError stands in for an error that River must not get as it is.
type cleanError struct {
	text  string
	cause error
}

func (e *cleanError) Error() string { return e.text }
func (e *cleanError) Unwrap() error { return e.cause }

// forRiver returns err in a form that is safe for River to inspect and store. It
// gives nil for nil.
func forRiver(err error) error {
	if err == nil {
		return nil
	}
	switch text := clean(fmt.Sprint(err)); {
	case !unwrapsSafely(err) || retry.IsType[*river.JobSnoozeError](err) && find[*river.JobSnoozeError](err) == nil:
		return &cleanError{text, nil} // River looks for a snooze where a panic would end the process
	case !hasMessage(err, text):
		return &cleanError{text, err}
	}
	return err
}

// hasMessage reports whether err.Error gives text, and does not panic.
func hasMessage(err error, text string) bool {
	defer func() { _ = recover() }()
	return err.Error() == text
}

var errLastBranch = errors.New("last branch")

// unwrapsSafely reports whether a search gets past all of err. It does not if err
// is cyclic, or holds a nil pointer whose Unwrap panics.
func unwrapsSafely(err error) bool { return retry.Is(errLastBranch)(errors.Join(err, errLastBranch)) }

// find returns the first E in err, or the zero E. Unlike [errors.AsType], it is safe
// on any error.
func find[E error](err error) (found E) {
	if retry.IsType[E](err) {
		found, _ = errors.AsType[E](err)
	}
	return found
}

// clean makes text fit for a job's row: short, with no URL's query or password, and
// safe for jsonb. PostgreSQL refuses a NUL there, and River would then fail to save
// the whole batch of results that held it.
func clean(text string) string {
	const replacement, more = "\uFFFD", "…"
	text = redact.URLs(text) // before the cut, which could part a password from its "@"
	text = text[:min(len(text), maxText+1)]
	text = strings.ReplaceAll(strings.ToValidUTF8(text, replacement), "\x00", replacement)
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText-len(more)], "") + more
	}
	return text
}
