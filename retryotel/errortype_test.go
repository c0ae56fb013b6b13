package retryotel_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
)

type statusError int

func (statusError) Error() string       { return "status" }
func (e statusError) ErrorType() string { return strconv.Itoa(int(e)) }

// A labelled is an error from a package under retry's path, like an adapter's.
type labelled struct {
	error
	label string
}

func (e *labelled) ErrorType() string { return e.label }
func (e *labelled) Unwrap() error     { return e.error }

// A list shows its error only through As.
type list struct{ error }

func (l list) As(target any) bool { return errors.As(l.error, target) }

type cyclicError struct{}

func (cyclicError) Error() string   { return "cyclic" }
func (e cyclicError) Unwrap() error { return e }

type forkingError struct{}

func (forkingError) Error() string     { return "forking" }
func (e forkingError) Unwrap() []error { return []error{e, e} }

func TestErrorType(t *testing.T) {
	missing := &fs.PathError{Err: fs.ErrNotExist}
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"a method":                       {statusError(429), "429"},
		"a method beneath wrappers":      {&url.Error{Err: retry.After(statusError(503), 0)}, "503"},
		"a method in a join":             {errors.Join(io.EOF, statusError(503)), "503"},
		"a method behind As":             {list{statusError(503)}, "503"},
		"the outer of two methods":       {&labelled{statusError(503), "outer"}, "outer"},
		"a method that gives nothing":    {&labelled{missing, ""}, "*fs.PathError"},
		"a context's deadline":           {fmt.Errorf("query: %w", context.DeadlineExceeded), "timeout"},
		"a socket's deadline":            {&url.Error{Err: fmt.Errorf("read: %w", &net.OpError{Err: os.ErrDeadlineExceeded})}, "timeout"},
		"a DNS timeout":                  {&net.DNSError{IsTimeout: true}, "timeout"},
		"no timeout":                     {&net.DNSError{}, "*net.DNSError"},
		"marks and fmt.Errorf":           {fmt.Errorf("user 42: %w", retry.Transient(retry.After(missing, 0))), "*fs.PathError"},
		"an inner call's last failure":   {&retry.Error{Reason: context.DeadlineExceeded, Last: missing}, "*fs.PathError"},
		"an inner call with no attempt":  {&retry.Error{Reason: context.Canceled}, "*retry.Error"},
		"a join":                         {errors.Join(io.EOF, missing), "*errors.joinError"},
		"a nil *retry.Error":             {(*retry.Error)(nil), "*retry.Error"},
		"a nil pointer":                  {fmt.Errorf("get: %w", (*url.Error)(nil)), "*url.Error"},
		"a nil pointer with the method":  {(*labelled)(nil), "*retryotel_test.labelled"},
		"a nil pointer beside a timeout": {errors.Join((*url.Error)(nil), os.ErrDeadlineExceeded), "timeout"},
	} {
		m := newMeters()
		require.NoError(t, retry.Do(t.Context(), failing(c.err), retry.Fixed(0), retryotel.Instrument(m)), name)
		assert.Equal(t, map[string]int64{"error.type=" + c.want + ",retry.name=": 1}, m.counts("retry.retries"), name)
	}
}

// The core retries no cyclic error, so only a direct call can show this.
func TestErrorTypeOfACyclicError(t *testing.T) {
	assert.Equal(t, "retryotel_test.cyclicError", retryotel.ErrorType(cyclicError{}))
	assert.Equal(t, "retryotel_test.forkingError", retryotel.ErrorType(forkingError{}))
}
