package retrysql

import (
	"context"
	"time"
)

// After a failover, pooled connections lead to a standby and new ones to the
// primary. That looks the same as a write sent to a replica by mistake, which no
// retry fixes. So the connection that is refused a write leaves the pool, after
// a second refusal all the idle ones do, and the call soon gives up.
const (
	minStandbyRetries = 2 // enough to empty the pool
	maxStandbyRetries = 5 // busy connections come back to it later
	standbyTimeLimit  = 400 * time.Millisecond
	evictionTimeout   = 300 * time.Millisecond
)

// evict puts a time limit on src.evict, which may have to wait for a connection.
func evict[S source[X], X any](ctx context.Context, src S, all bool) {
	ctx, cancel := context.WithTimeout(ctx, evictionTimeout)
	defer cancel()
	src.evict(ctx, all)
}

// A standbyCount counts the attempts of a call that were refused a write.
type standbyCount struct {
	standbys int
	first    time.Time
}

// addStandby counts one, and reports whether the pool may yet find the primary.
func (c *standbyCount) addStandby() bool {
	if c.standbys++; c.standbys == 1 {
		c.first = time.Now()
	}
	return c.standbys <= minStandbyRetries || c.standbys <= maxStandbyRetries && time.Since(c.first) < standbyTimeLimit
}
