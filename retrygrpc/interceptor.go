// Package retrygrpc retries the calls of a gRPC client, and never repeats one
// that may have taken effect unless its method is marked idempotent.
//
//	var retries retrygrpc.Interceptor
//	conn, err := grpc.NewClient(target, credentials,
//		grpc.WithUnaryInterceptor(retries.Unary),
//		grpc.WithStreamInterceptor(retries.Stream))
//
// The server's pushback and RetryInfo are hints. A call is committed, and has
// no further attempt, once response headers arrive.
//
// The error of a call that gave up has the last attempt's status, and matches
// [retry.GaveUp] and the reason. A failure that leaves the effect of an unmarked
// method unknown is [retry.Permanent], so that an outer call stops too.
package retrygrpc

import (
	"time"

	"google.golang.org/grpc/codes"

	"github.com/retry/retry"
)

// An Interceptor retries a client's calls. The zero value retries those that
// failed before anything was sent. It is safe for concurrent use.
type Interceptor struct {
	// Policy is laid over the defaults: 5 retries and, unless it names a schedule,
	// Exponential(250ms, 5s) with Jitter(0.2). Its conditions only narrow what is
	// retried.
	Policy *retry.Policy

	// Codes are the codes worth a retry. If empty, that is Unavailable alone.
	Codes []codes.Code

	// Idempotent reports whether a method, such as "/shop.Orders/Get", may run
	// twice. Any other is retried only if nothing was sent. Nil marks no method.
	Idempotent func(fullMethod string) bool
}

var (
	base = retry.MustPolicy(retry.Exponential(250*time.Millisecond, 5*time.Second), retry.If(isRetryable))

	// After a failed dial, a channel fails every call at once for a second. Full
	// jitter could spend all retries in that time; these waits outlast it by the
	// third.
	jittered = retry.MustPolicy(base, retry.Jitter(0.2))
)

// defaults returns the policy that i.Policy is laid over.
func (i Interceptor) defaults() *retry.Policy {
	if i.Policy.NamesSchedule() {
		return base
	}
	return jittered
}

// rules returns what applies to the calls of a method.
func (i Interceptor) rules(method string) rules {
	return rules{codes: i.Codes, idempotent: i.Idempotent != nil && i.Idempotent(method)}
}
