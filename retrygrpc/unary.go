package retrygrpc

import (
	"context"

	"google.golang.org/grpc"

	"github.com/retry/retry"
)

// Unary is a [grpc.UnaryClientInterceptor]. [retry.AttemptTimeout] is each
// attempt's deadline, which the server sees too.
func (i Interceptor) Unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	var c call
	err := c.init(ctx, &i, cc, method, opts)
	if err != nil {
		return err
	}
	if i.HedgeAfter > 0 && c.idempotent && isProto(req) && isProto(reply) {
		err = hedge(c, i.HedgeAfter, req, reply, invoker)
	} else {
		err = c.unary(req, reply, invoker)
	}
	if err != nil {
		err = result(ctx, err)
	}
	finish(opts, err)
	return err
}

// unary makes the attempts of a call one after another.
func (c *call) unary(req, reply any, invoker grpc.UnaryInvoker) error {
	opts := []retry.Option{pacers.For(c.pacerKey()), c.defaults(), c.policy, c.override}
	if c.policy == nil && c.override == nil {
		opts = opts[:2] // nil policies set nothing, but would slow a success
	}
	var (
		n    int
		last error
	)
	return retry.Do(c.ctx, func(ctx context.Context) error {
		if n++; n > 1 {
			clearOutputs(c.opts)
		}
		p := newUnaryProbe()
		err := invoker(withAttempt(ctx, n), c.method, req, reply, c.cc, p.optionsFor(c)...)
		if err == nil {
			p.recycle(c.cc)
			return nil
		}
		o := c.unaryOutcome(ctx, p, err)
		o.earlier, last = last, err
		_, err = c.classify(o)
		return err
	}, opts...)
}

// unaryOutcome describes the failure of the attempt that had ctx and p.
func (c *call) unaryOutcome(ctx context.Context, p *probe, err error) outcome {
	o := outcome{err: err, timedOut: expired(ctx)}
	if c.idempotent || p.finished() { // otherwise they permit no retry, and grpc-go may still write them
		o.trailer, o.committed = p.trailer, p.header != nil
	}
	p.describe(&o)
	return o
}
