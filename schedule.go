package retry

import (
	"math"
	"time"

	"github.com/retry/retry/internal/delay"
)

// Exponential waits min(max, base·factor^(n−1)) after attempt n, with
// [FullJitter] unless another jitter is set. The default schedule is
// Exponential(100ms, 30s).
func Exponential(base, max time.Duration) Option {
	s := settings{named: keySchedule, schedule: delay.Schedule{Growth: delay.Exponential, Base: base, Max: max}}
	if base <= 0 || base > max {
		s.invalid = func() error {
			return invalidf("Exponential(%v, %v): base must be above zero and at most max", base, max)
		}
	}
	return &s
}

// Linear waits min(max, step·n) after attempt n, with [FullJitter] unless
// another jitter is set.
func Linear(step, max time.Duration) Option {
	s := settings{named: keySchedule, schedule: delay.Schedule{Growth: delay.Linear, Base: step, Max: max}}
	if step <= 0 || step > max {
		s.invalid = func() error { return invalidf("Linear(%v, %v): step must be above zero and at most max", step, max) }
	}
	return &s
}

// Factor sets how fast an [Exponential] schedule grows. It is at least 1, and
// 2 by default.
func Factor(f float64) Option {
	s := settings{named: keyFactor, schedule: delay.Schedule{Factor: f}}
	if valid := 1 <= f && f <= math.MaxFloat64; !valid {
		s.invalid = func() error { return invalidf("Factor(%v): it must be finite and at least 1", f) }
	}
	return &s
}

// Fixed waits d after every attempt, with no jitter unless one is set.
func Fixed(d time.Duration) Option {
	s := settings{named: keyGrowth | keyDelay, schedule: delay.Schedule{Growth: delay.Fixed, Base: d}}
	if d < 0 {
		s.invalid = func() error { return invalidNegative("Fixed", d) }
	}
	return &s
}

// Backoff waits fn(n) after attempt n, counted from 1, with no jitter unless
// one is set. A negative result is 0.
func Backoff(fn func(attempt int) time.Duration) Option {
	s := settings{named: keyGrowth, schedule: delay.Schedule{Growth: delay.Custom}, backoff: fn}
	if fn == nil {
		s.invalid = func() error { return invalidNil("Backoff(nil)") }
	}
	return &s
}

// scheduled returns the wait after failure n, jitter included. previous is the
// wait before it, or zero.
func (s *settings) scheduled(n int, previous time.Duration) time.Duration {
	var d time.Duration
	if s.schedule.Growth == delay.Custom {
		d = max(0, s.backoff(n))
	} else {
		d = s.schedule.After(n)
	}
	if !s.jitter.Moves(&s.schedule) {
		return d
	}
	return s.jitter.Apply(&s.schedule, d, previous, s.random(n))
}
