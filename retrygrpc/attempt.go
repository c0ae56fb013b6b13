package retrygrpc

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

var (
	errAttemptTimeout = status.Error(codes.DeadlineExceeded, "retrygrpc: no response within the attempt timeout")
	errNoHeaders      = status.Error(codes.Internal, "retrygrpc: a stream gave a message without headers")
)

// An attempt is one of the streams that grpc-go opens for a call.
type attempt struct {
	grpc.ClientStream
	ctx      context.Context
	cancel   context.CancelCauseFunc
	replayed sync.WaitGroup // the caller's next message waits for the earlier ones
	timer    *time.Timer    // set while AttemptTimeout runs; guarded by the stream's mutex

	settled sync.Once
	header  metadata.MD // once settled; nil if the attempt ended without any
}

// An abort is the cause with which we cancel an attempt that has failed.
type abort struct{ error }

// startTimer aborts the attempt after timeout, unless that is zero. A deadline
// would not do: it could not be lifted once the response begins.
func (a *attempt) startTimer(timeout time.Duration) {
	if timeout > 0 {
		a.timer = time.AfterFunc(timeout, func() { a.cancel(abort{errAttemptTimeout}) })
	}
}

// restartTimer is for each message sent: an upload under way has not stalled.
func (a *attempt) restartTimer(timeout time.Duration) {
	if a.timer != nil {
		a.timer.Reset(timeout)
	}
}

func (a *attempt) stopTimer() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

// send sends m. After a failure the attempt is sure to end, so that no later
// message can take the place of m.
func (a *attempt) send(m any) error {
	err := a.SendMsg(m)
	if err != nil && !errors.Is(err, io.EOF) {
		a.cancel(abort{err})
	}
	return err
}

// await waits for the response headers, or else returns how the attempt ended.
func (a *attempt) await() (metadata.MD, error) {
	if header, _ := a.Header(); header != nil { // RecvMsg has the error
		return header, nil
	}
	if err := a.RecvMsg(new(emptypb.Empty)); err != nil {
		return nil, err
	}
	return nil, errNoHeaders
}

// outcome describes the attempt's failure with err.
func (a *attempt) outcome(err error) outcome {
	cause, aborted := context.Cause(a.ctx).(abort) //nolint:errorlint // never wrapped
	if aborted && (status.Code(err) == codes.Canceled || errors.Is(err, context.Canceled)) {
		err = cause.error
	}
	return outcome{err: err, timedOut: errors.Is(err, errAttemptTimeout)}
}
