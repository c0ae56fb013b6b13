package retry

import (
	"context"
	"iter"
)

// Seq retries a stream, a feed or a paginated list. It yields the items of
// open's sequence. After an error it calls open again with the last item that it
// delivered, or nil if there is none, and open goes on from there.
//
// Errors that are retried never reach the consumer; the one that ends the call
// is yielded once, last. An item counts as [Progress], so the limits apply to
// failures in a row. To outlast any outage, pass [Forever].
//
// The end of open's sequence is success, and so is a break. A feed that should
// never end must therefore yield an error when its server hangs up.
//
// [AttemptTimeout] is the longest wait for the next item, and time in the
// consumer's body counts against no limit. The sequence must use the context that
// open is given, and return when that ends. Each range over the result is a new
// call, from the start.
func Seq[T any](ctx context.Context, open func(ctx context.Context, last *T) iter.Seq2[T, error], opts ...Option) iter.Seq2[T, error] {
	policy, invalid := NewPolicy(opts...)
	if open == nil {
		invalid = invalidCall(ctx)
	}
	return func(yield func(T, error) bool) {
		err := invalid
		if err == nil {
			s := stream[T]{open: open, yield: yield, loop: NewLoop(ctx, policy)}
			for _, ok := s.loop.Next(); ok; _, ok = s.loop.Next() {
				s.loop.Report(s.attempt(ctx))
			}
			err = s.loop.Err()
		}
		if err != nil {
			var none T
			yield(none, err)
		}
	}
}

// A stream is one call of Seq.
type stream[T any] struct {
	open      func(context.Context, *T) iter.Seq2[T, error]
	yield     func(T, error) bool
	loop      *Loop
	last      T
	delivered bool // last is an item
}

// attempt opens the source, and delivers items until it fails or ends, or the
// consumer breaks.
func (s *stream[T]) attempt(parent context.Context) error {
	ctx := newAttemptContext(parent, s.loop.AttemptTimeout())
	defer ctx.end()

	var last *T
	if s.delivered {
		last = new(s.last) // a copy, which later items leave alone
	}
	source := s.open(ctx, last)
	if source == nil {
		return Stop(invalidNil("sequence from Seq's function"))
	}
	for item, err := range source {
		if err != nil {
			return err
		}
		ctx.stopTimeout()
		s.loop.call.noteProgress()
		s.last, s.delivered = item, true
		if !s.yield(item, nil) {
			return nil
		}
		ctx.restartTimeout()
	}
	// Many sources just return when their context ends, and that must not pass
	// for the end of the items. One that never looked at it did reach the end.
	if ctx.watched.Load() {
		return ctx.Err()
	}
	return nil
}
