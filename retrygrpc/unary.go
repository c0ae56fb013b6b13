package retrygrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/retry/retry"
)

// Unary is a [grpc.UnaryClientInterceptor]. [retry.AttemptTimeout] is each
// attempt's deadline, which the server sees too.
func (i Interceptor) Unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	policies := []retry.Option{defaults, i.Policy}
	if i.Policy == nil {
		policies = policies[:1] // a lone policy is used in place
	}
	loop := retry.NewLoop(ctx, policies...)
	rules := i.rules(method)
	for n, attemptCtx := range loop.Attempts() {
		p := new(probe)
		attemptCtx, attemptOpts := prepare(attemptCtx, n, p.options[:0], opts)
		var o outcome
		if rules.idempotent {
			o.err = invoker(attemptCtx, method, req, reply, cc, append(attemptOpts, grpc.Header(&p.header), grpc.Trailer(&p.trailer))...)
			o.committed, o.trailer = p.header != nil, p.trailer
		} else {
			w := borrowWitness()
			o.err = invoker(attemptCtx, method, req, reply, cc, append(attemptOpts, grpc.Peer(&p.peer), w.option)...)
			o.unsent = w.unsent(&p.peer)
			witnesses.Put(w)
		}
		if o.err != nil {
			o.timedOut = expired(attemptCtx)
			o.err = rules.classify(ctx, o)
		}
		loop.Report(o.err)
	}
	err := result(ctx, loop.Err())
	finish(opts, err)
	return err
}

// A probe is all that a unary attempt allocates. It is not pooled: a later
// interceptor may keep the options, and would then see another call's
// credentials among them.
type probe struct {
	header, trailer metadata.MD
	peer            peer.Peer
	options         [6]grpc.CallOption
}
