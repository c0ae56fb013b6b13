package bench

import (
	"context"
	"errors"
	"testing"

	sethvargo "github.com/sethvargo/go-retry"
	"github.com/stretchr/testify/require"
)

var errAttempt = errors.New("attempt failed")

// A workload is what every library in a benchmark is given to call.
type workload struct {
	failures int   // the attempts of each call that fail before one succeeds
	err      error // what they fail with; nil is errAttempt
	givesUp  bool  // the call ends with the last failure instead
}

// An operation is one caller's function. It has a method of each library's own
// signature, so that none pays for an adapter.
type operation struct {
	period   int // attempts a call
	failures int
	at       int
	attempts int
	err      error
	marked   error    // err as sethvargo wants it, marked once rather than in every attempt
	watch    func()   // if not nil, runs in every attempt
	_        [64]byte // parallel callers share no cache line
}

func (w workload) operation() *operation {
	op := &operation{period: w.failures + 1, failures: w.failures, err: w.err}
	if w.givesUp {
		op.period = w.failures
	}
	if op.err == nil {
		op.err = errAttempt
	}
	op.marked = sethvargo.RetryableError(op.err)
	return op
}

//go:noinline
func (op *operation) attempt(failure error) error {
	op.attempts++
	at := op.at
	if op.at++; op.at == op.period {
		op.at = 0
	}
	if op.watch != nil {
		op.watch()
	}
	if at < op.failures {
		return failure
	}
	return nil
}

func (op *operation) plain() error                        { return op.attempt(op.err) }
func (op *operation) withContext(context.Context) error   { return op.attempt(op.err) }
func (op *operation) numbered(context.Context, int) error { return op.attempt(op.err) }
func (op *operation) value() (int, error)                 { return 1, op.attempt(op.err) }

func (op *operation) contextValue(context.Context) (int, error) { return 1, op.attempt(op.err) }
func (op *operation) markedValue(context.Context) (int, error)  { return 1, op.attempt(op.marked) }

// A contender is one library's way to do a benchmark's work. What bind does is
// not timed; the call that it returns is.
//
// A small function that makes one is marked go:noinline. The compiler inlines
// nothing into the closures of a function that it has itself inlined, which
// would slow that library alone.
type contender struct {
	lib  string
	bind func(*operation) (call func() error)
}

// compare times each contender, and checks that it made the attempts asked for.
func (w workload) compare(b *testing.B, contenders ...contender) {
	for _, c := range contenders {
		b.Run("lib="+c.lib, func(b *testing.B) {
			op := w.operation()
			call := c.bind(op)
			b.ReportAllocs()
			b.ResetTimer()
			// Not b.Loop, whose bookkeeping shows beside a call of a few nanoseconds.
			for range b.N {
				if err := call(); (err != nil) != w.givesUp {
					b.Fatalf("the call returned %v", err)
				}
			}
			b.StopTimer()
			require.Equal(b, b.N*op.period, op.attempts, "attempts")
		})
	}
}

// compareParallel is compare with one caller a core. They share the contender's
// policy.
func (w workload) compareParallel(b *testing.B, contenders ...contender) {
	for _, c := range contenders {
		b.Run("lib="+c.lib, func(b *testing.B) {
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				call := c.bind(w.operation())
				for pb.Next() {
					if err := call(); err != nil {
						b.Errorf("the call returned %v", err)
						return
					}
				}
			})
		})
	}
}

// bareCall is the function with no library around it.
//
//go:noinline
func bareCall(ctx context.Context) contender {
	return contender{"bare", func(op *operation) func() error {
		fn := op.withContext
		return func() error { return fn(ctx) }
	}}
}
