package retryotel

import (
	"context"
	"runtime"

	"github.com/retry/retry"
)

// A retryingCall is one unit of retry.retrying. Only its call refers to it.
type retryingCall struct {
	op      *operation
	cleanup runtime.Cleanup
}

// onFirstRetry counts a call as retrying, until done runs.
//
// A call that panics, or a Loop that is abandoned, never runs done. So that the
// count does not drift upwards, the garbage collector then subtracts the call.
func (r *recorder) onFirstRetry(ctx context.Context, e retry.Event) (done func()) {
	call := &retryingCall{op: r.names.lookup(e.Name)}
	r.retrying.Add(ctx, 1, call.op.add...)
	call.cleanup = runtime.AddCleanup(call, r.stopRetrying, call.op)
	return func() {
		call.cleanup.Stop()
		r.stopRetrying(call.op)
		runtime.KeepAlive(call) // or the cleanup could be queued just before Stop
	}
}

func (r *recorder) stopRetrying(op *operation) { r.retrying.Add(context.Background(), -1, op.add...) }
