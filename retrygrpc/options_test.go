package retrygrpc_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

func TestIdempotentMarksOneCall(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		s := memoryServer(t, failing(99, errUnavailable))
		conn := s.connect(retrygrpc.Interceptor{Idempotent: func(string) bool { return false }})
		assert.ErrorIs(t, call(t.Context(), conn, retrygrpc.Idempotent()), retry.ErrMaxRetries)
		assert.Len(t, s.seen(), 6)

		assert.True(t, retry.IsPermanent(call(t.Context(), conn)))
		assert.Len(t, s.seen(), 7)
	})
}

func TestWithOptionsChangesOnlyWhatItNamesForOneCall(t *testing.T) {
	with := retrygrpc.WithOptions
	for name, c := range map[string]struct {
		dial, call []grpc.CallOption
		attempts   int
		wait       time.Duration
	}{
		"nothing":            {nil, []grpc.CallOption{with()}, 4, time.Millisecond},
		"a count":            {nil, []grpc.CallOption{with(retry.MaxRetries(1))}, 2, time.Millisecond},
		"a schedule":         {nil, []grpc.CallOption{with(retry.Fixed(time.Hour))}, 4, time.Hour},
		"a condition":        {nil, []grpc.CallOption{with(retry.If(unreachable))}, 1, 0},
		"several, in order":  {nil, []grpc.CallOption{with(retry.MaxRetries(9), retry.Fixed(time.Hour)), with(retry.MaxRetries(1))}, 2, time.Hour},
		"over a dial option": {[]grpc.CallOption{with(retry.MaxRetries(9), retry.Fixed(time.Hour))}, []grpc.CallOption{with(retry.MaxRetries(2))}, 3, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			eachShapeInBubble(t, func(t *testing.T, call shape) {
				s := memoryServer(t, failing(99, errUnavailable))
				var done log[retry.Event]
				i := idempotent(retry.OnDone(done.hook))
				require.ErrorIs(t, call(t.Context(), s.connect(i, grpc.WithDefaultCallOptions(c.dial...)), c.call...), errUnavailable)
				assert.Len(t, s.seen(), c.attempts)
				require.Len(t, done.all(), 1)
				assert.Equal(t, time.Duration(c.attempts-1)*c.wait, done.all()[0].Elapsed)

				require.ErrorIs(t, call(t.Context(), s.connect(i)), errUnavailable)
				assert.Len(t, s.seen(), c.attempts+4)
			})
		})
	}
}

func TestAScheduleForOneCallKeepsItsOwnJitter(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		conn := memoryServer(t, failing(99, errUnavailable)).connect(retrygrpc.Interceptor{Idempotent: always})
		start := time.Now()
		require.ErrorIs(t, call(t.Context(), conn, retrygrpc.WithOptions(retry.Fixed(time.Second))), retry.ErrMaxRetries)
		assert.Equal(t, 5*time.Second, time.Since(start))
	})
}

func TestWithOptionsCannotMakeACallRepeatable(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		s := memoryServer(t, failing(99, errUnavailable))
		err := call(t.Context(), s.connect(unmarked()), retrygrpc.WithOptions(retry.Forever(), retry.If(func(error) bool { return true })))
		assert.True(t, retry.IsPermanent(err))
		assert.Len(t, s.seen(), 1)
	})
}

func TestAnInvalidOptionMakesNoAttempt(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		s := memoryServer(t, echo)
		var finished log[error]
		err := call(t.Context(), s.connect(unmarked()), retrygrpc.WithOptions(), retrygrpc.WithOptions(retry.MaxRetries(-1)),
			retrygrpc.WithOptions(retry.MaxRetries(1)), grpc.OnFinish(finished.add))
		assert.ErrorIs(t, err, retry.ErrInvalid)
		assert.ErrorContains(t, err, "MaxRetries(-1)")
		assert.Equal(t, []error{err}, finished.all())
		assert.Empty(t, s.seen())
	})
}

func TestOptionsDoNothingWithoutTheInterceptor(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		s := memoryServer(t, failing(1, errUnavailable))
		assert.ErrorIs(t, call(t.Context(), s.connectBare(), retrygrpc.Idempotent(), retrygrpc.WithOptions(retry.Forever())), errUnavailable)
	})
}

func TestALaterInterceptorKeepsOnlyItsOwnCallsOptions(t *testing.T) {
	var kept [][]grpc.CallOption
	keep := func(_ context.Context, _ string, _, _ any, _ *grpc.ClientConn, opts ...grpc.CallOption) error {
		kept = append(kept, append(opts, grpc.CallAuthority("appended")))
		return nil
	}
	given := [][]grpc.CallOption{nil, {grpc.StaticMethod()}, {grpc.CallAuthority("a")}, {grpc.StaticMethod(), grpc.CallAuthority("b")}, nil}
	for _, opts := range given {
		require.NoError(t, unmarked().Unary(t.Context(), method, nil, nil, nil, keep, opts...))
	}
	require.NoError(t, idempotent().Unary(t.Context(), method, nil, nil, nil, keep))
	for n, opts := range append(given, nil) {
		var got []grpc.CallOption
		for _, o := range kept[n][:len(kept[n])-1] {
			switch o.(type) {
			case grpc.StaticMethodCallOption, grpc.AuthorityOverrideCallOption:
				got = append(got, o)
			}
		}
		assert.Equal(t, opts, got)
	}
}
