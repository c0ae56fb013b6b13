package retrygrpc

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
)

// Stream is a [grpc.StreamClientInterceptor]. Any stream is retried while it
// cannot be opened. An idempotent one is also retried until the
// response headers arrive, as long as all that was sent is protobuf messages
// within [grpc.MaxRetryRPCBufferSize], by default 256 KiB. As in grpc-go, calling
// the stream's Context method ends its retries.
//
// [retry.AttemptTimeout] limits the opening and the wait for the headers, never
// the rest of the stream. [retry.OnDone] runs when the stream ends.
func (i Interceptor) Stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, streamer grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	s := &stream{desc: desc, streamer: streamer, mu: newChanMutex()}
	if err := s.init(ctx, &i, cc, method, opts); err != nil {
		return nil, err
	}
	s.loop = retry.NewLoop(ctx, s.defaults(), s.policy, s.override)
	s.loop.Pace(&pacers, s.pacerKey())
	if s.idempotent {
		s.replay = newReplay(opts)
	}
	s.update(s.open)
	if s.latest() == nil {
		return nil, s.err
	}
	return s, nil
}

// A stream is one streaming call, across its attempts. One goroutine may send
// while another receives; whichever first meets a failure makes the retry.
type stream struct {
	call
	desc     *grpc.StreamDesc
	streamer grpc.Streamer
	partWay  atomic.Bool // the caller has sent a second message, or received one

	// answered is the attempt that got response headers. No other follows it, so
	// messages can then pass without the mutex.
	answered atomic.Pointer[streamAttempt]

	// mu is held from a failure until the next attempt is open, and never while
	// a message is sent or received.
	mu       chanMutex
	loop     *retry.Loop
	current  *streamAttempt // the latest that opened
	unopened bool           // an attempt after current failed to open
	replay   *replay        // nil once the call is committed
	sent     bool           // the caller has sent a message
	lastErr  error          // of the latest attempt that failed, until one is answered
	over     bool
	err      error // once over
	finished bool  // the caller's OnFinish options have run
}

// update runs change under the mutex. If the call is then over, it runs the
// caller's OnFinish options, outside the mutex because they may use the stream.
func (s *stream) update(change func()) {
	s.mu.Lock()
	defer func() {
		due := s.over && !s.finished
		s.finished = s.over
		s.mu.Unlock()
		if due {
			finish(s.opts, s.err)
		}
	}()
	change()
}

func (s *stream) latest() (a *streamAttempt) {
	s.update(func() { a = s.current })
	return a
}

// open makes attempts until one has a stream or the call is over.
func (s *stream) open() {
	for n, ok := s.loop.Next(); ok; n, ok = s.loop.Next() {
		a, err := s.start(n)
		if s.unopened = err != nil; err == nil {
			s.current = a
			if n > 1 && s.replay != nil {
				a.replayed.Add(1)
				go s.resend(a, *s.replay)
			}
			return
		}
		o := a.outcome(err)
		a.cancel(nil)
		s.fail(o)
	}
	s.over, s.err, s.replay = true, result(s.ctx, s.loop.Err()), nil
}

// start asks grpc-go for the stream of attempt n.
func (s *stream) start(n int) (a *streamAttempt, err error) {
	if n > 1 {
		clearOutputs(s.opts)
	}
	a = &streamAttempt{awaiting: newChanMutex()}
	a.ctx, a.cancel = context.WithCancelCause(withAttempt(s.ctx, n))
	opts := forward(s.opts, grpc.Peer(&a.probe.peer), grpc.OnFinish(func(err error) {
		a.probe.finish(err)
		if code := status.Code(err); code == codes.Canceled || code == codes.DeadlineExceeded {
			go s.interrupted(a, err)
		}
	}))
	a.startTimer(s.loop.AttemptTimeout())
	defer a.stopTimer()
	a.ClientStream, err = s.streamer(a.ctx, s.desc, s.cc, s.method, opts...)
	return a, err
}

// fail gives the loop an attempt's failure.
func (s *stream) fail(o outcome) {
	o.earlier, s.lastErr = s.lastErr, o.err
	_, err := s.classify(o)
	s.loop.Report(err)
}

// resend sends the earlier messages on a new attempt. It has its own goroutine,
// because flow control may block it until the caller receives some responses.
func (s *stream) resend(a *streamAttempt, r replay) {
	err := r.sendTo(a, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		a.restartTimer(s.loop.AttemptTimeout())
	})
	a.replayed.Done()
	if err != nil && !isEOF(err) {
		s.interrupted(a, err)
	}
}

// interrupted ends the call even if RecvMsg is never called again, as after the
// caller has cancelled the context or closed the connection.
func (s *stream) interrupted(a *streamAttempt, err error) {
	if s.latest() == a && !s.retried(a) {
		_ = s.end(a, err)
	}
}

// retried waits until a has its response headers or has ended, and reports
// whether another attempt has taken its place.
func (s *stream) retried(a *streamAttempt) bool {
	s.await(a)
	return s.latest() != a
}

// await waits for the headers or the end of a, and acts on them, once.
func (s *stream) await(a *streamAttempt) {
	a.awaiting.Lock()
	defer a.awaiting.Unlock()
	if a.awaited {
		return
	}
	a.awaited = true

	s.mu.Lock()
	a.startTimer(s.loop.AttemptTimeout())
	s.mu.Unlock()

	header, err := a.await()

	s.mu.Lock()
	defer s.mu.Unlock()
	a.stopTimer()
	if a.header = header; header == nil {
		s.report(a, err)
		return
	}
	s.replay, s.lastErr = nil, nil
	s.answered.Store(a)
	s.loop.ReportHealthy()
}

// report tells the loop how the current attempt ended, where nil and io.EOF are
// success. It leaves the next attempt open, or the call over.
func (s *stream) report(a *streamAttempt, err error) {
	if s.over {
		return
	}
	if err == nil || err == io.EOF { //nolint:errorlint // wrapped, it is a failure
		a.cancel(nil)
		s.loop.Report(nil)
	} else {
		o := a.outcome(err)
		o.unsent, o.partWay, o.committed = false, s.partWay.Load(), s.replay == nil
		if a.header == nil || a.probe.finished() { // otherwise grpc-go may still be writing it
			o.trailer = a.Trailer()
		}
		a.cancel(nil)
		s.fail(o)
	}
	s.open()
}

// end ends a call whose last attempt is a, unless it is over, and returns its
// error.
func (s *stream) end(a *streamAttempt, err error) error {
	s.update(func() { s.report(a, err) })
	return s.err
}

// last waits for the attempt that has response headers or ended the call.
func (s *stream) last() *streamAttempt {
	if a := s.answered.Load(); a != nil {
		return a
	}
	for {
		if a := s.latest(); !s.retried(a) {
			return a
		}
	}
}

// record notes that m is about to be sent, and returns the attempt to send it on.
func (s *stream) record(m any) (a *streamAttempt) {
	if a = s.answered.Load(); a != nil && s.partWay.Load() {
		return a
	}
	s.update(func() {
		a = s.current
		a.restartTimer(s.loop.AttemptTimeout())
		if s.sent {
			s.partWay.Store(true)
		}
		s.sent = true
		if s.replay != nil && !s.replay.keep(m) {
			s.replay = nil
		}
	})
	return a
}

func (s *stream) SendMsg(m any) error {
	a := s.record(m)
	a.replayed.Wait()
	err := a.send(m)
	switch {
	case err == nil || s.retried(a): // the next attempt has m from the replay
		return nil
	case !isEOF(err):
		return cmp.Or(s.end(a, err), err)
	case !s.desc.ClientStreams: // after an error, generated code would not ask RecvMsg for the status
		return nil
	case a.header == nil: // the call is over, and no response is left to receive
		return sendError(s.err)
	default:
		return io.EOF
	}
}

func (s *stream) CloseSend() error {
	var a *streamAttempt
	s.update(func() {
		if a = s.current; s.replay != nil {
			s.replay.closed = true
		}
	})
	a.replayed.Wait()
	return a.CloseSend()
}

func (s *stream) RecvMsg(m any) error {
	a := s.last()
	if a.header == nil {
		return cmp.Or(s.err, io.EOF)
	}
	err := a.RecvMsg(m)
	switch {
	case err != nil && err != io.EOF: //nolint:errorlint // wrapped, it is a failure
		return cmp.Or(s.end(a, err), err)
	case err != nil || !s.desc.ServerStreams:
		_ = s.end(a, nil)
	default:
		s.partWay.Store(true)
	}
	return err
}

func (s *stream) Header() (metadata.MD, error) {
	a := s.last()
	if a.header == nil {
		return nil, nil // RecvMsg has the error
	}
	return a.header.Copy(), nil
}

func (s *stream) Trailer() metadata.MD {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unopened {
		return nil
	}
	return s.current.Trailer()
}

func (s *stream) Context() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replay = nil // the context is that of one attempt
	return s.current.Context()
}
