package retrygrpc

import (
	"context"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

const previousAttemptsKey = "grpc-previous-rpc-attempts"

// prepare returns the context of attempt n, and appends to dst those of the
// caller's options that an attempt takes. OnFinish is held back for [finish],
// because it promises to run once.
func prepare(ctx context.Context, n int, dst, opts []grpc.CallOption) (context.Context, []grpc.CallOption) {
	for _, o := range opts {
		if _, ok := o.(grpc.OnFinishCallOption); !ok {
			dst = append(dst, o)
		}
	}
	if n == 1 {
		return ctx, dst
	}
	clearResults(opts)
	md, ok := metadata.FromOutgoingContext(ctx) // a copy
	if !ok {
		md = metadata.MD{}
	}
	md.Set(previousAttemptsKey, strconv.Itoa(n-1))
	return metadata.NewOutgoingContext(ctx, md), dst
}

// clearResults empties what the caller's options collected from an earlier
// attempt. One that opens no stream would leave it there, beside its own status.
func clearResults(opts []grpc.CallOption) {
	for _, o := range opts {
		switch o := o.(type) {
		case grpc.HeaderCallOption:
			*o.HeaderAddr = nil
		case grpc.TrailerCallOption:
			*o.TrailerAddr = nil
		case grpc.PeerCallOption:
			*o.PeerAddr = peer.Peer{}
		}
	}
}

// finish runs the caller's OnFinish options with the call's error.
func finish(opts []grpc.CallOption, err error) {
	for _, o := range opts {
		if o, ok := o.(grpc.OnFinishCallOption); ok {
			o.OnFinish(err)
		}
	}
}
