package retrygrpc_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

func TestWhatIsRetried(t *testing.T) {
	exhausted := []codes.Code{codes.ResourceExhausted}
	for _, c := range []struct {
		name       string
		idempotent bool
		codes      []codes.Code
		code       codes.Code
		headers    bool
		attempts   int
		permanent  bool
	}{
		{name: "idempotent, Unavailable", idempotent: true, code: codes.Unavailable, attempts: 3},
		{name: "idempotent, other code", idempotent: true, code: codes.Internal, attempts: 1},
		{name: "idempotent, server's own deadline", idempotent: true, code: codes.DeadlineExceeded, attempts: 1},
		{name: "idempotent, listed code", idempotent: true, codes: exhausted, code: codes.ResourceExhausted, attempts: 3},
		{name: "idempotent, Unavailable not listed", idempotent: true, codes: exhausted, code: codes.Unavailable, attempts: 1},
		{name: "idempotent, after headers", idempotent: true, code: codes.Unavailable, headers: true, attempts: 1},
		{name: "unmarked, Unavailable", code: codes.Unavailable, attempts: 1, permanent: true},
		{name: "unmarked, after headers", code: codes.Unavailable, headers: true, attempts: 1, permanent: true},
		{name: "unmarked, Internal", code: codes.Internal, attempts: 1, permanent: true},
		{name: "unmarked, listed code", codes: exhausted, code: codes.ResourceExhausted, attempts: 1, permanent: true},
		{name: "unmarked, refused", code: codes.Aborted, attempts: 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachShape(t, func(t *testing.T, call shape) {
				failure := status.Error(c.code, "no")
				s := upServer(t, func(n int, s grpc.ServerStream) error {
					if c.headers {
						assert.NoError(t, s.SendHeader(nil))
					}
					return failing(2, failure)(n, s)
				})
				var done log[retry.Event]
				err := call(t.Context(), s.connect(retrygrpc.Interceptor{
					Policy: quick(retry.OnDone(done.hook)), Codes: c.codes,
					Idempotent: func(m string) bool { return m == method && c.idempotent },
				}))

				assert.Len(t, s.seen(), c.attempts)
				require.Len(t, done.all(), 1)
				assert.Equal(t, c.attempts, done.all()[0].Attempt)
				assert.ErrorIs(t, done.all()[0].Err, err)
				if c.attempts > 1 {
					require.NoError(t, err)
					return
				}
				require.ErrorIs(t, err, failure)
				assert.EqualError(t, err, failure.Error())
				assert.Equal(t, "no", status.Convert(err).Message())
				assert.Equal(t, c.permanent, retry.IsPermanent(err))
				assert.False(t, retry.GaveUp(err))
			})
		})
	}
}

func TestUnmarkedMethodRunsOnceWhenTheServerComesUp(t *testing.T) {
	eachShape(t, func(t *testing.T, call shape) {
		s := downServer(t, echo)
		conn := s.connect(unmarked(retry.MaxRetries(math.MaxInt), retry.OnRetry(func(_ context.Context, e retry.Event) {
			if e.Attempt == 3 {
				s.start()
			}
		})))
		require.NoError(t, call(t.Context(), conn))
		assert.Len(t, s.seen(), 1)
	})
}

func TestRestartUnderACall(t *testing.T) {
	restarting := func(t *testing.T) (*server, retry.Option) {
		var s *server
		s = upServer(t, func(n int, stream grpc.ServerStream) error {
			if n == 1 {
				return s.crash(stream)
			}
			return echo(n, stream)
		})
		return s, retry.MustPolicy(retry.MaxElapsed(patience), retry.Forever(), retry.OnRetry(func(context.Context, retry.Event) { s.start() }))
	}
	t.Run("idempotent", func(t *testing.T) {
		eachShape(t, func(t *testing.T, call shape) {
			s, restart := restarting(t)
			require.NoError(t, call(t.Context(), s.connect(idempotent(restart))))
			assert.Len(t, s.seen(), 2)
		})
	})
	t.Run("unmarked, even inside an outer call", func(t *testing.T) {
		eachShape(t, func(t *testing.T, call shape) {
			s, restart := restarting(t)
			conn := s.connect(unmarked(restart))
			err := retry.Do(t.Context(), func(ctx context.Context) error {
				if err := call(ctx, conn); err != nil {
					return fmt.Errorf("pay: %w", err)
				}
				return nil
			}, restart)
			assert.Equal(t, codes.Unavailable, status.Code(err))
			assert.Len(t, s.seen(), 1)
		})
	})
}

func TestDefaultsOutlastTheReconnect(t *testing.T) {
	policies := map[string]*retry.Policy{
		"no policy": nil,
		"a count":   retry.MustPolicy(retry.MaxRetries(3)),
		"a hook":    retry.MustPolicy(retry.OnDone(func(context.Context, retry.Event) {})),
	}
	for name, policy := range policies {
		t.Run(name+", on every draw", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				i := retrygrpc.Interceptor{Policy: policy, Idempotent: always}
				for range 500 {
					start := time.Now()
					err := i.Unary(t.Context(), method, nil, nil, nil, returning(errUnavailable))
					require.ErrorIs(t, err, retry.ErrMaxRetries)
					require.GreaterOrEqual(t, time.Since(start), 1400*time.Millisecond)
				}
			})
		})
	}
	t.Run("against a real channel", func(t *testing.T) {
		s := downServer(t, echo)
		conn := s.connectPlainly(retrygrpc.Interceptor{Policy: retry.MustPolicy(retry.OnRetry(func(context.Context, retry.Event) { s.start() }))})
		start := time.Now()
		require.NoError(t, unary(t.Context(), conn))
		assert.GreaterOrEqual(t, time.Since(start), time.Second, "the channel no longer waits a second")
		assert.Len(t, s.seen(), 1)
	})
}

func TestAScheduleOfOnesOwnKeepsItsJitter(t *testing.T) {
	const sec = time.Second
	for name, c := range map[string]struct {
		option      retry.Option
		least, most time.Duration
	}{
		"Fixed":            {retry.Fixed(sec), sec, sec},
		"Backoff":          {retry.Backoff(func(int) time.Duration { return sec }), sec, sec},
		"Exponential":      {retry.Exponential(sec, sec), 0, sec},
		"a jitter as well": {retry.MustPolicy(retry.Fixed(sec), retry.Jitter(0.5)), sec / 2, sec},
		"no schedule":      {nil, sec / 5, sec / 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var waits []time.Duration
				i := retrygrpc.Interceptor{Idempotent: always, Policy: retry.MustPolicy(c.option, retry.MaxRetries(1),
					retry.OnRetry(func(_ context.Context, e retry.Event) { waits = append(waits, e.Delay) }))}
				for range 500 {
					_ = i.Unary(t.Context(), method, nil, nil, nil, returning(errUnavailable))
				}
				tenth := float64(c.most-c.least) / 10
				assert.InDelta(t, c.least, slices.Min(waits), tenth)
				assert.InDelta(t, c.most, slices.Max(waits), tenth)
			})
		})
	}
}

func returning(err error) grpc.UnaryInvoker {
	return func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return err }
}

func withDetails(t *testing.T, code codes.Code, delays ...time.Duration) *status.Status {
	st, err := status.New(code, "busy").WithDetails(&errdetails.ErrorInfo{Reason: "BUSY"})
	require.NoError(t, err)
	for _, d := range delays {
		st, err = st.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(d)})
		require.NoError(t, err)
	}
	return st
}

func TestGivingUpKeepsTheStatus(t *testing.T) {
	for _, c := range []struct {
		reason   error
		option   retry.Option
		hint     time.Duration
		attempts int
	}{
		{retry.ErrMaxRetries, nil, 0, 4},
		{retry.ErrMaxRetryAfter, nil, 10 * time.Minute, 1},
		{retry.ErrMaxElapsed, retry.MaxElapsed(time.Minute), 2 * time.Minute, 1},
		{retry.ErrBudget, retry.NewBudget(0, 0), 0, 1},
		{context.DeadlineExceeded, retry.Fixed(2 * time.Hour), 0, 1},
	} {
		t.Run(c.reason.Error(), func(t *testing.T) {
			eachShape(t, func(t *testing.T, call shape) {
				want := withDetails(t, codes.Unavailable, c.hint)
				s := upServer(t, failing(99, want.Err()))
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				err := call(ctx, s.connect(idempotent(c.option)))

				got, ok := status.FromError(err)
				require.True(t, ok)
				assert.True(t, proto.Equal(want.Proto(), got.Proto()), "got %v", got.Proto())
				assert.ErrorIs(t, err, c.reason)
				assert.ErrorIs(t, err, want.Err())
				assert.ErrorContains(t, err, c.reason.Error())
				assert.True(t, retry.GaveUp(err))
				assert.False(t, retry.IsPermanent(err))
				assert.Len(t, s.seen(), c.attempts)
			})
		})
	}
}

func TestConditionsSeeTheStatusAndOnlyNarrow(t *testing.T) {
	eachShape(t, func(t *testing.T, call shape) {
		s := upServer(t, failing(99, errUnavailable))
		var asked log[string]
		err := call(t.Context(), s.connect(idempotent(retry.If(func(err error) bool {
			asked.add(status.Convert(err).Message())
			return false
		}))))
		assert.IsType(t, errUnavailable, err)
		assert.Equal(t, []string{"come back later"}, asked.all())

		require.Error(t, call(t.Context(), s.connect(unmarked(retry.If(func(error) bool { return true })))))
		assert.Len(t, s.seen(), 2)
	})
}

func TestHints(t *testing.T) {
	const ms, stop = time.Millisecond, -1
	for _, c := range []struct {
		name     string
		pushback []string
		info     []time.Duration
		wait     time.Duration
	}{
		{"none", nil, nil, ms},
		{"pushback", []string{"25"}, nil, 25 * ms},
		{"pushback of zero", []string{"0"}, nil, ms},
		{"negative pushback", []string{"-1"}, nil, stop},
		{"empty pushback", []string{""}, nil, stop},
		{"pushback in words", []string{"soon"}, nil, stop},
		{"fractional pushback", []string{"1.5"}, nil, stop},
		{"pushback past 32 bits", []string{"2147483648"}, nil, stop},
		{"repeated pushback", []string{"1", "1"}, nil, stop},
		{"RetryInfo", nil, []time.Duration{20 * ms}, 20 * ms},
		{"negative RetryInfo", nil, []time.Duration{-time.Hour}, ms},
		{"the longest RetryInfo", []string{"5"}, []time.Duration{20 * ms, 10 * ms}, 20 * ms},
		{"the longer pushback", []string{"30"}, []time.Duration{20 * ms}, 30 * ms},
		{"stop over RetryInfo", []string{"-1"}, []time.Duration{20 * ms}, stop},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachShape(t, func(t *testing.T, call shape) {
				failure := withDetails(t, codes.Unavailable, c.info...).Err()
				s := upServer(t, func(n int, s grpc.ServerStream) error {
					s.SetTrailer(metadata.MD{"grpc-retry-pushback-ms": c.pushback})
					return failing(1, failure)(n, s)
				})
				var retries log[retry.Event]
				start := time.Now()
				err := call(t.Context(), s.connect(idempotent(retry.OnRetry(retries.hook))))
				if c.wait == stop {
					assert.ErrorIs(t, err, failure)
					assert.True(t, retry.IsPermanent(err))
					assert.Len(t, s.seen(), 1)
					return
				}
				require.NoError(t, err)
				require.Len(t, retries.all(), 1)
				assert.Equal(t, c.wait, retries.all()[0].Delay)
				assert.GreaterOrEqual(t, time.Since(start), c.wait)
			})
		})
	}
}

func TestHintsNeverPermitARetry(t *testing.T) {
	eachShape(t, func(t *testing.T, call shape) {
		for code, i := range map[codes.Code]retrygrpc.Interceptor{codes.Unavailable: unmarked(), codes.ResourceExhausted: idempotent()} {
			failure := withDetails(t, code, time.Millisecond).Err()
			s := upServer(t, func(_ int, s grpc.ServerStream) error {
				s.SetTrailer(metadata.Pairs("grpc-retry-pushback-ms", "1"))
				return failure
			})
			assert.ErrorIs(t, call(t.Context(), s.connect(i)), failure)
			assert.Len(t, s.seen(), 1)
		}
	})
}

func TestAttemptsHeader(t *testing.T) {
	const key = "grpc-previous-rpc-attempts"
	eachShape(t, func(t *testing.T, call shape) {
		for _, c := range []struct {
			md   metadata.MD
			want [][]string
		}{
			{nil, [][]string{nil, {"1"}, {"2"}}},
			{metadata.Pairs("tenant", "a", key, "7"), [][]string{{"7"}, {"1"}, {"2"}}}, // as a proxy forwards it
		} {
			s := upServer(t, failing(2, errUnavailable))
			ctx := t.Context()
			if c.md != nil {
				ctx = metadata.NewOutgoingContext(ctx, c.md)
			}
			require.NoError(t, call(ctx, s.connect(idempotent())))
			var got [][]string
			for _, md := range s.seen() {
				got = append(got, md[key])
				assert.Equal(t, c.md["tenant"], md["tenant"])
			}
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.want[0], c.md[key], "the caller's metadata changed")
		}
	})
}

func TestEndOfTheContext(t *testing.T) {
	cause := errors.New("shutting down")
	for name, i := range map[string]retrygrpc.Interceptor{"idempotent": idempotent(), "unmarked": unmarked()} {
		t.Run(name+", cancelled beforehand", func(t *testing.T) {
			eachShape(t, func(t *testing.T, call shape) {
				s := upServer(t, echo)
				ctx, cancel := context.WithCancel(t.Context())
				cancel()
				err := call(ctx, s.connect(i))
				assert.Equal(t, codes.Canceled, status.Code(err))
				assert.ErrorIs(t, err, context.Canceled)
				assert.Empty(t, s.seen())
			})
		})
		t.Run(name+", cancelled in an attempt", func(t *testing.T) {
			eachShape(t, func(t *testing.T, call shape) {
				ctx, cancel := context.WithCancelCause(t.Context())
				s := upServer(t, func(_ int, s grpc.ServerStream) error {
					cancel(cause)
					return stall(s)
				})
				err := call(ctx, s.connect(i))
				assert.Equal(t, codes.Canceled, status.Code(err))
				assert.ErrorIs(t, err, context.Canceled)
				assert.ErrorIs(t, err, cause)
				assert.Equal(t, name == "unmarked", retry.IsPermanent(err))
			})
		})
		t.Run(name+", expired in an attempt", func(t *testing.T) {
			eachShape(t, func(t *testing.T, call shape) {
				s := upServer(t, func(_ int, s grpc.ServerStream) error { return stall(s) })
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
				defer cancel()
				err := call(ctx, s.connect(i))
				assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.LessOrEqual(t, len(s.seen()), 1)
			})
		})
	}
	t.Run("cancelled in a wait", func(t *testing.T) {
		eachShape(t, func(t *testing.T, call shape) {
			s := upServer(t, failing(99, errUnavailable))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := call(ctx, s.connect(idempotent(retry.Fixed(time.Hour), retry.OnRetry(func(context.Context, retry.Event) { cancel() }))))
			assert.Equal(t, codes.Canceled, status.Code(err))
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, errUnavailable)
			assert.Len(t, s.seen(), 1)
		})
	})
}

func TestAttemptTimeout(t *testing.T) {
	// On a busy machine any attempt may time out, so these allow any number.
	limit := retry.MustPolicy(retry.AttemptTimeout(100*time.Millisecond), retry.Forever(), retry.MaxElapsed(patience))
	stallFirst := func(n int, s grpc.ServerStream) error {
		if n == 1 {
			return stall(s)
		}
		return echo(n, s)
	}
	t.Run("idempotent is retried", func(t *testing.T) {
		eachShape(t, func(t *testing.T, call shape) {
			s := upServer(t, stallFirst)
			require.NoError(t, call(t.Context(), s.connect(idempotent(limit))))
			assert.GreaterOrEqual(t, len(s.seen()), 2)
		})
	})
	t.Run("unmarked is not", func(t *testing.T) {
		eachShape(t, func(t *testing.T, call shape) {
			s := upServer(t, stallFirst)
			err := call(t.Context(), s.connect(unmarked(limit)))
			assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
			assert.True(t, retry.IsPermanent(err))
			assert.LessOrEqual(t, len(s.seen()), 1)
		})
	})
	t.Run("unless it was still waiting for a connection", func(t *testing.T) {
		eachShape(t, func(t *testing.T, call shape) {
			conn := downServer(t, echo).connect(unmarked(retry.AttemptTimeout(5 * time.Millisecond)))
			err := call(t.Context(), conn, grpc.WaitForReady(true))
			assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
			assert.ErrorIs(t, err, retry.ErrMaxRetries)
		})
	})
}

func TestCallersOptionsDescribeTheLastAttempt(t *testing.T) {
	type results struct {
		header, trailer metadata.MD
		peer            peer.Peer
		finished        log[error]
	}
	run := func(t *testing.T, call shape, conn *grpc.ClientConn) (*results, error) {
		r := new(results)
		err := call(t.Context(), conn, grpc.Header(&r.header), grpc.Trailer(&r.trailer), grpc.Peer(&r.peer),
			grpc.OnFinish(r.finished.add), grpc.StaticMethod(), grpc.MaxCallRecvMsgSize(99), grpc.MaxCallSendMsgSize(99))
		assert.Equal(t, []error{err}, r.finished.all())
		return r, err
	}
	numbered := func(n int, s grpc.ServerStream) error {
		s.SetTrailer(metadata.Pairs("n", fmt.Sprint(n)))
		if n == 1 {
			return errUnavailable
		}
		return errors.Join(s.SetHeader(metadata.Pairs("n", fmt.Sprint(n))), echo(n, s))
	}
	eachShape(t, func(t *testing.T, call shape) {
		s := upServer(t, numbered)
		for _, c := range []struct {
			i retrygrpc.Interceptor
			n string
		}{{idempotent(), "2"}, {unmarked(), "3"}} {
			r, err := run(t, call, s.connect(c.i))
			require.NoError(t, err)
			assert.Equal(t, []string{c.n}, r.header["n"])
			assert.Equal(t, []string{c.n}, r.trailer["n"])
			assert.NotNil(t, r.peer.Addr)
		}

		s = upServer(t, numbered)
		r, err := run(t, call, s.connectUntilRetry())
		require.ErrorContains(t, err, "connection refused")
		assert.Nil(t, r.trailer)
		assert.Nil(t, r.peer.Addr)
	})
}
