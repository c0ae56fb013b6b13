package retrysql

import (
	"context"
	"fmt"
)

// A history is what a call remembers of its failed attempts.
type history struct {
	standbyCount
	last error // the latest failure
	loss error // the latest loss of a connection after BEGIN
}

// add records a failed attempt. It returns whether another is safe and may end
// better, and the error to report. ctx is the call's.
func (h *history) add(ctx context.Context, o outcome) (again bool, err error) {
	earlier := h.last
	h.last = o.err
	switch o.kind {
	case conflicted, unreachable:
		return true, o.err
	case cutOff:
		h.loss = o.err
		return true, o.err
	case onStandby:
		return h.addStandby(), o.err
	case closedForGood:
		if h.loss != nil { // it says why the connection is closed
			return false, h.loss
		}
	case unknown:
		if earlier != nil && ctx.Err() != nil {
			return false, fmt.Errorf("%w (the attempt before: %w)", o.err, earlier)
		}
	case committed, failed:
	}
	return false, o.err
}
