package retrygrpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/retry/retry"
)

// Unary is a [grpc.UnaryClientInterceptor]. [retry.AttemptTimeout] is each
// attempt's deadline, which the server sees too.
func (i Interceptor) Unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	policies := []retry.Option{i.defaults(), i.Policy}
	if i.Policy == nil {
		policies = policies[:1] // a lone policy is used in place
	}
	loop := retry.NewLoop(ctx, policies...)
	rules := i.rules(method)
	call := &unaryCall{method, req, reply, cc, invoker, opts}
	for n, ok := loop.Next(); ok; n, ok = loop.Next() {
		var o outcome
		call.attempt(ctx, n, loop.AttemptTimeout(), rules.idempotent, &o)
		if o.err != nil {
			o.err = rules.classify(ctx, o)
		}
		loop.Report(o.err)
	}
	err := result(ctx, loop.Err())
	finish(opts, err)
	return err
}

// A unaryCall is what every attempt of a call repeats.
type unaryCall struct {
	method     string
	req, reply any
	cc         *grpc.ClientConn
	invoker    grpc.UnaryInvoker
	opts       []grpc.CallOption
}

// attempt makes attempt n and fills o. For an idempotent method it watches the
// response, and for any other whether a stream was opened.
func (c *unaryCall) attempt(ctx context.Context, n int, timeout time.Duration, idempotent bool, o *outcome) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	if idempotent {
		r, room := newProbe[response](len(c.opts))
		ctx, opts := prepare(ctx, n, room, c.opts)
		o.err = c.invoker(ctx, c.method, c.req, c.reply, c.cc, append(opts, grpc.Header(&r.header), grpc.Trailer(&r.trailer))...)
		if o.err == nil {
			return
		}
		o.committed, o.trailer = r.header != nil, r.trailer
	} else {
		p, room := newProbe[peer.Peer](len(c.opts))
		ctx, opts := prepare(ctx, n, room, c.opts)
		w := borrowWitness()
		o.err = c.invoker(ctx, c.method, c.req, c.reply, c.cc, append(opts, grpc.Peer(p), w.option)...)
		if o.err == nil {
			witnesses.Put(w)
			return
		}
		o.unsent = w.unsent(p)
	}
	o.timedOut = expired(ctx)
}

// A response is what an attempt got from the server beside its status.
type response struct{ header, trailer metadata.MD }

// newProbe makes a unary attempt's one allocation: a T for grpc-go to fill, and
// room for n of the caller's options and two of ours. Generated code passes one.
//
// It is not pooled: a later interceptor may keep the options, and would then see
// another call's credentials among them.
func newProbe[T any](n int) (*T, []grpc.CallOption) {
	if n <= 1 {
		p := new(struct {
			value   T
			options [3]grpc.CallOption
		})
		return &p.value, p.options[:0]
	}
	p := new(struct {
		value   T
		options [7]grpc.CallOption
	})
	return &p.value, p.options[:0]
}
