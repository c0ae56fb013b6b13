package avast4

import (
	"context"
	"time"

	"github.com/avast/retry-go/v4"

	"example.com/fixtures/world"
)

// These use names that older versions lack.
func init() {
	Programs["fullJitter"] = world.Program{Jitter: true, Run: func(_ context.Context, w *world.World) error {
		return retry.Do(w.Try, retry.DelayType(retry.FullJitterBackoffDelay), retry.MaxDelay(3*time.Second), retry.LastErrorOnly(true))
	}}
	Programs["untilSucceeded"] = world.Program{Run: func(ctx context.Context, w *world.World) error {
		return retry.Do(w.Try, retry.Context(ctx), retry.UntilSucceeded(), retry.DelayType(retry.FixedDelay), retry.WrapContextErrorWithLastError(true))
	}}
}
