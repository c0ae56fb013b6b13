package retrygrpc

import (
	"context"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

const previousAttemptsKey = "grpc-previous-rpc-attempts"

// withAttempt returns the context of attempt n, which tells the server of the
// earlier attempts.
func withAttempt(ctx context.Context, n int) context.Context {
	if n == 1 {
		return ctx
	}
	return withPreviousAttempts(ctx, n-1)
}

// withPreviousAttempts replaces the header's value, where AppendToOutgoingContext
// would add to one that a proxy has forwarded.
func withPreviousAttempts(ctx context.Context, n int) context.Context {
	md, ok := metadata.FromOutgoingContext(ctx) // a copy
	if !ok {
		md = metadata.MD{}
	}
	md.Set(previousAttemptsKey, strconv.Itoa(n))
	return metadata.NewOutgoingContext(ctx, md)
}

// forward returns those of the caller's options that an attempt takes, followed
// by extra. OnFinish is left for [finish], because it must run only once.
func forward(opts []grpc.CallOption, extra ...grpc.CallOption) []grpc.CallOption {
	forwarded := make([]grpc.CallOption, 0, len(opts)+len(extra))
	for _, o := range opts {
		switch o.(type) {
		case grpc.OnFinishCallOption, *policyOption, idempotentOption:
		default:
			forwarded = append(forwarded, o)
		}
	}
	return append(forwarded, extra...)
}

// finish runs the caller's OnFinish options with the call's error.
func finish(opts []grpc.CallOption, err error) {
	for _, o := range opts {
		if o, ok := o.(grpc.OnFinishCallOption); ok {
			o.OnFinish(err)
		}
	}
}

// outputs are what grpc.Header, grpc.Trailer and grpc.Peer collect.
type outputs struct {
	header, trailer metadata.MD
	peer            peer.Peer
}

// isOutput reports whether o is grpc.Header, grpc.Trailer or grpc.Peer.
func isOutput(o grpc.CallOption) bool {
	switch o.(type) {
	case grpc.HeaderCallOption, grpc.TrailerCallOption, grpc.PeerCallOption:
		return true
	default:
		return false
	}
}

// setOutputs stores out where the caller's options point.
func setOutputs(opts []grpc.CallOption, out outputs) {
	for _, o := range opts {
		switch o := o.(type) {
		case grpc.HeaderCallOption:
			*o.HeaderAddr = out.header
		case grpc.TrailerCallOption:
			*o.TrailerAddr = out.trailer
		case grpc.PeerCallOption:
			*o.PeerAddr = out.peer
		}
	}
}

// clearOutputs runs before a retry. If that opened no stream, the caller would
// get its status beside the header, trailer and peer of the attempt before.
func clearOutputs(opts []grpc.CallOption) { setOutputs(opts, outputs{}) }
