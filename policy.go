package retry

import (
	"context"
	"time"
)

// A Policy is a reusable set of options. It holds no state of any call, and
// any number of goroutines may share it.
//
// A *Policy is itself an [Option], and sets only what it names. The zero Policy
// and a nil *Policy name nothing, so they give the defaults.
type Policy struct {
	tableGuard `mapstructure:",squash"`

	s *settings
}

func (*Policy) isOption() {}

// NewPolicy returns the policy that opts describe, or an error that matches
// [ErrInvalid].
func NewPolicy(opts ...Option) (*Policy, error) {
	s, err := resolve(opts)
	if err != nil {
		return nil, err
	}
	s.keepCallbacks(opts)
	// Text can name a growing schedule without a delay, which is senseless after Fixed(0).
	if s.named&(keyGrowth|keyDelay) == keyGrowth && s.schedule.Grows() {
		s.named |= keyCheckEarly
	}
	return &Policy{s: &s}, nil
}

// MustPolicy is like [NewPolicy], but panics on an invalid option. It is for
// package-level variables.
func MustPolicy(opts ...Option) *Policy {
	p, err := NewPolicy(opts...)
	if err != nil {
		panic(err)
	}
	return p
}

func (p *Policy) settings() *settings {
	if p == nil || p.s == nil {
		return &defaults
	}
	return p.s
}

// Do is [Do] with p as the only option.
func (p *Policy) Do(ctx context.Context, fn func(context.Context) error) error {
	return do(ctx, fn, []Option{p}, false)
}

// Delay returns the wait after an attempt, jitter included. Attempts are
// counted from 1, and a lower number is taken as 1.
func (p *Policy) Delay(attempt int) time.Duration {
	return p.settings().scheduled(max(attempt, 1), 0)
}

// Sleep waits as the policy would after a failed attempt, counted from 1. It
// returns nil if another attempt may follow, and otherwise a *[Error] that
// matches [ErrMaxRetries] or the context's error.
//
// Sleep knows only the count and the context, and runs no condition or hook. A
// policy with [MaxElapsed] or a [Budget] gives [ErrInvalid]: use a [Loop].
func (p *Policy) Sleep(ctx context.Context, attempt int) error {
	s := *p.settings()
	switch {
	case ctx == nil:
		return invalidNil("context")
	case attempt < 1:
		return invalidf("Sleep(ctx, %d): attempts are counted from 1", attempt)
	case s.maxElapsed != 0 || s.budget != nil:
		return invalidf("policy for Sleep: MaxElapsed and a Budget need the state of a call, so use a Loop")
	}
	s.named &^= keyTimed | keyLogger
	c := call{attempts: attempt, retries: attempt - 1}
	wait, stop := c.decide(ctx, &s, nil, nil)
	if stop == nil {
		stop = c.next(ctx, &s, wait)
	}
	return c.finish(ctx, &s, nil, stop)
}

// AttemptTimeout returns the policy's [AttemptTimeout], or zero. It is for
// adapters that apply the limit themselves.
func (p *Policy) AttemptTimeout() time.Duration { return p.settings().attemptTimeout }

// NamesLimit reports whether the policy sets [MaxRetries], [Forever] or
// [MaxElapsed]. An adapter with a default limit of its own applies it only
// where this is false.
func (p *Policy) NamesLimit() bool { return p.settings().namesLimit() }

// NamesSchedule reports whether the policy sets [Exponential], [Linear], [Fixed]
// or [Backoff]. An adapter whose default schedule has a jitter of its own applies
// that only where this is false.
func (p *Policy) NamesSchedule() bool { return p.settings().named.has(keyGrowth) }
