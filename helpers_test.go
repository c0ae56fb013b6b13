package retry_test

import (
	"context"
	"errors"
	"flag"
	"iter"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	_ "pgregory.net/rapid" // for its flags

	"github.com/retry/retry"
)

const (
	ms      = time.Millisecond
	sec     = time.Second
	day     = 24 * time.Hour
	longest = time.Duration(math.MaxInt64)
)

type (
	options = []retry.Option
	times   = []time.Duration
	attempt = func(context.Context) error
)

var (
	errFlaky = errors.New("flaky")
	errOther = errors.New("other")
	errCause = errors.New("shutting down")
)

func succeed(context.Context) error { return nil }
func fail(context.Context) error    { return errFlaky }
func always(error) bool             { return true }
func never(error) bool              { return false }

// A style is one way to make a call, in the shape of Do.
type style struct {
	name string
	call func(context.Context, attempt, ...retry.Option) error
}

var styles = []style{
	{"Do", retry.Do},
	{"Retry", func(ctx context.Context, fn attempt, opts ...retry.Option) error {
		_, err := retry.Retry(ctx, withValue(fn), opts...)
		return err
	}},
	{"Until", func(ctx context.Context, fn attempt, opts ...retry.Option) error {
		_, err := retry.Until(ctx, withValue(fn), func(int) bool { return true }, opts...)
		return err
	}},
	{"Wrap", func(ctx context.Context, fn attempt, opts ...retry.Option) error {
		_, err := retry.Wrap(func(ctx context.Context, n int) (int, error) { return n, fn(ctx) }, opts...)(ctx, 1)
		return err
	}},
	{"Policy.Do", func(ctx context.Context, fn attempt, opts ...retry.Option) error {
		policy, err := retry.NewPolicy(opts...)
		if err != nil {
			return err
		}
		return policy.Do(ctx, fn)
	}},
	{"Attempts", func(ctx context.Context, fn attempt, opts ...retry.Option) error {
		loop := retry.NewLoop(ctx, opts...)
		for _, ctx := range loop.Attempts() {
			loop.Report(fn(ctx))
		}
		return loop.Err()
	}},
	{"Decide", callByDecide},
	{"Next", func(ctx context.Context, fn attempt, opts ...retry.Option) error {
		loop := retry.NewLoop(ctx, opts...)
		for _, ok := loop.Next(); ok; _, ok = loop.Next() {
			_, _ = loop.Decide(limited(ctx, loop, fn))
		}
		return loop.Err()
	}},
	{"Seq", func(ctx context.Context, fn attempt, opts ...retry.Option) error {
		for _, err := range retry.Seq(ctx, func(ctx context.Context, _ *int) iter.Seq2[int, error] {
			return func(yield func(int, error) bool) { yield(1, fn(ctx)) }
		}, opts...) {
			return err
		}
		return errors.New("neither an item nor an error")
	}},
	{"Hedge", func(ctx context.Context, fn attempt, opts ...retry.Option) error {
		_, err := retry.Hedge(ctx, neverHedge, withValue(fn), withUsualCount(opts)...)
		return err
	}},
	{"HedgeOpen", func(ctx context.Context, fn attempt, opts ...retry.Option) error {
		_, release, err := retry.HedgeOpen(ctx, neverHedge, withValue(fn), func(int) {}, withUsualCount(opts)...)
		release()
		return err
	}},
}

func (s style) hedged() bool { return strings.HasPrefix(s.name, "Hedge") }

// neverHedge is a delay so long that no attempts overlap.
const neverHedge = 1000 * day

func withValue(fn attempt) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) { return 1, fn(ctx) }
}

// callByDecide does its own waiting, as a select loop would.
func callByDecide(ctx context.Context, fn attempt, opts ...retry.Option) error {
	loop := retry.NewLoop(ctx, opts...)
	if err := loop.Err(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		err := limited(ctx, loop, fn)
		wait, stop := loop.Decide(err)
		if err == nil || stop != nil {
			return stop
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return loop.Err()
}

// withUsualCount replaces Hedge's default count with that of the other styles.
func withUsualCount(opts options) options {
	count := 5
	if policy, _ := retry.NewPolicy(opts...); policy.NamesLimit() {
		count = math.MaxInt
	}
	return append(options{retry.MaxRetries(count)}, opts...)
}

// limited applies AttemptTimeout, as an adapter does.
func limited(ctx context.Context, loop *retry.Loop, fn attempt) error {
	if d := loop.AttemptTimeout(); d > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d)
		defer cancel()
	}
	return fn(ctx)
}

// inEveryStyle runs test once for each style, in virtual time.
func inEveryStyle(t *testing.T, test func(*testing.T, style)) {
	t.Helper()
	for _, s := range styles {
		virtually(t, s.name, func(t *testing.T) { test(t, s) })
	}
}

// virtually runs a subtest in virtual time. It fails if a goroutine is left.
func virtually(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// A script is a function whose attempts return given errors, the last of them
// from then on. It records when each attempt starts.
type script struct {
	errs   []error
	takes  time.Duration
	began  time.Time
	starts times
}

func play(errs ...error) *script { return &script{errs: errs, began: time.Now()} }

func (s *script) run(context.Context) error {
	if len(s.starts) == 5000 {
		return retry.Permanent(errors.New("the call does not stop"))
	}
	s.starts = append(s.starts, time.Since(s.began))
	time.Sleep(s.takes)
	return s.latest()
}

// latest returns the latest attempt's error, or nil before the first.
func (s *script) latest() error {
	if len(s.starts) == 0 {
		return nil
	}
	return s.errs[min(len(s.starts), len(s.errs))-1]
}

// waits returns the gaps between the attempts.
func (s *script) waits() (waits times) {
	for i := 1; i < len(s.starts); i++ {
		waits = append(waits, s.starts[i]-s.starts[i-1]-s.takes)
	}
	return waits
}

// decidedWaits returns the waits of a call that fails with err up to n times.
func decidedWaits(n int, err error, opts ...retry.Option) (waits times) {
	loop := retry.NewLoop(context.Background(), opts...)
	for range n {
		wait, stop := loop.Decide(err)
		if stop != nil {
			break
		}
		waits = append(waits, wait)
	}
	return waits
}

// record returns a hook that appends to events.
func record(events *[]retry.Event) func(context.Context, retry.Event) {
	return func(_ context.Context, e retry.Event) { *events = append(*events, e) }
}

// cancelledAt returns a context that is cancelled with errCause after d, or at
// once if d is negative.
func cancelledAt(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithCancelCause(t.Context())
	if d < 0 {
		cancel(errCause)
	} else {
		time.AfterFunc(d, func() { cancel(errCause) })
	}
	return ctx
}

func withDeadline(t *testing.T, ctx context.Context, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(ctx, d)
	t.Cleanup(cancel)
	return ctx
}

// Property tests draw the same cases in every run, unless -rapid.seed is given.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

type number interface {
	~int | ~int64 | ~float64
}

func mean[T number](samples []T) (m float64) {
	for _, x := range samples {
		m += float64(x) / float64(len(samples))
	}
	return m
}

// deviation returns the standard deviation.
func deviation[T number](samples []T) float64 {
	m := mean(samples)
	squares := make([]float64, len(samples))
	for i, x := range samples {
		squares[i] = (float64(x) - m) * (float64(x) - m)
	}
	return math.Sqrt(mean(squares))
}

// percentile returns the least sample that p percent of them do not exceed.
func percentile[T number](samples []T, p int) T {
	return slices.Sorted(slices.Values(samples))[(len(samples)*p+99)/100-1]
}
