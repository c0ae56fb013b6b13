package retry

import (
	"context"
	"time"

	"github.com/retry/retry/internal/delay"
	"github.com/retry/retry/internal/pace"
)

// A Pacer is the state that the calls to one dependency share. While that is down
// their retries wait, and when it returns they are let out gradually.
//
// It is idle until more than 8 calls are retrying and 50 retries have failed with
// no success between them. It never holds a first attempt, a retry after a hint,
// or a call whose whole schedule is under a second. A held call lasts as long as
// it would have, and gives up only if attempts are still failing by then.
//
// A *Pacer is an [Option]; a nil one sets nothing. It must come from [NewPacer],
// and is safe for concurrent use. The HTTP and gRPC adapters have one by default.
type Pacer struct{ s *settings }

func (*Pacer) isOption() {}

// NewPacer returns a pacer for one dependency. It needs no tuning.
func NewPacer() *Pacer {
	group := new(pace.Group)
	return &Pacer{&settings{named: keyPacer, pacer: func() (*pace.Group, pace.Key) { return group, pace.Key{} }}}
}

var zeroPacer = settings{invalid: func() error { return invalidf("Pacer: it must come from NewPacer") }}

func (p *Pacer) settings() *settings {
	switch {
	case p == nil:
		return &defaults
	case p.s == nil:
		return &zeroPacer
	}
	return p.s
}

// A paceMode is which attempts a pacer may hold.
type paceMode uint8

const (
	paceRetries paceMode = iota
	paceNone
	paceAll
)

// NoPacing makes a call ignore any [Pacer], an adapter's own too.
func NoPacing() Option { return &settings{named: keyPace, pace: paceNone} }

// PaceAll is for calls that share one rate limit. A hint, or an HTTP 429 or 529,
// tells their [Pacer] that it is reached. The pacer then finds the rate, and first
// attempts queue too. A call that has no pacer fails with [ErrInvalid].
//
// Waiting in the queue uses up no retries. An attempt waits at most until
// [MaxElapsed] or shortly before the deadline, and is then made anyway. In a call
// that has neither, the longest wait is [MaxRetryAfter].
func PaceAll() Option { return &settings{named: keyPace | keyCheckEarly, pace: paceAll} }

var errNoPacer = invalidf("PaceAll: the call has no Pacer; pass one from NewPacer")

// Pacers is an adapter's default pacers, one for each key. It holds a key only
// while calls are retrying it. The zero value is ready, and must not be copied.
// It is safe for concurrent use.
type Pacers struct{ group pace.Group }

// A PacerKey names a dependency, by its address or by a pointer to a connection.
// A Host's letter case and its scheme's default port make no difference.
type PacerKey struct {
	Scheme, Host string
	Conn         any
}

// For returns the option that gives a call the pacer for key, unless it has a
// [Pacer].
//
// An adapter's policy is written for retries, so the option also changes [Hedge]:
// failures get the policy's usual count, and at most 2 hedges start.
func (p *Pacers) For(key PacerKey) Option {
	return &settings{named: keyAdapter, pacer: func() (*pace.Group, pace.Key) { return &p.group, pace.Key(key) }}
}

// Pace is [Pacers.For] for a loop that has made no attempt. It allocates nothing.
func (l *Loop) Pace(pacers *Pacers, key PacerKey) {
	if c := &l.call; c.pace.Group == nil && l.settings().pace != paceNone {
		c.pace.Group, c.pace.Key = &pacers.group, pace.Key(key)
	}
}

// ReportHealthy tells the pacer that the attempt under way has an answer, such as
// a stream's headers. For [OnFirstRetry], the call no longer counts as retrying.
func (l *Loop) ReportHealthy() { l.call.noteHealthy() }

// MayDrop reports whether a pacer may hold the retry that [Loop.Decide] has just
// granted, and then end the call without it.
func (l *Loop) MayDrop() bool { return l.phase == waiting && l.call.mayDrop && !l.call.unpaced }

// MustRetry keeps a pacer from dropping the retry that [Loop.Decide] has just
// granted. It is for an adapter that has discarded the failed attempt's result, and
// so would have nothing to return. A retry that would have been dropped is made
// instead, as the call's last.
func (l *Loop) MustRetry() { l.call.mayDrop = false }

// Health is what a failure shows a [Pacer] of its dependency. Zero is nothing.
//
// By default a failure that may be retried is Failing, a hint is Limited, and
// [ErrNotDone] and [Progress] are Healthy. To say otherwise, use [WithHealth], or
// give the error a method Health() Health. Hinted and cancelled attempts are never
// Failing.
type Health uint8

// A failure can be both Failing and Limited.
const (
	Healthy Health = 1 << iota // the dependency answered
	Failing                    // it is down or broken
	Limited                    // a limit that calls share is reached
)

// WithHealth says what err shows a [Pacer]. Nil gives nil. As the outermost mark
// it is taken off at once, so conditions, hooks and the caller see err itself.
func WithHealth(err error, h Health) error {
	if err == nil {
		return nil
	}
	return &healthError{wrapped{err}, h}
}

type healthError struct {
	wrapped
	health Health
}

func (e *healthError) Health() Health { return e.health }

func withoutHealth(err error) error {
	if e, ok := err.(*healthError); ok { //nolint:errorlint // only an outermost mark can be taken off
		return e.error
	}
	return err
}

// healthOf returns what a failure shows. final is true if no retry may follow it.
func healthOf(ctx context.Context, m marks, final bool) Health {
	h := Failing
	switch {
	case m.has(markProgress | markNotDone):
		h = Healthy
	case m.has(markHealth):
		h = m.health
	case final:
		h = 0
	}
	if m.hint > 0 || ctx.Err() != nil || m.has(markCanceled) {
		h &^= Failing
	}
	if m.hint > 0 || m.has(markAfter) {
		h |= Limited
	}
	return h
}

// observe tells the pacer of a failure, and notes whether it may hold the retry.
func (c *call) observe(ctx context.Context, s *settings, m marks, final bool) {
	h := healthOf(ctx, m, final)
	c.pace.Report(pace.Outcome{Healthy: h&Healthy != 0, Failing: h&Failing != 0, Limited: h&Limited != 0 && s.pace == paceAll})
	c.mayHold = h&Failing != 0
	c.mayDrop = c.mayHold
}

// reportSuccess tells the pacer of a first attempt that succeeded before opts were
// resolved.
func reportSuccess(opts []Option) {
	for _, o := range opts {
		if pacer := settingsOf(o).pacer; pacer != nil {
			if group, _ := pacer(); !group.Idle() {
				s, _ := resolve(opts)
				var c call
				c.begin(&s)
				c.pace.Succeed()
				return
			}
		}
	}
}

// awaitTurn is the wait before an attempt of a call that has a pacer. It returns
// the reason to stop if the retry is dropped.
func (c *call) awaitTurn(ctx context.Context, s *settings, wait time.Duration) (stop error) {
	turn := pace.Turn{Retry: c.attempts > 0, Wait: wait, Hold: c.mayHold, Drop: c.mayDrop, Counted: c.retriesLeft(s) >= 0}
	if s.pace == paceAll && (turn.Retry || !c.pace.Group.Idle()) {
		turn.All, turn.Queue = true, c.queueTime(ctx, s, wait)
	}
	held := c.pace.Held()
	futile := c.pace.Wait(ctx, turn, func(age, attempt time.Duration) (f pace.Forecast) {
		f, c.dropReason = c.forecast(ctx, s, age, attempt)
		return f
	})
	if c.pace.Held() != held {
		c.due = clock()
	}
	if c.dropped = futile && c.mayDrop; c.dropped {
		return c.dropReason
	}
	if futile {
		c.retries = max(c.retries, s.retries) // the retry that must be made is the last
	}
	return nil
}

// queueTime returns how long an attempt may wait for a shared limit, its own wait included.
func (c *call) queueTime(ctx context.Context, s *settings, wait time.Duration) time.Duration {
	c.now = clock()
	left := c.timeLeft(s)
	if deadline, ok := ctx.Deadline(); ok {
		return min(left, max(0, time.Until(deadline))/10*9)
	}
	if s.maxElapsed == 0 && s.maxRetryAfter > 0 {
		return delay.Add(wait, s.maxRetryAfter)
	}
	return left
}

// forecast returns how long the call would last if the retry that is due and all
// later ones failed, and why it would then stop.
func (c *call) forecast(ctx context.Context, s *settings, age, attempt time.Duration) (_ pace.Forecast, reason error) {
	c.now = clock()
	limits := pace.Limits{Age: age, Attempt: attempt, Retries: c.retriesLeft(s), Elapsed: c.timeLeft(s), Deadline: delay.Longest}
	if deadline, ok := ctx.Deadline(); ok {
		limits.Deadline = max(0, time.Until(deadline))
	}
	wait := c.wait
	f := limits.Forecast(func(i int) (_, unjittered time.Duration) {
		if wait = s.scheduled(c.retries+i, wait); s.schedule.Growth == delay.Custom {
			return wait, wait
		}
		return wait, s.schedule.After(c.retries + i)
	})
	return f, [...]error{pace.Count: ErrMaxRetries, pace.Elapsed: ErrMaxElapsed, pace.Deadline: context.DeadlineExceeded}[f.Limit]
}
