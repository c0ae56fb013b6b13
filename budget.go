package retry

import (
	"math"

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
type Budget struct {
	// A call keeps this function. A plain pointer would escape, through 64-bit
	// atomics on 32-bit platforms, and take every option beside it to the heap.
	window func() *window.Window
}

func (*Budget) isOption() {}

// NewBudget returns a budget under which, over the last 10 seconds,
// retries ≤ ratio × calls + reserve. A retry past that gives up with
// [ErrBudget]. First attempts are never refused.
func NewBudget(ratio float64, reserve int) *Budget {
	w := &window.Window{Ratio: ratio, Reserve: reserve}
	return &Budget{func() *window.Window { return w }}
}

func (b *Budget) valid() bool {
	if b.window == nil {
		return false
	}
	w := b.window()
	return 0 <= w.Ratio && w.Ratio <= math.MaxFloat64 && w.Reserve >= 0
}
