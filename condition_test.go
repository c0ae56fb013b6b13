package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestConditionsHoldForWhatTheyName(t *testing.T) {
	for name, c := range map[string]struct {
		cond    func(error) bool
		yes, no error
	}{
		"Is":          {retry.Is(errFlaky), errFlaky, errOther},
		"Is, several": {retry.Is(errCause, errFlaky), errFlaky, errOther},
		"Not":         {retry.Not(retry.Is(errOther)), errFlaky, errOther},
		"Any":         {retry.Any(never, retry.Is(errFlaky), never), errFlaky, errOther},
		"IsType":      {retry.IsType[serverHint], serverHint(0), errOther},
		"IsPermanent": {retry.IsPermanent, permanent, errOther},
		"GaveUp":      {retry.GaveUp, &retry.Error{Reason: retry.ErrBudget}, retry.ErrBudget},
	} {
		t.Run(name, func(t *testing.T) {
			assert.True(t, c.cond(c.yes))
			assert.True(t, c.cond(fmt.Errorf("wrapped: %w", errors.Join(errors.New("beside"), c.yes))))
			assert.False(t, c.cond(c.no))
		})
	}
}

func TestAnEmptyConditionHoldsForNothing(t *testing.T) {
	assert.False(t, retry.Is()(errFlaky))
	assert.False(t, retry.Any()(errFlaky))
}

func TestIfSeesEachFailureOnceAsItWasReturned(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var seen []error
		fn := play(errFlaky, progress, nil)
		assert.NoError(t, s.call(t.Context(), fn.run, retry.If(func(err error) bool {
			seen = append(seen, err)
			return true
		})))
		assert.Equal(t, []error{errFlaky, progress}, seen)
	})
}

func TestIsTransientKnowsWhatTendsToPass(t *testing.T) {
	socket := func(errno syscall.Errno) error {
		return &net.OpError{Op: "read", Err: os.NewSyscallError("read", errno)}
	}
	for want, errs := range map[bool][]error{
		true: {
			retry.Transient(errOther), retry.Transient(permanent), hint(0), serverHint(sec), progress,
			context.DeadlineExceeded, os.ErrDeadlineExceeded, io.EOF, io.ErrUnexpectedEOF,
			socket(syscall.ECONNREFUSED), socket(syscall.ECONNRESET), socket(syscall.ECONNABORTED), socket(syscall.EPIPE),
			&net.DNSError{IsTemporary: true}, &net.DNSError{IsTimeout: true},
		},
		false: {
			nil, errOther, context.Canceled, fs.ErrNotExist, net.ErrClosed, socket(syscall.EACCES),
			&net.DNSError{IsNotFound: true}, retry.Permanent(io.EOF), retry.Permanent(hint(sec)),
			errors.Join(io.EOF, permanent), (*retry.Error)(nil),
		},
	} {
		for _, err := range errs {
			assert.Equal(t, want, retry.IsTransient(err), "%#v", err)
			deep := &url.Error{Op: "Get", Err: fmt.Errorf("proxy: %w", errors.Join(errCause, err))}
			assert.Equal(t, want, retry.IsTransient(deep), "%#v, deep down", err)
		}
	}
}

func TestARealConnectionThatIsResetIsTransient(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("WebAssembly has no real sockets")
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	server, err := listener.AcceptTCP()
	require.NoError(t, err)
	require.NoError(t, server.SetLinger(0))
	require.NoError(t, server.Close())

	_, err = client.Read(make([]byte, 1))
	assert.True(t, retry.IsTransient(err), "%v", err)
}
