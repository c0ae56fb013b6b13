package retry

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/retry/retry/internal/delay"
)

// defaultHedges is Hedge's count where MaxRetries names none.
const defaultHedges = 2

// Hedge calls fn, starts another attempt whenever after passes with no success,
// and returns the first success. Attempts overlap, so fn must be safe for
// concurrent use, and its effect safe to repeat.
//
// A failure is judged as in [Retry]: a permanent or rejected one ends the call
// at once, and a hint holds back further attempts. With no attempt running, the
// next one follows the schedule. Extra attempts count against the [Budget] and
// [MaxRetries], and are at most 2 unless that names a number. Hedge gives up
// when no attempt is running and none may start.
//
// On return, every attempt's context is cancelled, the winner's too. For a value
// that is still in use then, or must be closed, use [HedgeOpen].
//
// A panic in an attempt is raised in the caller with the same value, and if it
// ends the program, the attempt's stack is printed too. Once the caller has
// returned, it is raised in the attempt's own goroutine.
func Hedge[T any](ctx context.Context, after time.Duration, fn func(context.Context) (T, error), opts ...Option) (value T, err error) {
	h := hedge[T]{after: after, fn: fn, discard: func(T) {}, useDeadline: true}
	value, release, err := h.run(ctx, opts)
	release()
	return value, err
}

// HedgeOpen is [Hedge] for a value that must be closed, such as a response, rows
// or a connection. The winner's context lives until release is called, and
// [AttemptTimeout] runs only until open returns. release is never nil.
//
// Every other value that came with a nil error goes to discard, once. That is in
// the attempt's goroutine, and may be after HedgeOpen has returned.
func HedgeOpen[T any](ctx context.Context, after time.Duration, open func(context.Context) (T, error),
	discard func(T), opts ...Option) (value T, release func(), err error) {
	h := hedge[T]{after: after, fn: open, discard: discard}
	return h.run(ctx, opts)
}

// A hedge runs the attempts of one call of Hedge or HedgeOpen.
type hedge[T any] struct {
	hedgeState
	after       time.Duration
	fn          func(context.Context) (T, error)
	discard     func(T)
	useDeadline bool // AttemptTimeout is a plain deadline, since no context outlives its attempt

	running []*attemptContext
	results chan result[T] // no buffer, so that no value or panic can be left in it
	gone    chan struct{}  // closed when the caller takes no more results
}

// A result is how an attempt ended.
type result[T any] struct {
	ctx      *attemptContext
	value    T
	err      error
	returned bool
	panicked any // if it did not return; nil means runtime.Goexit
	stack    []byte
}

func (h *hedge[T]) run(ctx context.Context, opts []Option) (value T, release func(), err error) {
	release = func() {}
	if h.fn == nil || h.discard == nil || ctx == nil {
		return value, release, invalidCall(ctx)
	}
	if h.after < 0 {
		return value, release, invalidf("Hedge(ctx, %v, fn): the delay must not be negative", h.after)
	}
	s, err := resolve(opts)
	if err != nil {
		return value, release, err
	}
	if !s.named.has(keyAdapter) && (!s.named.has(keyRetries) || s.forever) {
		s.retries = defaultHedges
	}
	if h.begin(&s); h.lacksPacer(&s) {
		return value, release, errNoPacer
	}

	last := h.race(ctx, &s, opts)
	if h.stop != nil {
		return last.value, release, h.finish(ctx, &s, opts, h.stop)
	}
	handedOver := false
	defer func() {
		if !handedOver { // a hook has panicked
			last.ctx.end()
			h.discard(last.value)
		}
	}()
	err = h.finish(ctx, &s, opts, nil)
	handedOver = true
	return last.value, last.ctx.end, err
}

// race runs attempts until one succeeds or h.stop says why none will. It returns
// the last result that it took, and cancels the attempts that are still running.
func (h *hedge[T]) race(ctx context.Context, s *settings, opts []Option) (last result[T]) {
	h.results, h.gone = make(chan result[T]), make(chan struct{})
	defer h.cancelLosers()

	for len(h.running) > 0 || h.next == nextAttempt {
		var fired <-chan time.Time
		var done <-chan struct{}
		h.unpaced = len(h.running) > 0 // the pacer must not keep a result waiting
		if h.next == nextHedge || h.next == nextAttempt && (!h.unpaced || !h.pacerHolds()) {
			wait := h.at - clock()
			if h.next == nextAttempt && (wait <= 0 || len(h.running) == 0) { // no result can come during that wait
				h.startAttempt(ctx, s, max(0, wait))
				continue
			}
			fired, done = h.setTimer(wait), ctx.Done()
		}
		select {
		case <-done:
			h.stop, h.next = contextReason(ctx), nextNothing
		case <-fired:
			if h.next == nextHedge {
				h.decideHedge(ctx, s, opts, h.after)
			}
		case last = <-h.results:
			h.running = slices.DeleteFunc(h.running, func(a *attemptContext) bool { return a == last.ctx })
			if last.passOnPanic(); last.err == nil {
				h.stop = nil
				return last
			}
			if h.decideFailure(ctx, s, opts, last.err, len(h.running) > 0); h.stop == errFinal { //nolint:errorlint // never wrapped
				return last
			}
		}
	}
	return last
}

func (h *hedge[T]) cancelLosers() {
	close(h.gone)
	for _, a := range h.running {
		a.end()
	}
	if h.timer != nil {
		h.timer.Stop()
	}
}

func (h *hedge[T]) startAttempt(ctx context.Context, s *settings, wait time.Duration) {
	if h.stop = h.call.next(ctx, s, wait); h.stop != nil {
		h.next = nextNothing
		return
	}
	deadline, timeout := time.Duration(0), s.attemptTimeout
	if h.useDeadline {
		deadline, timeout = timeout, 0
	}
	a := newAttemptContext(ctx, timeout)
	h.running = append(h.running, a)
	h.next, h.at = nextHedge, delay.Add(clock(), h.after)
	go h.attempt(a, deadline)
}

// attempt runs fn and hands over its result. If the caller is gone, it disposes
// of the result itself.
func (h *hedge[T]) attempt(ctx *attemptContext, timeout time.Duration) {
	r := result[T]{ctx: ctx}
	defer func() {
		if r.panicked = recover(); r.panicked != nil {
			r.stack = debug.Stack()
		}
		succeeded := r.returned && r.err == nil
		if ctx.stopTimeout(); !succeeded {
			ctx.end()
		}
		select {
		case h.results <- r:
		case <-h.gone:
			if succeeded {
				h.discard(r.value)
			} else if r.panicked != nil {
				panic(r.panicked)
			}
		}
	}()
	r.err = withTimeout(ctx, timeout, func(ctx context.Context) (err error) {
		r.value, err = h.fn(ctx)
		return err
	})
	r.returned = true
}

// passOnPanic ends the caller as the attempt ended, unless that returned.
func (r *result[T]) passOnPanic() {
	if r.panicked != nil {
		// A crash prints both panics, and recover sees only the attempt's own.
		defer func() { panic(r.panicked) }()
		panic("retry: a hedged attempt panicked in " + string(r.stack))
	}
	if !r.returned {
		runtime.Goexit()
	}
}

// hedgeState puts the steps of decide together for attempts that overlap.
type hedgeState struct {
	call
	next      nextStep
	at        time.Duration // the clock at which to take that step
	holdUntil time.Duration // the clock until which a hint holds back every attempt
	hedges    int           // granted so far
	stop      error         // why no more attempts start
}

type nextStep uint8

const (
	nextAttempt nextStep = iota // start an attempt that is already granted
	nextHedge                   // decide on a hedge, as no attempt has succeeded
	nextNothing                 // wait for the running attempts
)

func (h *hedgeState) begin(s *settings) {
	if h.call.begin(s); !h.timed {
		h.startClock(s)
	}
	h.retryExhausted, h.at, h.holdUntil = true, h.start, h.start
}

// pacerHolds reports whether the pacer is holding attempts, so that none may overlap.
func (h *hedgeState) pacerHolds() bool {
	retries, all := h.pace.Holding()
	return retries || all
}

// decideHedge decides on another attempt when the running ones are slow.
func (h *hedgeState) decideHedge(ctx context.Context, s *settings, opts []Option, after time.Duration) {
	h.next, h.now = nextNothing, clock()
	if ctx.Err() != nil || !h.hasRetryLeft(s) || s.named.has(keyAdapter) && h.hedges == defaultHedges || h.pacerHolds() {
		return
	}
	wait, stop := h.fit(ctx, s, 0, h.hold(0))
	if stop == nil {
		counted := *s // Without a count, a spent budget would delay the hedge instead of refusing it.
		counted.retries = defaultHedges
		wait, stop = h.grant(ctx, &counted, opts, ErrNotDone, wait)
	}
	//nolint:errorlint // never wrapped
	switch stop {
	case nil:
		h.hedges++
		h.next, h.at = nextAttempt, delay.Add(clock(), wait)
	case ErrBudget: // it may have room later
		h.next, h.at = nextHedge, delay.Add(clock(), max(after, time.Millisecond))
	}
}

// decideFailure decides what follows the failure of one attempt.
func (h *hedgeState) decideFailure(ctx context.Context, s *settings, opts []Option, err error, othersRunning bool) {
	wait, stop := h.retryAfterFailure(ctx, s, opts, err, othersRunning)
	switch h.stop = stop; {
	case stop == nil && h.next == nextAttempt:
		h.at = max(h.at, delay.Add(clock(), wait))
	case stop == nil:
		h.next, h.at = nextAttempt, delay.Add(clock(), wait)
	case stop == ErrMaxRetries: //nolint:errorlint // never wrapped
		h.next = nextNothing
	case h.next == nextAttempt: // The granted retry is off, but a hedge may still start.
		h.next = nextHedge
	}
}

// retryAfterFailure is decide for overlapping attempts. If a retry is already
// granted, the failure can delay or cancel it, and is not charged for another.
func (h *hedgeState) retryAfterFailure(ctx context.Context, s *settings, opts []Option, err error, othersRunning bool) (wait time.Duration, stop error) {
	hint, stop := h.screen(ctx, s, opts, err)
	if stop != nil {
		return 0, stop
	}
	hint = h.hold(hint)
	granted := h.next == nextAttempt
	if !granted && !h.hasRetryLeft(s) || !h.countKinds(opts, h.last) {
		return 0, ErrMaxRetries
	}
	if granted {
		return h.fit(ctx, s, 0, hint)
	}
	wait = h.scheduled(s)
	if othersRunning && h.next == nextHedge { // only a hint puts off a hedge
		wait = min(wait, max(0, h.at-h.now))
	}
	if wait, stop = h.fit(ctx, s, wait, hint); stop != nil {
		return 0, stop
	}
	h.unpaced = false
	return h.grant(ctx, s, opts, h.last, wait)
}

// hold adds a hint to those of the other attempts, and returns the longest.
func (h *hedgeState) hold(hint time.Duration) time.Duration {
	h.holdUntil = max(h.holdUntil, delay.Add(h.now, hint))
	return h.holdUntil - h.now
}
