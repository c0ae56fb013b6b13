package retrygrpc

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// rules say which failures of one method may be retried.
type rules struct {
	codes      []codes.Code
	idempotent bool
}

// An outcome is what is known of a failed attempt.
type outcome struct {
	err       error
	trailer   metadata.MD
	unsent    bool // provably, nothing left the client
	committed bool // the server began its response, or the request cannot be sent again
	partWay   bool // a stream got past its first message, so a refusal may be of the rest alone
	timedOut  bool // AttemptTimeout ended it
}

// classify returns the failure to give the loop: retryable, permanent, or else
// the attempt's own error, which the defaults' condition rejects.
func (r rules) classify(ctx context.Context, o outcome) error {
	// The server can report the deadline just before the context's timer fires.
	if expired(ctx) && ctx.Done() != nil {
		<-ctx.Done()
	}
	st := status.Convert(o.err)
	if !r.idempotent && !o.unsent {
		if refusal(st.Code()) && !o.partWay {
			return o.err
		}
		return permanent(ctx, o.err, st)
	}
	if o.committed || !o.timedOut && !r.worthRetrying(st.Code()) {
		return o.err
	}
	hint, ok := pushback(o.trailer[pushbackKey])
	if !ok {
		return permanent(ctx, o.err, st)
	}
	return &retryable{statusError{o.err, o.err, st}, max(hint, retryInfo(st))}
}

func (r rules) worthRetrying(code codes.Code) bool {
	if len(r.codes) == 0 {
		return code == codes.Unavailable
	}
	return slices.Contains(r.codes, code)
}

// refusal reports whether code says that the server turned the request down, so
// that an outer call may try again, as it should after Aborted. ResourceExhausted
// does not: it is also the code for a response that was too large.
func refusal(code codes.Code) bool {
	switch code {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
		codes.FailedPrecondition, codes.Aborted, codes.OutOfRange, codes.Unimplemented, codes.Unauthenticated:
		return true
	default:
		return false
	}
}

// expired reports whether ctx has a deadline that has passed.
func expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}
