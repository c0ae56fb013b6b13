package retry

import "time"

// An Option configures a call or a [Policy]. A *Policy and a *[Budget] are
// options too, and a nil Option sets nothing.
//
// Later options win, except that every [If] and [MaxRetriesIf] applies and
// every hook runs, in order. An option with a senseless value makes the call
// fail with [ErrInvalid] before its first attempt.
type Option interface {
	// Options are told apart by type switches. Calling a method to apply one
	// would move every option to the heap.
	isOption()
}

// A key identifies one thing that an option can set. Keys are bits, so a key
// is also a set of keys.
type key uint32

const (
	keyRetries key = 1 << iota
	keyMaxElapsed
	keyAttemptTimeout
	keyMaxRetryAfter
	keyGrowth
	keyDelay
	keyMaxDelay
	keyFactor
	keyJitter
	keySeed
	keyLogger
	keyBudget
	keyIf
	keyRetriesIf
	keyOnRetry
	keyOnDone
	keyInvalid // the option's value is senseless

	keyHooks = keyOnRetry | keyOnDone
	// keyTimed need the time at which the call began.
	keyTimed = keyMaxElapsed | keyBudget | keyHooks
	// keyEager have work to do even when the first attempt succeeds.
	keyEager = keyTimed | keyAttemptTimeout | keyInvalid
)

// has reports whether k holds any of keys.
func (k key) has(keys key) bool { return k&keys != 0 }

// validIf adds keyInvalid to k unless ok. Where an option's arguments are
// constants, the compiler settles this.
func (k key) validIf(ok bool) key {
	if !ok {
		k |= keyInvalid
	}
	return k
}

// A setting is an option that holds only numbers.
type setting struct {
	keys key
	kind uint8 // a delay.Growth, a delay.Spread, or forever
	n, m int64
	f    float64
}

func (*setting) isOption() {}

// forever is the kind of the setting that Forever makes.
const forever = 1

// MaxRetries allows n retries, so n+1 attempts; 0 runs the function once. The
// default is 5, unless [Forever] or [MaxElapsed] is set.
func MaxRetries(n int) Option {
	return &setting{keys: keyRetries.validIf(n >= 0), n: int64(n)}
}

// Forever lifts the limit on the number of retries.
func Forever() Option {
	return &setting{keys: keyRetries, kind: forever, n: noCount}
}

// MaxRetriesIf allows n retries after the errors for which cond holds, however
// many other errors come between them. The call's own count still applies.
func MaxRetriesIf(n int, cond func(error) bool) Option {
	return &callback{keys: keyRetriesIf.validIf(n >= 0 && cond != nil), limit: n, cond: cond}
}

// MaxElapsed retries for d from the start of the call. It interrupts no
// attempt, and a scheduled wait that would pass it is shortened, for one last
// attempt. Zero is no limit. A negative d leaves one attempt, so
// MaxElapsed(time.Until(t)) is safe.
func MaxElapsed(d time.Duration) Option {
	return &setting{keys: keyMaxElapsed, n: int64(d)}
}

// AttemptTimeout gives each attempt a context that ends after d. It also ends
// when the attempt returns, so finish reading any body or rows first. Zero is
// no limit.
func AttemptTimeout(d time.Duration) Option {
	return &setting{keys: keyAttemptTimeout.validIf(d >= 0), n: int64(d)}
}

// MaxRetryAfter sets the longest hint to wait for. A longer one ends the call
// with [ErrMaxRetryAfter], or under [Forever] is cut to d. Zero is no limit.
// The default is 5 minutes, and no limit under [MaxElapsed].
func MaxRetryAfter(d time.Duration) Option {
	return &setting{keys: keyMaxRetryAfter.validIf(d >= 0), n: int64(d)}
}
