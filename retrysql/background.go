package retrysql

import (
	"context"
	"errors"
	"sync"
	"time"
)

// grace is how long a call waits for the server after its context has ended. A
// sound server answers by then, so the connection is free when the call returns.
const grace = 100 * time.Millisecond

// A step is a BEGIN, COMMIT or ROLLBACK that runs on a goroutine of its own, so
// that a silent network cannot keep the caller past the end of its context.
type step struct {
	starting sync.WaitGroup
	done     chan struct{}
	err      error
	panicked any
}

var errStepAborted = errors.New("retrysql: the driver did not return")

func start(fn func() error) *step {
	s := &step{done: make(chan struct{}), err: errStepAborted}
	s.starting.Add(1)
	go func() {
		defer close(s.done)
		defer func() { s.panicked = recover() }()
		s.starting.Done()
		s.err = fn()
	}()
	return s
}

// wait reports whether the step ended before ctx did, or within the grace after.
func (s *step) wait(ctx context.Context) bool {
	select {
	case <-s.done:
		return true
	case <-ctx.Done():
	}
	s.starting.Wait() // a busy scheduler must not pass for a silent network
	select {
	case <-s.done:
		return true
	case <-time.After(grace):
	}
	select { // both may have been ready
	case <-s.done:
		return true
	default:
		return false
	}
}

// result returns the error of a step that has ended, or raises its panic.
func (s *step) result() error {
	if s.panicked != nil {
		panic(s.panicked)
	}
	return s.err
}

// await returns the step's error or, if it does not end in time, that of ctx.
func (s *step) await(ctx context.Context) error {
	if s.wait(ctx) {
		return s.result()
	}
	return ctx.Err()
}
