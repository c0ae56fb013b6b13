package retrygrpc

import (
	"context"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retry/retry"
)

var (
	errAttemptTimeout = status.Error(codes.DeadlineExceeded, "retrygrpc: no response within the attempt timeout")
	errNoHeaders      = status.Error(codes.Internal, "retrygrpc: a stream gave a message without headers")

	// Unlike errors.Is, these survive a typed nil or a cycle from a later interceptor.
	isEOF      = retry.Is(io.EOF)
	isCanceled = retry.Is(context.Canceled)
)

// A streamAttempt is one of the streams that grpc-go opens for a call.
type streamAttempt struct {
	grpc.ClientStream
	probe    probe
	ctx      context.Context
	cancel   context.CancelCauseFunc
	replayed sync.WaitGroup // done once the earlier attempts' messages are sent again
	timer    *time.Timer    // set while AttemptTimeout runs; guarded by the stream's mutex

	awaiting chanMutex   // guards the fields below until awaited is set
	awaited  bool        // await has returned
	header   metadata.MD // from await; nil if the attempt ended without any
}

// An abort is the cause with which we cancel an attempt that has failed.
type abort struct{ error }

// startTimer aborts the attempt after timeout, unless that is zero. A deadline
// would not do: it could not be lifted once the response begins.
func (a *streamAttempt) startTimer(timeout time.Duration) {
	if timeout > 0 {
		a.timer = time.AfterFunc(timeout, func() { a.cancel(abort{errAttemptTimeout}) })
	}
}

// restartTimer runs for each message sent, so that a long upload does not time out.
func (a *streamAttempt) restartTimer(timeout time.Duration) {
	if a.timer != nil {
		a.timer.Reset(timeout)
	}
}

func (a *streamAttempt) stopTimer() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

// send sends m. If that fails it cancels the attempt, or the server could get the
// later messages without m.
func (a *streamAttempt) send(m any) error {
	err := a.SendMsg(m)
	if err != nil && !isEOF(err) {
		a.cancel(abort{err})
	}
	return err
}

// await waits for the response headers, or else returns how the attempt ended.
func (a *streamAttempt) await() (metadata.MD, error) {
	if header, _ := a.Header(); header != nil { // RecvMsg has the error
		return header, nil
	}
	if err := a.RecvMsg(new(emptypb.Empty)); err != nil {
		return nil, err
	}
	return nil, errNoHeaders
}

// outcome describes the attempt's failure with err.
func (a *streamAttempt) outcome(err error) outcome {
	cause, aborted := context.Cause(a.ctx).(abort) //nolint:errorlint // never wrapped
	if aborted && (statusOf(err).Code() == codes.Canceled || isCanceled(err)) {
		err = cause.error
	}
	o := outcome{err: err, timedOut: err == errAttemptTimeout} //nolint:errorlint // never wrapped
	a.probe.describe(&o)
	return o
}
