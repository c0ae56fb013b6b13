// Package retrygrpc retries the calls of a gRPC client, and never repeats one
// that may have taken effect unless it is marked idempotent.
//
//	var retries retrygrpc.Interceptor
//	conn, err := grpc.NewClient(target, credentials,
//		grpc.WithUnaryInterceptor(retries.Unary),
//		grpc.WithStreamInterceptor(retries.Stream))
//
// [Idempotent] and [WithOptions] change the rules for one call:
//
//	order, err := client.GetOrder(ctx, request, retrygrpc.Idempotent())
//
// The server's pushback and RetryInfo are hints. A call is committed, and has
// no further attempt, once response headers arrive. Each ClientConn has a
// [retry.Pacer], which holds retries back while its server is down.
//
// The error of a call that gave up has the last attempt's status, and matches
// [retry.GaveUp] and the reason. If a call that is not idempotent may have taken
// effect, its error is [retry.Permanent], so that an outer call stops too.
package retrygrpc

import (
	"time"

	"google.golang.org/grpc/codes"

	"github.com/retry/retry"
)

// An Interceptor retries a client's calls. The zero value retries those that
// failed before anything was sent. It is safe for concurrent use.
type Interceptor struct {
	// Policy overrides the defaults: 5 retries and, unless it names a schedule,
	// Exponential(250ms, 5s) with Jitter(0.2). Its conditions only narrow what is
	// retried.
	Policy *retry.Policy

	// Codes are the codes worth a retry. If empty, that is Unavailable alone.
	Codes []codes.Code

	// Idempotent reports whether a method, such as "/shop.Orders/Get", may run
	// twice. Any other is retried only if nothing was sent. Nil marks no method.
	Idempotent func(fullMethod string) bool

	// HedgeAfter, if above zero, starts another attempt of an idempotent unary
	// call that has no answer after this long, or after the method's recent 95th
	// percentile on that ClientConn if that is longer. The first success wins.
	// The request and the reply must be protobuf messages.
	HedgeAfter time.Duration
}

var (
	base = retry.MustPolicy(retry.Exponential(250*time.Millisecond, 5*time.Second))

	// After a failed dial, a ClientConn fails every call at once for a second.
	// Full jitter could spend all retries in that time. With this jitter, the
	// third retry always comes later.
	jittered = retry.MustPolicy(base, retry.Jitter(0.2))
)
