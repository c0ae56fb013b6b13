package retrygrpc

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
)

// An outcome is what is known of a failed attempt.
type outcome struct {
	err       error
	earlier   error // the failure of the attempt before, if any
	trailer   metadata.MD
	unsent    bool // provably, nothing left the client
	succeeded bool // the server said OK, and err comes from a later interceptor
	exhausted bool // grpc-go's own retryPolicy has retried it
	committed bool // the server began its response, or the request cannot be sent again
	partWay   bool // a stream got past its first message, so a refusal may be of the rest alone
	timedOut  bool // a deadline or AttemptTimeout ended it
}

// A verdict says what may follow a failed attempt.
type verdict uint8

const (
	tryAgain   verdict = iota // another attempt
	final                     // none in this call, but an outer call may try again
	dropped                   // the same, because the load balancer sheds load
	pushedBack                // none in any call, because the server said so
	mayHaveRun                // none in any call, because this one may have taken effect
)

// classify returns the failure to give the core, and the verdict that it carries.
func (c *call) classify(o outcome) (verdict, error) {
	// The server can report the deadline just before the context's timer fires.
	if expired(c.ctx) && c.ctx.Done() != nil {
		<-c.ctx.Done()
	}
	f := failure{o.err, statusOf(o.err)}
	hint, allowed := pushback(o.trailer[pushbackKey])
	v := pushedBack
	if allowed {
		v = c.verdict(o, f.status)
	}

	var err error
	switch v {
	case tryAgain:
		err = &retryable{f, max(hint, retryInfo(f.status))}
	case final, dropped:
		err = stop(c.ctx, f)
	case pushedBack, mayHaveRun:
		err = permanent(c.ctx, f, o)
	}
	return v, retry.WithHealth(err, c.health(v, f.status.Code(), o))
}

// verdict applies the rules on what is retried.
func (c *call) verdict(o outcome, st *status.Status) verdict {
	if !c.idempotent && !o.unsent {
		if refusal(st.Code()) && !o.partWay && !o.succeeded {
			return final
		}
		return mayHaveRun
	}
	switch {
	case o.committed:
		return final
	case o.timedOut:
		return tryAgain
	case !c.worthRetrying(st.Code()):
		return final
	case o.unsent && c.balancerDropped(st.Message()):
		return dropped
	case !o.unsent && (o.exhausted || gaveUp(o.err)) && c.usesDefaults(): // retries would multiply
		return final
	default:
		return tryAgain
	}
}

func (c *call) worthRetrying(code codes.Code) bool {
	if len(c.codes) == 0 {
		return code == codes.Unavailable
	}
	return slices.Contains(c.codes, code)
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

// gaveUp reports whether a later interceptor has already retried err.
func gaveUp(err error) bool {
	var e *retry.Error
	return retry.GaveUp(err) && errors.As(err, &e) && e != nil && e.Attempts > 1 // GaveUp is safe on any error
}

// expired reports whether ctx has a deadline that has passed.
func expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}
