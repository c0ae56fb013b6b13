package retry

import (
	"time"

	"github.com/retry/retry/internal/delay"
)

// epoch is the origin of clock's readings.
var epoch = time.Now()

// clock reads the monotonic clock, at half the cost of time.Now. Only the
// difference of two readings means anything: inside a synctest bubble they are
// negative.
func clock() time.Duration { return time.Since(epoch) }

// clockIn returns what clock will read in d.
func clockIn(d time.Duration) time.Duration { return delay.Add(clock(), d) }

// remaining returns what is left of a wait that began spent ago. It ignores
// parts of a millisecond, so that a quick hook leaves the wait as announced.
func remaining(wait, spent time.Duration) time.Duration {
	return max(0, wait-spent.Truncate(time.Millisecond))
}
