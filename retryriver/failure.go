package retryriver

import (
	"cmp"
	"fmt"

	"github.com/retry/retry"
)

// A failure is the part of a record that describes the latest failed attempt.
type failure struct {
	Error   string `json:"error,omitempty"`
	Earlier string `json:"earlier_error,omitempty"`
	Stack   string `json:"stack,omitempty"`
}

func failureOf(err error) failure {
	f := failure{Error: fmt.Sprint(err)} // unlike err.Error, safe on a nil pointer
	if panicked := find[*PanicError](err); panicked != nil {
		f.Stack = panicked.Stack
	}
	return f.cleaned()
}

// interruptedBy returns what follows f when the next attempt times out or crashes.
// Such an err seldom says what is wrong, so the failure before it is kept too.
func (f failure) interruptedBy(err error) failure {
	next := failureOf(err)
	if earlier := clean(cmp.Or(f.Earlier, f.Error)); earlier != next.Error {
		next.Earlier, next.Stack = earlier, cmp.Or(next.Stack, f.Stack)
	}
	return next
}

func (f failure) cleaned() failure { return failure{clean(f.Error), clean(f.Earlier), clean(f.Stack)} }

// withEarlier adds the earlier failure to err's message, unless it is there already.
func (f failure) withEarlier(err error) error {
	if f.Earlier == "" || retry.IsType[*earlierError](err) {
		return err
	}
	return &earlierError{err, f.Earlier}
}

// An earlierError is an error with the message of a failure from an earlier run.
type earlierError struct {
	err     error
	earlier string
}

func (e *earlierError) Error() string { return fmt.Sprintf("%v (earlier: %s)", e.err, e.earlier) }
func (e *earlierError) Unwrap() error { return e.err }
