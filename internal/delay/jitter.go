package delay

import (
	"math/bits"
	"time"
)

// Spread is how jitter moves a delay.
type Spread uint8

// The kinds of spread.
const (
	Default Spread = iota // Full where the schedule grows, otherwise None
	None
	Full
	Fraction
	Added
	Decorrelated
)

// Jitter turns a schedule's delay into a wait.
type Jitter struct {
	Fraction float64
	Added    time.Duration
	Spread   Spread
}

// Moves reports whether Apply can return anything but the delay that it is given.
func (j *Jitter) Moves(s *Schedule) bool {
	return j.Spread != None && (j.Spread != Default || s.Grows())
}

// Apply returns the wait for d, a delay of s, where Moves is true. previous is
// the wait before this one, or zero if there was none.
func (j *Jitter) Apply(s *Schedule, d, previous time.Duration, random uint64) time.Duration {
	switch {
	case j.Spread == Fraction:
		return d - upTo(scale(d, j.Fraction, d), random)
	case j.Spread == Added && j.Added == 0: // [0, 0) is empty
		return d
	case j.Spread == Added && s.Grows():
		// Make room under the cap, so that clients which have reached it still spread out.
		added := min(j.Added, s.Max)
		return min(d, s.Max-added) + upTo(added-1, random)
	case j.Spread == Added:
		return Add(d, upTo(j.Added-1, random))
	case j.Spread == Decorrelated && s.Grows():
		if previous == 0 {
			previous = d
		}
		ceiling := min(s.Max, Times(max(previous, s.Base), 3))
		return s.Base + upTo(ceiling-s.Base, random)
	default:
		return upTo(d, random)
	}
}

// Hint returns the wait for a server's hint: up to a tenth more, so that the
// clients it told do not return together.
func (j *Jitter) Hint(hint time.Duration, random uint64) time.Duration {
	if j.Spread == None {
		return hint
	}
	return Add(hint, upTo(hint/10, random))
}

// upTo maps a uniform word onto [0, d].
func upTo(d time.Duration, random uint64) time.Duration {
	high, _ := bits.Mul64(random, uint64(d)+1)
	return time.Duration(high)
}
