package retry

import (
	"math/rand/v2"
	"time"

	"github.com/retry/retry/internal/delay"
)

// NoJitter waits exactly the schedule's delay, and exactly as long as a hint says.
func NoJitter() Option { return jitterOption(delay.None) }

// FullJitter waits a uniform time in [0, d], where d is the schedule's delay.
func FullJitter() Option { return jitterOption(delay.Full) }

// Jitter waits a uniform time in [d·(1−fraction), d], where d is the schedule's
// delay. A fraction of 0.5 is known as equal jitter.
func Jitter(fraction float64) Option {
	s := settings{named: keyJitter, jitter: delay.Jitter{Spread: delay.Fraction, Fraction: fraction}}
	if valid := 0 <= fraction && fraction <= 1; !valid {
		s.invalid = func() error { return invalidf("Jitter(%v): it must be from 0 to 1", fraction) }
	}
	return &s
}

// AddedJitter waits min(d, max−j) plus a uniform time in [0, j), where d is the
// schedule's delay. A j above max is taken as max; [Fixed] and [Backoff] have
// no max.
func AddedJitter(j time.Duration) Option {
	s := settings{named: keyJitter, jitter: delay.Jitter{Spread: delay.Added, Added: j}}
	if j < 0 {
		s.invalid = func() error { return invalidNegative("AddedJitter", j) }
	}
	return &s
}

// DecorrelatedJitter waits a uniform time in [base, min(max, 3·previous wait)],
// the first previous wait being base. [Policy.Delay] and [Policy.Sleep] take
// the schedule's delay as the previous wait. Under [Fixed] and [Backoff] it is
// [FullJitter].
func DecorrelatedJitter() Option { return jitterOption(delay.Decorrelated) }

func jitterOption(spread delay.Spread) Option {
	return &settings{named: keyJitter, jitter: delay.Jitter{Spread: spread}}
}

// Seed gives every call the same jittered waits. It is for tests and
// simulations: clients that share a seed do not spread out.
func Seed(seed uint64) Option { return &settings{named: keySeed, seed: seed} }

// random returns draw n of a call. A seeded draw depends on n alone, so that it
// needs no state and is the same in a resumed call and in Policy.Delay.
func (s *settings) random(n int) uint64 {
	if !s.named.has(keySeed) {
		return rand.Uint64()
	}
	return rand.NewPCG(s.seed, uint64(n)).Uint64()
}
