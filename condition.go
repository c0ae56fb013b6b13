package retry

import "errors"

// If retries only the errors for which cond holds. Any other comes back as it
// is. Where there are several conditions, all must hold.
func If(cond func(error) bool) Option {
	return &callback{keys: keyIf.validIf(cond != nil), cond: cond}
}

// Is returns a condition that holds for an error that matches any of targets,
// as [errors.Is] sees it.
func Is(targets ...error) func(error) bool {
	return func(err error) bool {
		for _, target := range targets { // slices.ContainsFunc would move targets to the heap
			if errors.Is(err, target) {
				return true
			}
		}
		return false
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
	_, ok := errors.AsType[E](err)
	return ok
}

// IsPermanent reports whether err holds a [Permanent] mark that no [Transient]
// lifts.
func IsPermanent(err error) bool { return marksOf(err).permanent }

// GaveUp reports whether err holds a *[Error], so that some call has already
// retried it. If(Not(GaveUp)) keeps nested retries from multiplying.
func GaveUp(err error) bool { return IsType[*Error](err) }
