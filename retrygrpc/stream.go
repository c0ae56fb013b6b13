package retrygrpc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
)

// Stream is a [grpc.StreamClientInterceptor]. Any stream is retried while it
// cannot be opened. That of an idempotent method is also retried until the
// response headers arrive, as long as all that was sent is protobuf messages
// within [grpc.MaxRetryRPCBufferSize], by default 256 KiB. As in grpc-go, calling
// the stream's Context method ends its retries.
//
// [retry.AttemptTimeout] limits the opening and the wait for the headers, never
// the rest of the stream. [retry.OnDone] runs when the stream ends.
func (i Interceptor) Stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, streamer grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	s := &stream{
		ctx: ctx, desc: desc, opts: opts, rules: i.rules(method),
		loop: retry.NewLoop(ctx, i.defaults(), i.Policy),
		streamer: func(ctx context.Context, opts []grpc.CallOption) (grpc.ClientStream, error) {
			return streamer(ctx, desc, cc, method, opts...)
		},
	}
	if s.rules.idempotent {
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
	ctx      context.Context
	desc     *grpc.StreamDesc
	opts     []grpc.CallOption
	rules    rules
	streamer func(context.Context, []grpc.CallOption) (grpc.ClientStream, error)
	partWay  atomic.Bool // the caller has sent a second message, or received one

	// mu is held from a failure until the next attempt is open, and never while
	// a message is sent or received.
	mu       sync.Mutex
	loop     *retry.Loop
	current  *attempt // the latest that opened
	unopened bool     // a later attempt did not
	replay   *replay  // nil once the call is committed
	sent     bool     // the caller has sent a message
	over     bool
	err      error // once over
	finished bool  // the caller's OnFinish options have been told
}

// update runs change under the mutex, and then the caller's OnFinish options if
// the call is over. They may use the stream.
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

func (s *stream) latest() (a *attempt) {
	s.update(func() { a = s.current })
	return a
}

// open makes attempts until one has a stream or the call is over.
func (s *stream) open() {
	for n, ok := s.loop.Next(); ok; n, ok = s.loop.Next() {
		a, p, w := new(attempt), new(peer.Peer), new(witness)
		ctx, opts := prepare(s.ctx, n, nil, s.opts)
		a.ctx, a.cancel = context.WithCancelCause(ctx)
		opts = append(opts, grpc.Peer(p), grpc.OnFinish(func(err error) {
			w.finish(err)
			if code := status.Code(err); code == codes.Canceled || code == codes.DeadlineExceeded {
				go s.interrupted(a, err)
			}
		}))

		var err error
		a.startTimer(s.loop.AttemptTimeout())
		a.ClientStream, err = s.streamer(a.ctx, opts)
		a.stopTimer()
		if s.unopened = err != nil; err == nil {
			s.current = a
			if n > 1 && s.replay != nil {
				a.replayed.Add(1)
				go s.resend(a, *s.replay)
			}
			return
		}
		o := a.outcome(err)
		o.unsent = w.unsent(p)
		a.cancel(nil)
		s.loop.Report(s.rules.classify(s.ctx, o))
	}
	s.over, s.err, s.replay = true, result(s.ctx, s.loop.Err()), nil
}

// resend runs beside the caller: under flow control, the server may take no
// more messages until the caller has received some.
func (s *stream) resend(a *attempt, r replay) {
	err := r.sendTo(a, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		a.restartTimer(s.loop.AttemptTimeout())
	})
	a.replayed.Done()
	if err != nil && !errors.Is(err, io.EOF) {
		s.interrupted(a, err)
	}
}

// interrupted deals with a failure that the caller may never ask about: it can
// leave a stream by ending its context or closing the connection.
func (s *stream) interrupted(a *attempt, err error) {
	if s.latest() == a && !s.retried(a) {
		_ = s.end(a, err)
	}
}

// retried waits until a has its response headers or has ended, and reports
// whether another attempt has taken its place.
func (s *stream) retried(a *attempt) bool {
	a.settled.Do(func() {
		s.mu.Lock()
		a.startTimer(s.loop.AttemptTimeout())
		s.mu.Unlock()

		header, err := a.await()

		s.mu.Lock()
		defer s.mu.Unlock()
		a.stopTimer()
		if a.header = header; header != nil {
			s.replay = nil
		} else {
			s.judge(a, err)
		}
	})
	return s.latest() != a
}

// judge acts on the end of the current attempt, where nil and io.EOF are
// success. It leaves the next attempt open, or the call over.
func (s *stream) judge(a *attempt, err error) {
	if s.over {
		return
	}
	var failure error
	if err != nil && err != io.EOF { //nolint:errorlint // wrapped, it is a failure
		o := a.outcome(err)
		o.partWay = s.partWay.Load()
		if o.committed = s.replay == nil; !o.committed {
			o.trailer = a.Trailer()
		}
		failure = s.rules.classify(s.ctx, o)
	}
	a.cancel(nil)
	s.loop.Report(failure)
	s.open()
}

// end ends a call whose last attempt is a, unless it is over, and returns its
// error.
func (s *stream) end(a *attempt, err error) error {
	s.update(func() { s.judge(a, err) })
	return s.err
}

// last waits for the attempt that has response headers or ended the call.
func (s *stream) last() *attempt {
	for {
		if a := s.latest(); !s.retried(a) {
			return a
		}
	}
}

func (s *stream) SendMsg(m any) error {
	var a *attempt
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
	a.replayed.Wait()
	err := a.send(m)
	switch {
	case err == nil || s.retried(a): // the next attempt has m from the replay
		return nil
	case !errors.Is(err, io.EOF):
		return cmp.Or(s.end(a, err), err)
	case s.desc.ClientStreams:
		return io.EOF
	default: // generated code would not go on to RecvMsg, which has the status
		return nil
	}
}

func (s *stream) CloseSend() error {
	var a *attempt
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
