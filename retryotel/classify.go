package retryotel

import (
	"context"
	"errors"
	"reflect"
	"strings"

	"github.com/retry/retry"
)

const (
	success = iota
	rejected
	firstReason
)

// outcomes are the values of retry.outcome. The context comes ahead of the other
// reasons because its cause may be some other call's error.
var outcomes = [...]struct {
	name   string
	reason error
}{
	success:  {name: "success"},
	rejected: {name: "rejected"},
	{"canceled", context.Canceled},
	{"deadline", context.DeadlineExceeded},
	{"max_retries", retry.ErrMaxRetries},
	{"max_elapsed", retry.ErrMaxElapsed},
	{"max_retry_after", retry.ErrMaxRetryAfter},
	{"budget", retry.ErrBudget},
}

// outcomeOf returns the index in outcomes of how a call ended.
func outcomeOf(e retry.Event) int {
	if e.Err == nil {
		return success
	}
	// An inner call's error that this one rejected is wrapped, or counts other attempts.
	if gaveUp, ok := e.Err.(*retry.Error); ok && gaveUp != nil && gaveUp.Attempts == e.Attempt { //nolint:errorlint // see above
		for i := firstReason; i < len(outcomes); i++ {
			if errors.Is(gaveUp.Reason, outcomes[i].reason) {
				return i
			}
		}
	}
	return rejected
}

var corePath = reflect.TypeFor[retry.Error]().PkgPath()

// errorType names the type of err, looking through the wrappers that say nothing
// of the failure: those of fmt.Errorf, and of retry and its adapters.
func errorType(err error) string {
	for {
		inner := errors.Unwrap(err)
		if gaveUp, ok := err.(*retry.Error); ok && gaveUp != nil { //nolint:errorlint // one layer at a time
			inner = gaveUp.Last
		}
		t := reflect.TypeOf(err)
		if inner == nil || !plainWrapper(t) {
			return t.String()
		}
		err = inner
	}
}

func plainWrapper(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	path := t.PkgPath()
	return path == "fmt" || path == corePath || strings.HasPrefix(path, corePath+"/")
}
