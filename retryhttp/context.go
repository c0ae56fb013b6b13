package retryhttp

import (
	"context"
	"errors"

	"github.com/retry/retry"
)

// WithOptions returns a context whose requests follow opts, laid over the
// transport's policy and over any options that ctx already has. If they are
// invalid, those requests fail with [retry.ErrInvalid].
func WithOptions(ctx context.Context, opts ...retry.Option) context.Context {
	s := *scopeOf(ctx)
	policy, err := retry.NewPolicy(append([]retry.Option{s.policy}, opts...)...)
	s.policy, s.invalid = policy, errors.Join(s.invalid, err)
	return s.attach(ctx)
}

// Idempotent returns a context whose requests may be repeated, whatever their
// method. It covers every request made with that context or a child of it, so
// derive it for the one request.
func Idempotent(ctx context.Context) context.Context {
	s := *scopeOf(ctx)
	s.idempotent = true
	return s.attach(ctx)
}

// A scope holds what WithOptions and Idempotent have put in a context.
type scope struct {
	policy     *retry.Policy
	invalid    error
	idempotent bool
}

type scopeKey struct{}

var noScope = new(scope)

func scopeOf(ctx context.Context) *scope {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		return s
	}
	return noScope
}

func (s *scope) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, s)
}
