package retry

import "context"

// Retry is [Do] for a function with a result. With an error, it returns the
// last attempt's value.
func Retry[T any](ctx context.Context, fn func(context.Context) (T, error), opts ...Option) (value T, err error) {
	if fn == nil {
		return value, invalidCall(ctx)
	}
	err = Do(ctx, func(ctx context.Context) (err error) {
		value, err = fn(ctx)
		return err
	}, opts...)
	return value, err
}

// Until polls fn until it returns a value for which done holds. Any other
// value counts as the failure [ErrNotDone], which [If] never sees. With an
// error, it returns the last attempt's value.
func Until[T any](ctx context.Context, fn func(context.Context) (T, error), done func(T) bool, opts ...Option) (value T, err error) {
	if fn == nil || done == nil {
		return value, invalidCall(ctx)
	}
	err = do(ctx, func(ctx context.Context) (err error) {
		if value, err = fn(ctx); err == nil && !done(value) {
			return ErrNotDone
		}
		return err
	}, opts, true)
	return value, err
}

// Wrap returns a function that calls fn as [Retry] does. It resolves the
// options once, and the result is safe for concurrent use. If they are
// invalid, every call returns that error.
func Wrap[In, Out any](fn func(context.Context, In) (Out, error), opts ...Option) func(context.Context, In) (Out, error) {
	policy, invalid := NewPolicy(opts...)
	if fn == nil {
		invalid = invalidNil("function")
	}
	if invalid != nil {
		return func(context.Context, In) (out Out, _ error) { return out, invalid }
	}
	return func(ctx context.Context, in In) (out Out, err error) {
		err = policy.Do(ctx, func(ctx context.Context) (err error) {
			out, err = fn(ctx, in)
			return err
		})
		return out, err
	}
}
