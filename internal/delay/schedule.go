// Package delay is the arithmetic of waits: an attempt's number and a random
// word go in, a duration comes out. Every result saturates at [Longest].
package delay

import (
	"math"
	"time"
)

// Longest is the largest duration.
const Longest = time.Duration(math.MaxInt64)

// Growth is how a schedule's delay follows the attempt's number.
type Growth uint8

// The kinds of growth.
const (
	Exponential Growth = iota
	Linear
	Fixed
	Custom // the caller supplies each delay
)

// Schedule gives the delay after each attempt, before jitter.
type Schedule struct {
	Base, Max time.Duration
	Factor    float64
	Growth    Growth
}

// Grows reports whether the delay rises from Base to Max. Other schedules have
// no cap.
func (s *Schedule) Grows() bool { return s.Growth <= Linear }

// leastFactor is the smallest factor that counts as growth. Closer to 1, the
// rounding in math.Pow outweighs a step, and a delay could shrink.
const leastFactor = 1 + 1e-13

// After returns the delay after attempt n, counted from 1.
func (s *Schedule) After(n int) time.Duration {
	switch steps := n - 1; {
	case s.Growth == Linear:
		return min(s.Max, Times(s.Base, n))
	case s.Growth != Exponential || steps == 0 || s.Factor < leastFactor:
		return s.Base
	case s.Factor != 2:
		return max(s.Base, scale(s.Base, math.Pow(s.Factor, float64(steps)), s.Max))
	case s.Base > s.Max>>steps:
		return s.Max
	default:
		return s.Base << steps
	}
}

// Add returns a+b, for a b that is not negative.
func Add(a, b time.Duration) time.Duration {
	if a > Longest-b {
		return Longest
	}
	return a + b
}

// Times returns d·n, for a positive n.
func Times(d time.Duration, n int) time.Duration {
	if d > Longest/time.Duration(n) {
		return Longest
	}
	return d * time.Duration(n)
}

// scale returns d·f, and at most limit.
func scale(d time.Duration, f float64, limit time.Duration) time.Duration {
	product := math.Round(float64(d) * f)
	if product >= float64(limit) {
		return limit
	}
	return time.Duration(product)
}
