package retrygrpc

import (
	"slices"
	"strings"

	"google.golang.org/grpc/connectivity"
)

// notDrops are found in the other failures that send nothing on a ClientConn that
// is Ready. It may have become Ready just after the attempt failed to connect, or
// per-RPC credentials may have failed to get a token.
var notDrops = []string{"connection error", "resolver error", "credentials", "token"}

// balancerDropped reports whether the load balancer dropped an attempt that sent
// nothing and failed with message. grpc-go does not pass that on. But balancers
// drop calls while they are Ready, and fail them for want of a connection only
// in TransientFailure.
func (c *call) balancerDropped(message string) bool {
	message = strings.ToLower(message)
	if c.cc == nil || slices.ContainsFunc(notDrops, func(words string) bool { return strings.Contains(message, words) }) {
		return false
	}
	// grpc-go sets the picker and then the state, under a lock that this waits for.
	c.cc.GetMethodConfig(c.method)
	return c.cc.GetState() == connectivity.Ready
}
