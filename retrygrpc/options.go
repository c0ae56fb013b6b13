package retrygrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/retry/retry"
)

// WithOptions overrides [Interceptor.Policy] for one call, and changes only what
// opts name. Several apply in order. If an option is invalid, the call makes no
// attempt and its error matches [retry.ErrInvalid].
func WithOptions(opts ...retry.Option) grpc.CallOption {
	policy, err := retry.NewPolicy(opts...)
	return &policyOption{policy: policy, err: err}
}

// Idempotent marks one call as safe to run twice, whatever
// [Interceptor.Idempotent] says of its method.
func Idempotent() grpc.CallOption { return idempotentOption{} }

type policyOption struct {
	grpc.EmptyCallOption
	policy *retry.Policy
	err    error
}

type idempotentOption struct{ grpc.EmptyCallOption }

// A call is what the attempts of one RPC, unary or streaming, have in common.
type call struct {
	ctx    context.Context
	cc     *grpc.ClientConn
	method string
	opts   []grpc.CallOption // as the caller gave them

	codes      []codes.Code
	idempotent bool
	policy     *retry.Policy // the Interceptor's
	override   *retry.Policy // from WithOptions
}

// init sets up a call, with the rules that i and the caller's options give.
func (c *call) init(ctx context.Context, i *Interceptor, cc *grpc.ClientConn, method string, opts []grpc.CallOption) (err error) {
	c.ctx, c.cc, c.method, c.opts = ctx, cc, method, opts
	c.codes, c.policy = i.Codes, i.Policy
	for _, o := range c.opts {
		switch o := o.(type) {
		case idempotentOption:
			c.idempotent = true
		case *policyOption:
			if c.override, err = o.overlay(c.override); err != nil {
				finish(c.opts, err)
				return err
			}
		}
	}
	c.idempotent = c.idempotent || i.Idempotent != nil && i.Idempotent(c.method)
	return nil
}

// overlay returns the policy of o on top of an earlier one, which may be nil.
func (o *policyOption) overlay(earlier *retry.Policy) (*retry.Policy, error) {
	if earlier == nil || o.err != nil {
		return o.policy, o.err
	}
	return retry.NewPolicy(earlier, o.policy)
}

// defaults returns the policy beneath the user's.
func (c *call) defaults() *retry.Policy {
	if c.policy.NamesSchedule() || c.override.NamesSchedule() {
		return base
	}
	return jittered
}

// usesDefaults reports whether the user named no limit, schedule or AttemptTimeout.
func (c *call) usesDefaults() bool {
	names := func(p *retry.Policy) bool { return p.NamesLimit() || p.NamesSchedule() || p.AttemptTimeout() > 0 }
	return !names(c.policy) && !names(c.override)
}
