package retry

import (
	"context"
	"time"

	"github.com/retry/retry/internal/delay"
	"github.com/retry/retry/internal/pace"
	"github.com/retry/retry/internal/window"
)

// An Option configures a call or a [Policy]. A *Policy, a *[Budget] and a
// *[Pacer] are options too, and a nil Option sets nothing.
//
// Later options win, except that every [If] and [MaxRetriesIf] applies and
// every hook runs, in order. An option with a senseless value makes the call
// fail with [ErrInvalid] before its first attempt.
type Option interface {
	isOption()
}

// settings is one option, with one field set, or what a list of them comes to.
//
// Options written at a call stay on its stack only while nothing that a field
// points to can reach the heap, and the compiler does not tell fields apart.
// That is why the name, the budget and the pacer are held as functions.
// Every option zeroes the whole struct, so keep it small.
type settings struct {
	named          key // which fields an option has set; the rest are defaults
	forever        bool
	pace           paceMode
	retries        int
	maxElapsed     time.Duration
	attemptTimeout time.Duration
	maxRetryAfter  time.Duration
	schedule       delay.Schedule
	jitter         delay.Jitter
	seed           uint64
	backoff        func(attempt int) time.Duration
	name           func() string
	budget         func() *window.Window
	pacer          func() (*pace.Group, pace.Key)
	log            func(ctx context.Context, e Event, gaveUp bool)
	invalid        func() error // says what is wrong with a senseless option

	// These add up instead of replacing each other, so resolve leaves them out.
	// A call reads them from its options, and keepCallbacks stores them.
	cond         func(error) bool
	kinds        *errorKind
	onRetry      func(context.Context, Event)
	onDone       func(context.Context, Event)
	onFirstRetry func(context.Context, Event) func()
}

func (*settings) isOption() {}

// A key is a set of the things that options can set, a bit for each.
type key uint32

const (
	keyRetries key = 1 << iota
	keyForever
	keyMaxElapsed
	keyAttemptTimeout
	keyMaxRetryAfter
	keyGrowth
	keyDelay
	keyMaxDelay
	keyFactor
	keyJitter
	keySeed
	keyName
	keyBudget
	keyPacer
	keyAdapter // an adapter's default pacer
	keyPace
	keyLogger
	keyIf
	keyRetriesIf
	keyOnRetry
	keyOnDone
	keyCheckEarly // the options must be resolved to know whether they are valid

	keySchedule = keyGrowth | keyDelay | keyMaxDelay
	// The options in keyTimed need the time at which the call began.
	keyTimed = keyForever | keyMaxElapsed | keyBudget | keyOnRetry | keyOnDone
	// Those in keyEager have work to do even when the first attempt succeeds.
	keyEager = keyTimed | keyAttemptTimeout | keyCheckEarly
)

// has reports whether k holds any of keys.
func (k key) has(keys key) bool { return k&keys != 0 }

const (
	defaultRetries       = 5
	defaultDelay         = 100 * time.Millisecond
	defaultMaxDelay      = 30 * time.Second
	defaultFactor        = 2
	defaultMaxRetryAfter = 5 * time.Minute

	noCount = -1 // as settings.retries
)

// defaults is what no options come to. It names nothing.
var defaults = settings{
	retries:       defaultRetries,
	maxRetryAfter: defaultMaxRetryAfter,
	schedule:      delay.Schedule{Base: defaultDelay, Max: defaultMaxDelay, Factor: defaultFactor},
}

var embeddedOption = settings{invalid: func() error {
	return invalidf("Option: pass the option itself, not a struct that embeds it")
}}

// settingsOf returns what o sets. It is a type switch because calling a method
// of an interface would move every option to the heap.
func settingsOf(o Option) *settings {
	switch o := o.(type) {
	case *settings:
		return o
	case *Policy:
		return o.settings()
	case *Budget:
		return o.settings()
	case *Pacer:
		return o.settings()
	case nil:
		return &defaults
	default:
		return &embeddedOption
	}
}

// namedBy returns all that opts name. To stay small enough to inline, it looks only
// into the common kinds, and has the others checked early.
func namedBy(opts []Option) (named key) {
	for _, o := range opts {
		if s, ok := o.(*settings); ok && s.invalid == nil {
			named |= s.named
		} else if p, ok := o.(*Policy); ok {
			named |= p.settings().named
		} else {
			return keyCheckEarly
		}
	}
	return named
}

// alreadyResolved returns the settings of no options or of a lone policy, and
// otherwise nil.
func alreadyResolved(opts []Option) *settings {
	if len(opts) == 0 {
		return &defaults
	}
	if p, ok := opts[0].(*Policy); ok && len(opts) == 1 {
		return p.settings()
	}
	return nil
}

// resolve applies opts in order over the defaults. It returns a value because
// storing functions through a pointer would move callers' closures to the heap.
func resolve(opts []Option) (s settings, err error) {
	s = defaults
	for _, option := range opts {
		o := settingsOf(option)
		if o.invalid != nil {
			return s, o.invalid()
		}
		if o.named.has(keyRetries) {
			s.retries, s.forever = o.retries, o.forever
		}
		if o.named.has(keyMaxElapsed) {
			s.maxElapsed = o.maxElapsed
		}
		if o.named.has(keyAttemptTimeout) {
			s.attemptTimeout = o.attemptTimeout
		}
		if o.named.has(keyMaxRetryAfter) {
			s.maxRetryAfter = o.maxRetryAfter
		}
		if o.named.has(keyGrowth) {
			s.schedule.Growth, s.backoff = o.schedule.Growth, o.backoff
		}
		// Setting the delay or the cap adjusts the other, so that delay ≤ cap.
		if o.named.has(keyDelay) {
			s.schedule.Base, s.schedule.Max = o.schedule.Base, max(s.schedule.Max, o.schedule.Base)
		}
		if o.named.has(keyMaxDelay) {
			s.schedule.Base, s.schedule.Max = min(s.schedule.Base, o.schedule.Max), o.schedule.Max
		}
		if o.named.has(keyFactor) {
			s.schedule.Factor = o.schedule.Factor
		}
		if o.named.has(keyJitter) {
			s.jitter = o.jitter
		}
		if o.named.has(keySeed) {
			s.seed = o.seed
		}
		if o.named.has(keyName) {
			s.name = o.name
		}
		if o.named.has(keyBudget) {
			s.budget = o.budget
		}
		if o.named.has(keyPacer) || o.named.has(keyAdapter) && !s.named.has(keyPacer) {
			s.pacer = o.pacer
		}
		if o.named.has(keyPace) {
			s.pace = o.pace
		}
		if o.named.has(keyLogger) {
			s.log = o.log
		}
		s.named |= o.named
	}
	err = s.complete()
	return s, err
}

// complete sets the defaults that depend on other settings, and checks what no
// single option can.
func (s *settings) complete() error {
	if s.maxElapsed != 0 && !s.named.has(keyRetries) {
		s.retries = noCount
	}
	if s.maxElapsed != 0 && !s.named.has(keyMaxRetryAfter) {
		s.maxRetryAfter = 0
	}
	if !s.named.has(keyMaxDelay) {
		s.schedule.Max = max(defaultMaxDelay, s.schedule.Base)
	}
	if !s.named.has(keyDelay) {
		s.schedule.Base = min(defaultDelay, s.schedule.Max)
	}
	if s.schedule.Base == 0 && s.schedule.Grows() {
		return invalidf("delay 0s: it must be above zero, unless backoff is fixed")
	}
	return nil
}

// keepCallbacks stores the conditions and hooks of opts in s, for settings that
// outlive their options. It allocates only where there are two of a kind.
func (s *settings) keepCallbacks(opts []Option) {
	if !s.named.has(keyIf | keyRetriesIf | keyOnRetry | keyOnDone) {
		return
	}
	for _, option := range opts {
		o := settingsOf(option)
		s.cond = combine(s.cond, o.cond, bothConditions)
		s.kinds = combine(s.kinds, o.kinds, bothKinds)
		s.onRetry = combine(s.onRetry, o.onRetry, bothHooks)
		s.onDone = combine(s.onDone, o.onDone, bothHooks)
		s.onFirstRetry = combine(s.onFirstRetry, o.onFirstRetry, bothFirstRetryHooks)
	}
}

// A callback is something that adds up across options, and may be nil.
type callback interface {
	func() | func(error) bool | *errorKind | func(context.Context, Event) | func(context.Context, Event) func()
}

// combine returns both(a, b), or the other where one is nil.
func combine[C callback](a, b C, both func(a, b C) C) C {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return both(a, b)
}

// namesLimit reports whether an option has set a count or a time.
func (s *settings) namesLimit() bool { return s.named.has(keyRetries) || s.maxElapsed != 0 }
