package retrygrpc

import (
	"google.golang.org/grpc/codes"

	"github.com/retry/retry"
)

// pacers has a pacer for each ClientConn, which it holds only while calls are
// retrying on it. It is outside the Interceptor because that is copied by value.
var pacers retry.Pacers

func (c *call) pacerKey() retry.PacerKey { return retry.PacerKey{Conn: c.cc} }

// health returns what a failure with code shows of the server.
func (c *call) health(v verdict, code codes.Code, o outcome) retry.Health {
	switch {
	case v == dropped:
		return 0
	case o.succeeded, refusal(code) && !o.unsent:
		return retry.Healthy
	case code == codes.ResourceExhausted && !o.unsent:
		return retry.Limited
	case code == codes.Unavailable, o.timedOut, c.worthRetrying(code):
		return retry.Failing
	default:
		return 0
	}
}
