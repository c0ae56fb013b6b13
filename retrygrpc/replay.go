package retrygrpc

import (
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

const (
	// defaultReplayLimit is also grpc-go's, for its own retries.
	defaultReplayLimit = 256 << 10
	// messageOverhead is charged for each message, so that empty ones count too.
	messageOverhead = 64
)

// A replay is all that the caller has sent on a stream, kept for the next attempt.
type replay struct {
	messages []any // protobuf messages, of the caller's own types
	closed   bool  // CloseSend followed them
	room     int   // bytes left under the limit
}

func newReplay(opts []grpc.CallOption) *replay {
	r := &replay{room: defaultReplayLimit}
	for _, o := range opts {
		if o, ok := o.(grpc.MaxRetryRPCBufferSizeCallOption); ok {
			r.room = o.MaxRetryRPCBufferSize
		}
	}
	return r
}

// keep adds a copy of m, which the caller may go on to change. It reports false
// if m cannot be sent again.
func (r *replay) keep(m any) bool {
	message := asProto(m)
	if message == nil || r.closed {
		return false
	}
	size := proto.Size(message) + messageOverhead
	if size > r.room {
		return false
	}
	r.room -= size
	r.messages = append(r.messages, clone(m))
	return true
}

// sendTo sends everything on a new attempt, and stops at the first error. It
// calls sent after each message.
func (r replay) sendTo(a *streamAttempt, sent func()) error {
	for _, m := range r.messages {
		if err := a.send(m); err != nil {
			return err
		}
		sent()
	}
	if r.closed {
		return a.CloseSend()
	}
	return nil
}
