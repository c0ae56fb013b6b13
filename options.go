package retry

import "time"

// MaxRetries allows n retries, so n+1 attempts; 0 runs the function once. The
// default is 5, unless [Forever] or [MaxElapsed] is set.
func MaxRetries(n int) Option {
	s := settings{named: keyRetries, retries: n}
	if n < 0 {
		s.invalid = func() error { return invalidNegative("MaxRetries", n) }
	}
	return &s
}

// Forever lifts the limit on the number of retries.
func Forever() Option {
	return &settings{named: keyRetries | keyForever, retries: noCount, forever: true}
}

// MaxElapsed retries for d from the start of the call. It interrupts no
// attempt, and a scheduled wait that would pass it is shortened, for one last
// attempt. It replaces the default count.
//
// Zero sets no time, and leaves the default count. A negative d leaves one
// attempt, so MaxElapsed(time.Until(t)) is safe.
func MaxElapsed(d time.Duration) Option {
	return &settings{named: keyMaxElapsed, maxElapsed: d}
}

// AttemptTimeout gives each attempt a context that ends after d. It also ends
// when the attempt returns, so finish reading any body or rows first. Zero is
// no limit.
func AttemptTimeout(d time.Duration) Option {
	s := settings{named: keyAttemptTimeout, attemptTimeout: d}
	if d < 0 {
		s.invalid = func() error { return invalidNegative("AttemptTimeout", d) }
	}
	return &s
}

// MaxRetryAfter sets the longest hint to wait for. A longer one ends the call
// with [ErrMaxRetryAfter], or under [Forever] is cut to d. Zero is no limit.
// The default is 5 minutes, and no limit under [MaxElapsed].
func MaxRetryAfter(d time.Duration) Option {
	s := settings{named: keyMaxRetryAfter, maxRetryAfter: d}
	if d < 0 {
		s.invalid = func() error { return invalidNegative("MaxRetryAfter", d) }
	}
	return &s
}
