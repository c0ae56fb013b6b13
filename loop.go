package retry

import (
	"context"
	"errors"
	"iter"
	"time"
)

// A Loop is one call whose attempts the caller runs, so that it needs no
// closure and can have any results. It belongs to one goroutine, and must come
// from [NewLoop] or [Resume].
//
// Range over [Loop.Attempts] and [Loop.Report] each outcome; or, to do the
// waiting yourself, pass each outcome to [Loop.Decide].
type Loop struct {
	ctx    context.Context
	shared *settings // a lone policy's, used in place; if nil, own
	phase  phase
	driven bool          // Next starts the attempts, so Report and Decide do not
	hasDue bool          // the loop was resumed with State.Due
	err    error         // the latest attempt's outcome, and the call's once it is over
	pause  time.Duration // the wait before the granted retry
	paused time.Duration // the clock when that wait began
	call   call
	own    settings
}

// A phase is where a Loop stands.
type phase uint8

const (
	unmade   phase = iota // the zero Loop
	fresh                 // no attempt has started
	running               // an attempt has started
	reported              // an attempt has an outcome, yet to be judged
	waiting               // a retry is granted
	over
)

var (
	errUnmade   = invalidf("Loop: it must come from NewLoop")
	errNoReport = invalidf("use of Loop: an attempt ended without Report")
	errTwice    = invalidf("use of Loop: an attempt has more than one outcome")
)

// NewLoop begins a call. If the options are invalid, the loop makes no attempt
// and [Loop.Err] says why.
//
// The loop keeps its conditions and hooks, so those written at the call may be
// allocated. Those of one [Policy] are not.
func NewLoop(ctx context.Context, opts ...Option) *Loop {
	l := new(Loop) // on the caller's stack, as long as this function is small enough to inline
	l.begin(ctx, opts)
	return l
}

func (l *Loop) begin(ctx context.Context, opts []Option) {
	l.ctx, l.phase = ctx, fresh
	if l.shared = alreadyResolved(opts); l.shared == nil || ctx == nil {
		l.resolve(opts)
	} else {
		l.call.begin(l.shared)
	}
}

// resolve is begin for options that the loop has to resolve and keep.
func (l *Loop) resolve(opts []Option) {
	if l.own, l.err = resolve(opts); l.ctx == nil {
		l.err = invalidNil("context")
	}
	if l.err != nil {
		l.phase = over
		return
	}
	l.own.keepCallbacks(opts)
	l.call.begin(&l.own)
}

func (l *Loop) settings() *settings {
	if l.shared != nil {
		return l.shared
	}
	return &l.own
}

// Attempts yields each attempt's number, from 1, and its context, and waits in
// between. Every attempt must be given to [Loop.Report]: one that is not is
// never repeated, and makes [Loop.Err] match [ErrInvalid].
func (l *Loop) Attempts() iter.Seq2[int, context.Context] {
	return func(yield func(int, context.Context) bool) { l.yieldAttempts(yield) }
}

func (l *Loop) yieldAttempts(yield func(int, context.Context) bool) {
	for more := true; more && l.phase != over; {
		n, ok := l.Next()
		if !ok {
			return
		}
		if timeout := l.AttemptTimeout(); timeout == 0 {
			more = yield(n, l.ctx)
		} else {
			_ = withTimeout(l.ctx, timeout, func(ctx context.Context) error {
				more = yield(n, ctx)
				return nil
			})
		}
		if l.phase == reported && l.err == nil {
			l.end(nil)
			return
		}
	}
	l.endWith(l.outcome()) // the caller left the loop
}

// Report records the outcome of the attempt under way, once. Nil is success,
// and ends the loop. A failure is judged, and its wait begins, when the loop's
// body ends, so that a break spends no retry.
func (l *Loop) Report(err error) {
	if l.phase != running {
		l.reportUnstarted(err)
		return
	}
	l.phase, l.err = reported, err
}

// reportUnstarted is Report where Next has started no attempt.
func (l *Loop) reportUnstarted(err error) {
	switch {
	case l.phase == fresh && l.call.lacksPacer(l.settings()):
		l.phase, l.err = over, errors.Join(errNoPacer, err)
	case (l.phase == fresh || l.phase == waiting) && !l.driven:
		l.call.unpaced = true
		l.call.countAttempt()
		l.phase, l.err = reported, err
	default:
		l.misreport(err)
	}
}

// misreport handles an outcome that has no attempt. Its error must not pass for
// success.
func (l *Loop) misreport(err error) {
	switch {
	case l.phase != over && l.phase != unmade:
		l.endWith(errors.Join(errTwice, l.outcome(), err))
	case l.outcome() == nil && err != nil:
		l.err = errors.Join(errTwice, err)
	}
}

// Decide records an attempt's outcome and judges it, without sleeping. It
// returns the time to wait before the next attempt, or the error with which the
// call stops. Decide(nil) ends the call with success, and returns zeros.
//
// It is for select loops, schedulers and adapters, and needs no
// [Loop.Attempts]. Inside them it takes the place of [Loop.Report].
func (l *Loop) Decide(err error) (wait time.Duration, stop error) {
	if err == nil && l.phase == running {
		l.end(nil)
		return 0, nil
	}
	l.Report(err)
	if l.phase == reported {
		l.judge()
	}
	if l.phase != waiting {
		return 0, l.outcome()
	}
	if l.pause > 0 {
		l.paused = clock()
	}
	return l.pause, nil
}

// judge acts on the reported outcome.
func (l *Loop) judge() {
	if l.err == nil {
		l.end(nil)
		return
	}
	s := l.settings()
	wait, stop := l.call.decide(l.ctx, s, []Option{s}, l.err)
	if stop != nil {
		l.end(stop)
		return
	}
	l.phase, l.pause = waiting, wait
}

// Next is one step of [Loop.Attempts], for adapters whose attempts outlive a
// loop's body, such as a stream. It sleeps for what is left of the wait, and
// returns the next attempt's number, or false if the call is over. Give the
// outcome to [Loop.Decide]. Applying [Loop.AttemptTimeout] is up to the caller.
func (l *Loop) Next() (attempt int, ok bool) {
	if l.phase == fresh && !l.call.resumed && l.settings().pace != paceAll && l.ctx.Err() == nil {
		l.phase, l.driven, l.call.attempts = running, true, 1 // nothing to decide or wait for
		return 1, true
	}
	return l.next()
}

func (l *Loop) next() (attempt int, ok bool) {
	switch l.phase {
	case fresh:
		if l.call.lacksPacer(l.settings()) {
			l.phase, l.err = over, errNoPacer
		} else if l.call.resumed {
			l.call.unpaced = true
			l.pickUp()
		}
	case running:
		l.endWith(errNoReport)
	case reported:
		l.judge()
	case waiting:
		if l.pause > 0 {
			l.pause = remaining(l.pause, clock()-l.paused)
		}
	case unmade, over:
	}
	if l.phase != fresh && l.phase != waiting {
		return 0, false
	}
	if l.call.unpaced && !l.call.resumed { // Decide came first, so MayDrop has said no
		l.call.unpaced, l.call.mayDrop = false, false
	}
	if stop := l.call.next(l.ctx, l.settings(), l.pause); stop != nil {
		l.end(stop)
		return 0, false
	}
	l.phase, l.driven = running, true
	return l.call.attempts, true
}

// AttemptTimeout returns the call's [AttemptTimeout], or zero. Only
// [Loop.Attempts] applies it.
func (l *Loop) AttemptTimeout() time.Duration { return l.settings().attemptTimeout }

// Err returns what [Do] would have returned. After a break, or while the call
// goes on, it returns what the latest attempt reported.
func (l *Loop) Err() error {
	if l.phase == over {
		return l.err
	}
	return l.errSoFar()
}

func (l *Loop) errSoFar() error {
	if (l.phase == fresh || l.phase == waiting) && l.ctx.Err() != nil {
		l.end(contextReason(l.ctx)) // it ended while the caller did the waiting
	} else if l.phase == reported && l.err == nil {
		l.end(nil)
	}
	return spendMarks(l.outcome()) // the caller may return it to an outer call
}

func (l *Loop) outcome() error {
	switch l.phase {
	case unmade:
		return errUnmade
	case running:
		return errNoReport
	default:
		return l.err
	}
}

// end ends the call for a reason to stop, or with success for nil, unless it is over.
func (l *Loop) end(stop error) {
	if l.phase != over {
		s := l.settings()
		l.phase = over
		l.err = l.call.finish(l.ctx, s, []Option{s}, stop)
	}
}

// endWith ends the call with err as it is, unless it is over.
func (l *Loop) endWith(err error) {
	if err == nil || l.phase == over {
		l.end(nil)
		return
	}
	l.call.last = err
	l.end(errFinal)
}
