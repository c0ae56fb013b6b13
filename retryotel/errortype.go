package retryotel

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/retry/retry"
)

// maxErrors is the most errors visited in one tree, which may be cyclic.
const maxErrors = 100

// errorType returns the value of error.type for err.
func errorType(err error) string {
	left := maxErrors
	if declared := declaredType(err, &left); declared != "" {
		return declared
	}
	return goType(err)
}

// declaredType returns the first ErrorType in err's tree, or "timeout" if a timeout
// comes before that, or else "". It visits at most *left errors.
func declaredType(err error, left *int) (name string) {
	if *left--; err == nil || *left < 0 {
		return ""
	}
	defer func() { _ = recover() }() // a method of a nil pointer may panic

	typed, ok := err.(interface{ ErrorType() string })
	if holder, holds := err.(interface{ As(any) bool }); holds && !ok {
		ok = retry.IsType[typedError](err) && holder.As(&typed) // as in hashicorp/go-multierror
	}
	if ok && typed.ErrorType() != "" {
		return strings.ToValidUTF8(typed.ErrorType(), "\uFFFD")
	}
	if timeout, ok := err.(interface{ Timeout() bool }); ok && timeout.Timeout() {
		return "timeout"
	}
	for _, cause := range causesOf(err) {
		name = cmp.Or(name, declaredType(cause, left))
	}
	return name
}

type typedError interface {
	error
	ErrorType() string
}

// goType names the type of err, looking through the wrappers that say nothing of
// the failure: those of fmt.Errorf, and of retry and its adapters.
func goType(err error) string {
	for range maxErrors {
		if !isPlainWrapper(reflect.TypeOf(err)) {
			break
		}
		causes := causesOf(err)
		if len(causes) != 1 || causes[0] == nil {
			break
		}
		err = causes[0]
	}
	return reflect.TypeOf(err).String()
}

var corePath = reflect.TypeFor[retry.Error]().PkgPath()

func isPlainWrapper(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	path := t.PkgPath()
	return path == "fmt" || path == corePath || strings.HasPrefix(path, corePath+"/")
}

// causesOf returns the errors that err wraps. Of a call that gave up, that is only
// its last failure: the reason is reported as retry.outcome.
func causesOf(err error) []error {
	if value := reflect.ValueOf(err); value.Kind() == reflect.Pointer && value.IsNil() {
		return nil
	}
	switch err := err.(type) { //nolint:errorlint // one error at a time
	case *retry.Error:
		return []error{err.Last}
	case interface{ Unwrap() error }:
		return []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		return err.Unwrap()
	}
	return nil
}
