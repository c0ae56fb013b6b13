package retry

import (
	"math"
	"time"

	"github.com/retry/retry/internal/delay"
)

const keySchedule = keyGrowth | keyDelay | keyMaxDelay

// Exponential waits min(max, base·factor^(n−1)) after attempt n, with
// [FullJitter] unless another jitter is set. The default schedule is
// Exponential(100ms, 30s).
func Exponential(base, max time.Duration) Option { return growing(delay.Exponential, base, max) }

// Linear waits min(max, step·n) after attempt n, with [FullJitter] unless
// another jitter is set.
func Linear(step, max time.Duration) Option { return growing(delay.Linear, step, max) }

func growing(g delay.Growth, base, max time.Duration) *setting {
	return &setting{keys: keySchedule.validIf(0 < base && base <= max), kind: uint8(g), n: int64(base), m: int64(max)}
}

// Factor sets how fast an [Exponential] schedule grows. It is at least 1, and
// 2 by default.
func Factor(f float64) Option {
	return &setting{keys: keyFactor.validIf(1 <= f && f <= math.MaxFloat64), f: f}
}

// Fixed waits d after every attempt, with no jitter unless one is set.
func Fixed(d time.Duration) Option {
	return &setting{keys: (keyGrowth | keyDelay).validIf(d >= 0), kind: uint8(delay.Fixed), n: int64(d)}
}

// Backoff waits fn(n) after attempt n, counted from 1, with no jitter unless
// one is set. A negative result is 0.
func Backoff(fn func(attempt int) time.Duration) Option {
	return &function{keys: keyGrowth.validIf(fn != nil), backoff: fn}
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
