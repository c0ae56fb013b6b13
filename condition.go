package retry

import (
	"errors"

	"github.com/retry/retry/internal/neterr"
)

// If retries only the errors for which cond holds. Any other comes back as it
// is. Where there are several conditions, all must hold.
func If(cond func(error) bool) Option {
	s := settings{named: keyIf, cond: cond}
	if cond == nil {
		s.invalid = func() error { return invalidNil("If(nil)") }
	}
	return &s
}

// MaxRetriesIf allows n retries after the errors for which cond holds, however
// many other errors come between them. The call's own count still applies.
func MaxRetriesIf(n int, cond func(error) bool) Option {
	s := settings{named: keyRetriesIf, kinds: &errorKind{retries: n, cond: cond}}
	if n < 0 || cond == nil {
		s.invalid = func() error {
			if cond == nil {
				return invalidf("MaxRetriesIf(%d, nil): the condition must not be nil", n)
			}
			return invalidf("MaxRetriesIf(%d, cond): the count must not be negative", n)
		}
	}
	return &s
}

// An errorKind is the arguments of one MaxRetriesIf, in a list.
type errorKind struct {
	retries int
	cond    func(error) bool
	next    *errorKind
}

// Is returns a condition that holds for an error that matches any of targets,
// as [errors.Is] sees it.
func Is(targets ...error) func(error) bool {
	return func(err error) bool {
		return inspect(err).safely(func() bool {
			for _, target := range targets { // slices.ContainsFunc would move targets to the heap
				if errors.Is(err, target) {
					return true
				}
			}
			return false
		})
	}
}

// Not returns a condition that holds where cond does not. It gives nil for nil,
// which [If] refuses.
func Not(cond func(error) bool) func(error) bool {
	if cond == nil {
		return nil
	}
	return func(err error) bool { return !cond(err) }
}

// Any returns a condition that holds where any of conds does. It gives nil if
// one of them is nil, which [If] refuses.
func Any(conds ...func(error) bool) func(error) bool {
	for _, cond := range conds {
		if cond == nil {
			return nil
		}
	}
	return func(err error) bool {
		for _, cond := range conds {
			if cond(err) {
				return true
			}
		}
		return false
	}
}

// IsType reports whether err holds an E, as [errors.As] sees it.
func IsType[E error](err error) bool {
	return inspect(err).safely(func() bool {
		_, ok := errors.AsType[E](err)
		return ok
	})
}

// IsTransient reports whether err is of a kind that tends to go away: one marked
// with [Transient], [After] or [Progress], a timeout, a connection that was
// refused, reset or cut ([io.EOF] included), an unreachable network, or a
// temporary DNS failure. One marked [Permanent] or [Stop] is never transient.
//
// It does not say that a retry is safe: a request that timed out may have taken
// effect.
func IsTransient(err error) bool {
	m := inspect(err)
	return !m.has(markPermanent|markStop) && (m.has(markTransient) || m.safely(func() bool { return neterr.Transient(err) }))
}

// IsPermanent reports whether err holds a [Permanent] mark that no [Transient]
// lifts.
func IsPermanent(err error) bool { return inspect(err).has(markPermanent) }

// GaveUp reports whether err holds a *[Error], so that some call has already
// retried it. If(Not(GaveUp)) keeps nested retries from multiplying.
func GaveUp(err error) bool { return IsType[*Error](err) }

// bothConditions returns a condition that holds where a and b do.
func bothConditions(a, b func(error) bool) func(error) bool {
	return func(err error) bool { return a(err) && b(err) }
}

// bothKinds returns a followed by b, and changes neither.
func bothKinds(a, b *errorKind) *errorKind {
	return &errorKind{a.retries, a.cond, combine(a.next, b, bothKinds)}
}
