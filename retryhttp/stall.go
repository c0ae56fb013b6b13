package retryhttp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

var errStalled = showTimeout(fmt.Errorf("retryhttp: the response's body stalled: %w", context.DeadlineExceeded))

// A stallHandler is a body whose reads have a time limit.
type stallHandler interface {
	// onStall is called, on another goroutine, when a read reaches the limit. That
	// read does not return until onStall has called release.
	onStall(release func())
}

// A stallTimer notices a read that takes too long. Setting a timer would cost more
// than a short read does, so a read borrows one that is already running and notes
// when it began. The timer checks that when it fires, and stops if nobody is reading.
type stallTimer struct {
	mu      sync.Mutex
	timer   *time.Timer
	period  time.Duration // what timer was set to; zero once it has fired
	handler stallHandler  // nil between reads
	began   time.Time
	limit   time.Duration
	stalled bool
}

// maxStallPeriod is how long a timer may run on after its last read.
const maxStallPeriod = time.Minute

var stallTimers sync.Pool

// readWithin reads from body, and tells h if that takes as long as limit.
func readWithin(limit time.Duration, h stallHandler, body io.Reader, p []byte) (n int, stalled bool, err error) {
	now := time.Now()
	// A timer must not enter or leave a synctest bubble, whose clock is not monotonic.
	shared := now != now.Round(0)
	var s *stallTimer
	if shared {
		s, _ = stallTimers.Get().(*stallTimer)
	}
	if s == nil {
		s = new(stallTimer)
	}
	s.begin(h, now, limit)
	n, err = body.Read(p)
	if stalled = s.end(); shared {
		stallTimers.Put(s)
	} else {
		s.timer.Stop()
	}
	return n, stalled, err
}

func (s *stallTimer) begin(h stallHandler, now time.Time, limit time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler, s.began, s.limit, s.stalled = h, now, limit, false
	if s.period == 0 || s.period > limit {
		s.set(limit)
	}
}

func (s *stallTimer) end() (stalled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler = nil
	return s.stalled
}

func (s *stallTimer) set(after time.Duration) {
	if s.period = min(after, maxStallPeriod); s.timer == nil {
		s.timer = time.AfterFunc(s.period, s.fire)
	} else {
		s.timer.Reset(s.period)
	}
}

func (s *stallTimer) fire() {
	s.mu.Lock()
	s.period = 0
	switch left := s.limit - time.Since(s.began); {
	case s.handler == nil, s.stalled:
	case left > 0:
		s.set(left)
	default:
		s.stalled = true
		s.handler.onStall(s.mu.Unlock)
		return
	}
	s.mu.Unlock()
}

// limitStalls applies a positive StallTimeout to resp's body.
func (t *Transport) limitStalls(resp *http.Response) {
	if t.StallTimeout > 0 && wrappable(resp) {
		resp.Body = &stallLimitedBody{body: resp.Body, limit: t.StallTimeout}
	}
}

// A stallLimitedBody fails with errStalled once a Read has taken too long.
type stallLimitedBody struct {
	body    io.ReadCloser
	limit   time.Duration
	stalled bool
	closed  atomic.Bool
}

func (b *stallLimitedBody) Read(p []byte) (n int, err error) {
	if !b.stalled {
		n, b.stalled, err = readWithin(b.limit, b, b.body, p)
	}
	if b.stalled {
		return n, errStalled // not even io.EOF, which Close may have caused
	}
	return n, err
}

func (b *stallLimitedBody) onStall(release func()) {
	release()
	_ = b.Close() // which ends the read
}

func (b *stallLimitedBody) Close() error {
	if b.closed.Swap(true) {
		return nil
	}
	return b.body.Close()
}
