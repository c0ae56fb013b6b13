package retrygrpc

import (
	"slices"
	"strings"

	"google.golang.org/grpc/connectivity"
)

// notDrops are found in the other failures that send nothing on a ClientConn that
// is Ready. To miss a drop is the lesser harm, since nothing was sent.
var notDrops = []string{
	// No backend could be used. The ClientConn may have become Ready since, or be
	// Ready for another of its clusters.
	"connection error", "resolver error", "zero addresses", "to pick from", "health check", "no priority",
	// The call could not be routed.
	"xds node id", "matched route", "rls call", "fault injection",
	// Per-RPC credentials could not be had.
	"credentials", "token", "auth",
}

// balancerDropped reports whether the load balancer dropped an attempt that sent
// nothing and failed with message. grpc-go does not pass that on, so a drop is
// taken to be any other such failure on a ClientConn that is Ready.
func (c *call) balancerDropped(message string) bool {
	message, _, _ = strings.Cut(strings.ToLower(message), " on service ") // a circuit breaker's cluster can have any name
	if c.cc == nil || slices.ContainsFunc(notDrops, func(words string) bool { return strings.Contains(message, words) }) {
		return false
	}
	// grpc-go sets the picker and then the state, under a lock that this waits for.
	c.cc.GetMethodConfig(c.method)
	return c.cc.GetState() == connectivity.Ready
}
