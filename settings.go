package retry

import (
	"context"
	"time"

	"github.com/retry/retry/internal/delay"
	"github.com/retry/retry/internal/window"
)

const (
	defaultRetries       = 5
	defaultDelay         = 100 * time.Millisecond
	defaultMaxDelay      = 30 * time.Second
	defaultFactor        = 2
	defaultMaxRetryAfter = 5 * time.Minute

	noCount = -1 // as numbers.retries
)

// settings is what a list of options comes to, but for its callbacks and name.
type settings struct {
	numbers
	backoff func(int) time.Duration
	log     func(context.Context, Event)
	budget  func() *window.Window
}

// numbers is the part of settings that holds no pointer.
type numbers struct {
	named          key // what the options set; the rest are defaults
	forever        bool
	retries        int
	maxElapsed     time.Duration
	attemptTimeout time.Duration
	maxRetryAfter  time.Duration
	schedule       delay.Schedule
	jitter         delay.Jitter
	seed           uint64
}

// resolve applies opts in order and fills in the defaults.
//
// It assigns the functions to its own result. Storing them through a pointer
// would move the caller's closures to the heap.
func resolve(opts []Option) (s settings, err error) {
	for _, o := range opts {
		switch o := o.(type) {
		case nil, nameOption:
		case *setting:
			s.set(o)
		case *callback:
			s.named |= o.keys
		case *function:
			s.named |= o.keys
			if o.keys.has(keyLogger) {
				s.log = o.log
			} else {
				s.schedule.Growth, s.backoff = delay.Custom, o.backoff
			}
		case *Budget:
			if o != nil {
				s.named |= keyBudget.validIf(o.valid())
				s.budget = o.window
			}
		case *Policy:
			p := o.resolved()
			s.overlay(&p.numbers)
			if p.named.has(keyGrowth) {
				s.backoff = p.backoff
			}
			if p.named.has(keyLogger) {
				s.log = p.log
			}
			if p.named.has(keyBudget) {
				s.budget = p.budget
			}
		default:
			s.named |= keyInvalid
		}
		if s.named.has(keyInvalid) {
			return s, invalidOption(o)
		}
	}
	return s, s.complete()
}

// set applies one option.
func (s *numbers) set(o *setting) {
	s.named |= o.keys
	d := time.Duration(o.n)
	switch o.keys {
	case keyRetries:
		s.retries, s.forever = int(o.n), o.kind == forever
	case keyMaxElapsed:
		s.maxElapsed = d
	case keyAttemptTimeout:
		s.attemptTimeout = d
	case keyMaxRetryAfter:
		s.maxRetryAfter = d
	case keyFactor:
		s.schedule.Factor = o.f
	case keyJitter:
		s.jitter = delay.Jitter{Spread: delay.Spread(o.kind), Fraction: o.f, Added: d}
	case keySeed:
		s.seed = uint64(o.n)
	default:
		s.setSchedule(o.keys, delay.Growth(o.kind), d, time.Duration(o.m))
	}
}

// overlay applies what p names.
func (s *numbers) overlay(p *numbers) {
	s.named |= p.named
	if p.named.has(keyRetries) {
		s.retries, s.forever = p.retries, p.forever
	}
	if p.named.has(keyMaxElapsed) {
		s.maxElapsed = p.maxElapsed
	}
	if p.named.has(keyAttemptTimeout) {
		s.attemptTimeout = p.attemptTimeout
	}
	if p.named.has(keyMaxRetryAfter) {
		s.maxRetryAfter = p.maxRetryAfter
	}
	if p.named.has(keyFactor) {
		s.schedule.Factor = p.schedule.Factor
	}
	if p.named.has(keyJitter) {
		s.jitter = p.jitter
	}
	if p.named.has(keySeed) {
		s.seed = p.seed
	}
	s.setSchedule(p.named, p.schedule.Growth, p.schedule.Base, p.schedule.Max)
}

// setSchedule sets the parts of the schedule that keys names. Where it names
// one of the delay and the cap, the other gives way.
func (s *numbers) setSchedule(keys key, growth delay.Growth, base, limit time.Duration) {
	if keys.has(keyGrowth) {
		s.schedule.Growth = growth
	}
	if keys.has(keyDelay) {
		s.schedule.Base, s.schedule.Max = base, max(s.schedule.Max, base)
	}
	if keys.has(keyMaxDelay) {
		s.schedule.Base, s.schedule.Max = min(s.schedule.Base, limit), limit
	}
}

// complete gives a default to all that no option named, and checks what no
// single option can.
func (s *numbers) complete() error {
	if !s.named.has(keyRetries) {
		s.retries = defaultRetries
		if s.maxElapsed != 0 {
			s.retries = noCount
		}
	}
	if !s.named.has(keyMaxRetryAfter) && s.maxElapsed == 0 {
		s.maxRetryAfter = defaultMaxRetryAfter
	}
	if !s.named.has(keyMaxDelay) {
		s.schedule.Max = max(defaultMaxDelay, s.schedule.Base)
	}
	if !s.named.has(keyDelay) {
		s.schedule.Base = min(defaultDelay, s.schedule.Max)
	}
	if !s.named.has(keyFactor) {
		s.schedule.Factor = defaultFactor
	}
	if s.schedule.Base == 0 && s.schedule.Grows() {
		return invalidf("delay 0s: it must be above zero, unless backoff is fixed")
	}
	return nil
}
