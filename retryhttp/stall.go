package retryhttp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

var errStalled = showTimeout(fmt.Errorf("retryhttp: the response's body stalled: %w", context.DeadlineExceeded))

// A stallTimer notices a read that takes too long. Resetting a timer for each
// read would be slow, so a read only notes when it began, and the timer checks
// that when it fires. One goroutine calls begin and end.
type stallTimer struct {
	limit atomic.Int64 // a time.Duration
	epoch time.Time
	timer *time.Timer
	state atomic.Int64 // when the read under way began, counted from epoch, or one of these:
}

const (
	betweenReads = -1 - iota // the timer is running
	timerOff                 // it fired between reads, and the next read restarts it
	readStalled              // it fired during a read that had reached the limit
)

// start starts the timer. fired runs when it fires, and must call expired.
func (s *stallTimer) start(limit time.Duration, fired func()) {
	s.epoch = time.Now()
	s.limit.Store(int64(limit))
	s.state.Store(betweenReads)
	s.timer = time.AfterFunc(limit, fired)
}

// begin notes that a read begins.
func (s *stallTimer) begin() {
	if s.state.Swap(int64(max(0, time.Since(s.epoch)))) == timerOff {
		s.timer.Reset(time.Duration(s.limit.Load()))
	}
}

// end notes that the read has returned, and reports whether it had expired.
func (s *stallTimer) end() (stalled bool) {
	if s.state.Swap(betweenReads) != readStalled {
		return false
	}
	s.state.Store(timerOff)
	return true
}

// expired reports whether a read is under way and has reached the limit. If it
// has time left, expired sets the timer for that.
func (s *stallTimer) expired() bool {
	for {
		began := s.state.Load()
		if began < 0 {
			if began != betweenReads || s.state.CompareAndSwap(betweenReads, timerOff) {
				return false
			}
			continue
		}
		if left := s.limit.Load() - (int64(time.Since(s.epoch)) - began); left > 0 {
			s.timer.Reset(time.Duration(left))
			return false
		}
		if s.state.CompareAndSwap(began, readStalled) {
			return true
		}
	}
}

// double doubles the limit, unless that would overflow.
func (s *stallTimer) double() {
	limit := s.limit.Load()
	s.limit.Store(max(limit, 2*limit))
}

// stop stops the timer, if it was started.
func (s *stallTimer) stop() {
	if s.timer != nil {
		s.timer.Stop()
	}
}

// limitStalls applies a positive StallTimeout to resp's body.
func (t *Transport) limitStalls(resp *http.Response) {
	// An upgraded connection is no body, and must stay an io.Writer.
	if t.StallTimeout <= 0 || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		return
	}
	b := &stallLimitedBody{body: resp.Body}
	b.timer.start(t.StallTimeout, func() {
		if b.timer.expired() {
			_ = b.closeOnce() // which ends the read
		}
	})
	resp.Body = b
}

// A stallLimitedBody fails with errStalled once a Read has taken too long.
type stallLimitedBody struct {
	body    io.ReadCloser
	timer   stallTimer
	stalled bool
	closed  atomic.Bool
}

func (b *stallLimitedBody) Read(p []byte) (int, error) {
	if b.stalled {
		return 0, errStalled
	}
	b.timer.begin()
	n, err := b.body.Read(p)
	if b.stalled = b.timer.end(); b.stalled {
		return n, errStalled // not even io.EOF, which Close may have caused
	}
	if err != nil {
		b.timer.stop()
	}
	return n, err
}

func (b *stallLimitedBody) Close() error {
	b.timer.stop()
	return b.closeOnce()
}

func (b *stallLimitedBody) closeOnce() error {
	if b.closed.Swap(true) {
		return nil
	}
	return b.body.Close()
}
