// Package caller gives every library one signature, so that a simulation or a
// test of behaviour is written once. Benchmarks do not use it: it costs time.
package caller

import (
	"context"
	"slices"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	eapache "github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retry/retry"
)

// A Func makes one call of fn through a library.
type Func func(ctx context.Context, fn func(context.Context) error) error

// Retry calls through retry.
func Retry(opts ...retry.Option) Func { return retry.MustPolicy(opts...).Do }

// Cenkalti calls through cenkalti/backoff.
func Cenkalti(opts ...cenkalti.RetryOption) Func {
	return func(ctx context.Context, fn func(context.Context) error) error {
		_, err := cenkalti.Retry(ctx, func() (struct{}, error) { return struct{}{}, fn(ctx) }, opts...)
		return err
	}
}

// Avast calls through avast/retry-go.
func Avast(opts ...avast.Option) Func {
	return func(ctx context.Context, fn func(context.Context) error) error {
		return avast.New(append(slices.Clip(opts), avast.Context(ctx))...).Do(func() error { return fn(ctx) })
	}
}

// Sethvargo calls through sethvargo/go-retry, and marks every error as
// retryable. Each call asks for its backoff.
func Sethvargo(backoff func() sethvargo.Backoff) Func {
	return func(ctx context.Context, fn func(context.Context) error) error {
		return sethvargo.Do(ctx, backoff(), func(ctx context.Context) error { return sethvargo.RetryableError(fn(ctx)) })
	}
}

// Eapache calls through eapache/go-resiliency.
func Eapache(retrier *eapache.Retrier) Func { return retrier.RunCtx }

// Failsafe calls through failsafe-go.
func Failsafe(builder retrypolicy.Builder[any]) Func {
	executor := failsafe.With(builder.Build())
	return func(ctx context.Context, fn func(context.Context) error) error {
		return executor.WithContext(ctx).Run(func() error { return fn(ctx) })
	}
}

// Fixed is a count of retries with a fixed wait, which every library can say.
// Each method adds its arguments to that.
type Fixed struct {
	Retries int
	Wait    time.Duration
}

// Retry calls through retry.
func (f Fixed) Retry(opts ...retry.Option) Func {
	return Retry(append(opts, retry.MaxRetries(f.Retries), retry.Fixed(f.Wait))...)
}

// Cenkalti calls through cenkalti/backoff.
func (f Fixed) Cenkalti(opts ...cenkalti.RetryOption) Func {
	return Cenkalti(append(opts, cenkalti.WithMaxTries(uint(f.Retries+1)), cenkalti.WithBackOff(cenkalti.NewConstantBackOff(f.Wait)))...)
}

// Avast calls through avast/retry-go.
func (f Fixed) Avast(opts ...avast.Option) Func {
	return Avast(append(opts, avast.Attempts(uint(f.Retries+1)), avast.Delay(f.Wait), avast.DelayType(avast.FixedDelay))...)
}

// Sethvargo calls through sethvargo/go-retry.
func (f Fixed) Sethvargo() Func {
	return Sethvargo(func() sethvargo.Backoff {
		return sethvargo.WithMaxRetries(uint64(f.Retries), sethvargo.NewConstant(f.Wait))
	})
}

// Retrier returns the policy for [Eapache].
func (f Fixed) Retrier() *eapache.Retrier {
	return eapache.New(eapache.ConstantBackoff(f.Retries, f.Wait), nil)
}

// Builder returns the policy for [Failsafe].
func (f Fixed) Builder() retrypolicy.Builder[any] {
	return retrypolicy.NewBuilder[any]().WithMaxRetries(f.Retries).WithDelay(f.Wait)
}

// Nest returns a call that runs through each of layers, the first outermost.
func Nest(layers ...Func) Func {
	if len(layers) == 1 {
		return layers[0]
	}
	inner := Nest(layers[1:]...)
	return func(ctx context.Context, fn func(context.Context) error) error {
		return layers[0](ctx, func(ctx context.Context) error { return inner(ctx, fn) })
	}
}
