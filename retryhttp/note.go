package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/retry/retry"
)

// Err returns why a [Transport] stopped on resp, or nil if its Check accepted
// resp. The error tells an outer call what to do:
//
//   - it is [retry.Permanent] if a repeat is unsafe;
//   - it is [retry.Stop] if a repeat is safe but would get the same answer;
//   - [retry.GaveUp] holds if the transport's policy ran out.
//
// For a response that no Transport returned, Err is [CheckStatus].
func Err(resp *http.Response) error {
	if resp == nil {
		return nil
	}
	if n := noteOn(resp); n != nil {
		return n.err
	}
	return CheckStatus(resp)
}

// A note is what the transport knows about a response, for CheckStatus, Err and
// the next hop of a redirect. It travels in the context of resp.Request, since
// http.Client may replace the body. A plain success has none.
type note struct {
	resentWithKey bool // see statusFailure

	// Once the response goes to the caller:
	returned       bool
	unsafe         bool  // an outer call must not repeat the request
	outcomeUnknown bool  // and it may or may not have taken effect
	err            error // for Err

	// On a 307 or 308:
	reached bool   // an earlier attempt may have taken effect
	key     string // under this key of ours
}

// noteKey holds the response, so that a note does not pass to another request
// that is made with the same context.
type noteKey struct{ resp *http.Response }

// noteOn returns resp's note, or nil.
func noteOn(resp *http.Response) *note {
	if resp == nil || resp.Request == nil {
		return nil
	}
	n, _ := resp.Request.Context().Value(noteKey{resp}).(*note)
	return n
}

// attach makes resp.Request a copy of req that holds n.
func (n *note) attach(resp *http.Response, req *http.Request) {
	resp.Request = req.WithContext(context.WithValue(req.Context(), noteKey{resp}, n))
}

// marked returns the response's failure with the marks that an outer call needs.
func (n *note) marked(failure *StatusError) error {
	switch {
	case !n.returned:
		return failure
	case n.err == nil:
		return n.forOuterCall(failure)
	case retry.IsType[*StatusError](n.err):
		return n.err
	default: // Check gave an error of its own
		return fmt.Errorf("%w: %w", failure, n.err)
	}
}

func (n *note) forOuterCall(err error) error {
	switch {
	case n.unsafe:
		return notRepeatable(err, n.outcomeUnknown)
	case retryIsNoUse(err):
		return retry.Stop(err)
	default:
		return err
	}
}

// retryIsNoUse reports whether err is a status that a retry would get again.
func retryIsNoUse(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.noRetry
}
