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
	plan  *plan
	name  nameOption
	eager bool // see the function of that name
}

func (*Policy) isOption() {}

// NewPolicy returns the policy that opts describe, or an error that matches
// [ErrInvalid].
func NewPolicy(opts ...Option) (*Policy, error) {
	p := &Policy{plan: new(plan)}
	if err := p.plan.build(opts); err != nil {
		return nil, err
	}
	// Text can name a growth without a delay. Laid over Fixed(0) that is
	// senseless, which only resolving the whole list shows.
	s := &p.plan.settings
	p.eager = s.named.has(keyEager) || s.named&(keyGrowth|keyDelay) == keyGrowth && s.schedule.Grows()
	if name, ok := nameOf(opts); ok {
		p.name = func() string { return name }
	}
	return p, nil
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

func (p *Policy) resolved() *plan {
	if p == nil || p.plan == nil {
		return defaultPlan
	}
	return p.plan
}

// Do is [Do] with p as the only option.
func (p *Policy) Do(ctx context.Context, fn func(context.Context) error) error {
	if p == nil || p.eager || fn == nil || ctx == nil || ctx.Err() != nil {
		return drive(ctx, fn, &p.resolved().settings, []Option{p}, nil)
	}
	if err := fn(ctx); err != nil {
		return drive(ctx, fn, &p.resolved().settings, []Option{p}, err)
	}
	return nil
}

// Delay returns the wait after an attempt, jitter included. Attempts are
// counted from 1, and a lower number is taken as 1.
func (p *Policy) Delay(attempt int) time.Duration {
	return p.resolved().scheduled(max(attempt, 1), 0)
}

// Sleep waits as the policy would after a failed attempt, counted from 1. It
// returns nil if another attempt may follow, and otherwise a *[Error] that
// matches [ErrMaxRetries] or the context's error.
//
// Sleep knows only the count and the context, and runs no condition or hook. A
// policy with [MaxElapsed] or a [Budget] gives [ErrInvalid]: use a [Loop].
func (p *Policy) Sleep(ctx context.Context, attempt int) error {
	s := p.resolved().settings
	switch {
	case ctx == nil:
		return invalidNil("context")
	case attempt < 1:
		return invalidf("Sleep(ctx, %d): attempts are counted from 1", attempt)
	case s.maxElapsed != 0 || s.budget != nil:
		return invalidf("policy for Sleep: MaxElapsed and a Budget need the state of a call, so use a Loop")
	}
	s.named &^= keyIf | keyRetriesIf | keyHooks | keyLogger
	c := call{attempts: attempt, retries: attempt - 1}
	v := c.decide(ctx, &s, nil, nil)
	if v.stop == nil {
		v.stop = c.next(ctx, v.wait)
	}
	return c.result(v.stop)
}

// AttemptTimeout returns the policy's [AttemptTimeout], or zero. It is for
// adapters that apply the limit themselves.
func (p *Policy) AttemptTimeout() time.Duration { return p.resolved().attemptTimeout }

// NamesLimit reports whether the policy sets [MaxRetries], [Forever] or
// [MaxElapsed]. An adapter with a default limit of its own applies it only
// where this is false.
func (p *Policy) NamesLimit() bool {
	s := p.resolved()
	return s.named.has(keyRetries) || s.maxElapsed != 0
}

// NamesSchedule reports whether the policy sets [Exponential], [Linear], [Fixed]
// or [Backoff]. An adapter whose default schedule has a jitter of its own applies
// that only where this is false.
func (p *Policy) NamesSchedule() bool { return p.resolved().named.has(keyGrowth) }
