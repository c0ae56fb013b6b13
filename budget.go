package retry

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/retry/retry/internal/delay"
	"github.com/retry/retry/internal/window"
)

// A Budget limits the retries of all the calls to one dependency.
//
// A count for each call multiplies the load on a server just when it is
// failing: with 5 retries, six times over. A budget lets a few failures be
// retried in full, and adds only a fixed share when everything fails.
//
// A *Budget is an [Option]; a nil one sets nothing. It must come from
// [NewBudget], and is safe for concurrent use.
type Budget struct{ s *settings }

func (*Budget) isOption() {}

// ErrBudget is the reason of a call that gave up because its [Budget] refused
// a retry.
var ErrBudget = errors.New("retry budget spent")

// NewBudget returns a budget under which, over the last 10 seconds,
// retries ≤ ratio × calls + reserve. First attempts are never refused.
//
// A retry past the bound gives up with [ErrBudget]. A call that has no count,
// deadline or [MaxElapsed] is meant to last, so it waits longer instead: twice
// its wait, and at least a second more.
func NewBudget(ratio float64, reserve int) *Budget {
	w := &window.Window{Ratio: ratio, Reserve: reserve}
	s := &settings{named: keyBudget, budget: func() *window.Window { return w }}
	if valid := 0 <= ratio && ratio <= math.MaxFloat64 && reserve >= 0; !valid {
		s.invalid = func() error {
			return invalidf("NewBudget(%v, %d): both must be finite and not negative", ratio, reserve)
		}
	}
	return &Budget{s}
}

var zeroBudget = settings{invalid: func() error { return invalidf("Budget: it must come from NewBudget") }}

func (b *Budget) settings() *settings {
	switch {
	case b == nil:
		return &defaults
	case b.s == nil:
		return &zeroBudget
	}
	return b.s
}

// charge asks the budget for a retry. It returns the wait, which is longer for a
// retry that is refused but may be put off.
func (c *call) charge(ctx context.Context, s *settings, wait time.Duration) (_ time.Duration, stop error) {
	if s.budget().Retry(c.now) {
		return wait, nil
	}
	if _, hasDeadline := ctx.Deadline(); !c.resumed && (s.retries != noCount || s.maxElapsed != 0 || hasDeadline) {
		return 0, ErrBudget
	}
	c.pace.End() // the pacer must not take the longer wait for a slow attempt
	return min(delay.Add(wait, max(c.wait, time.Second)), c.timeLeft(s)), nil
}
