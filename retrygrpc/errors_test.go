package retrygrpc_test

import (
	"context"
	"errors"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

func TestHooksSeeTheCodeAsErrorType(t *testing.T) {
	type typed interface {
		error
		ErrorType() string
	}
	for _, c := range []struct {
		name   string
		i      retrygrpc.Interceptor
		code   codes.Code
		want   string
		events int
	}{
		{"retried", idempotent(), codes.Unavailable, "Unavailable", 4},
		{"not retried", idempotent(), codes.NotFound, "NotFound", 1},
		{"permanent", unmarked(), codes.Internal, "Internal", 1},
		{"a code with no name", idempotent(), 99, "Unknown", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachShapeInBubble(t, func(t *testing.T, call shape) {
				var events log[retry.Event]
				conn := memoryServer(t, failing(99, status.Error(c.code, "no"))).connect(c.i)
				require.Error(t, call(t.Context(), conn, retrygrpc.WithOptions(retry.OnRetry(events.hook), retry.OnDone(events.hook))))
				require.Len(t, events.all(), c.events)
				for _, e := range events.all() {
					err, ok := errors.AsType[typed](e.Err)
					require.True(t, ok)
					assert.Equal(t, c.want, err.ErrorType())
				}
			})
		})
	}
}

func TestAFailureThatIsNotRetriedComesBackAsItIs(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		own := errors.New("breaker open")
		conn := memoryServer(t, echo).connect(idempotent(), beneath(func(error) error { return own })...)
		assert.Same(t, own, call(t.Context(), conn))
	})
}

func TestTheEarlierFailureOutlivesAnAttemptThatTheDeadlineCuts(t *testing.T) {
	hedged := idempotent()
	hedged.HedgeAfter = time.Hour
	for name, c := range map[string]struct {
		i         retrygrpc.Interceptor
		deadline  time.Duration
		permanent bool
	}{
		"idempotent":               {idempotent(), time.Minute, false},
		"hedged":                   {hedged, time.Minute, false},
		"unmarked":                 {unmarked(), time.Minute, true},
		"unmarked, AttemptTimeout": {unmarked(retry.AttemptTimeout(time.Minute)), time.Hour, true},
	} {
		t.Run(name, func(t *testing.T) {
			eachShapeInBubble(t, func(t *testing.T, call shape) {
				s := memoryServer(t, func(int, grpc.ServerStream) error {
					<-t.Context().Done()
					return nil
				})
				s.stop()
				var earlier error
				restart := retrygrpc.WithOptions(retry.Fixed(time.Second), retry.OnRetry(func(_ context.Context, e retry.Event) {
					earlier = status.Convert(e.Err).Err()
					s.start()
				}))
				ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
				defer cancel()
				err := call(ctx, s.connect(c.i), restart)

				require.Len(t, s.seen(), 1)
				assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
				assert.ErrorIs(t, err, earlier)
				assert.ErrorContains(t, err, "connection refused")
				assert.Contains(t, status.Convert(err).Message(), "connection refused")
				assert.Equal(t, c.permanent, retry.IsPermanent(err))
			})
		})
	}
}

type cyclicError struct{}

func (cyclicError) Error() string   { return "cyclic" }
func (e cyclicError) Unwrap() error { return e }

type ownStatusError struct{ status *status.Status }

func (e *ownStatusError) Error() string              { return e.status.Message() }
func (e *ownStatusError) GRPCStatus() *status.Status { return e.status }

func TestABrokenErrorFromALaterInterceptorEndsTheCall(t *testing.T) {
	for name, broken := range map[string]error{
		"a nil wrapper":         (*url.Error)(nil),
		"a wrapped nil wrapper": &url.Error{Op: "Get", Err: (*url.Error)(nil)},
		"a nil status":          (*ownStatusError)(nil),
		"a nil *retry.Error":    (*retry.Error)(nil),
		"a cycle":               cyclicError{},
	} {
		t.Run(name, func(t *testing.T) {
			invoke := func(i retrygrpc.Interceptor) error {
				return i.Unary(t.Context(), method, text("hi"), new(message), nil, returning(broken))
			}
			send := func(i retrygrpc.Interceptor) error {
				conn := upServer(t, echo).connect(i, wrapping(func(_ context.Context, s grpc.ClientStream) grpc.ClientStream { return sendFails{s, broken} }))
				return open(t, conn, bidiStream).SendMsg(text("hi"))
			}
			assert.True(t, invoke(hedging()) == broken) //nolint:errorlint // errors.Is would panic or spin
			for _, call := range []func(retrygrpc.Interceptor) error{invoke, send} {
				assert.True(t, call(idempotent()) == broken) //nolint:errorlint // the same
				err := call(unmarked())
				assert.True(t, retry.IsPermanent(err))
				assert.Equal(t, codes.Unknown, status.Code(err))
				assert.NotEmpty(t, err.Error())
			}
		})
	}
}

func TestAFailureBeforeAStreamWasAnsweredIsNoPartOfItsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memoryServer(t, func(n int, s grpc.ServerStream) error {
			if n == 1 {
				return errUnavailable
			}
			_ = s.SendHeader(nil)
			return stall(s)
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		err := streaming(serverStream)(ctx, s.connect(idempotent()))
		assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
		assert.Len(t, s.seen(), 2)
		assert.NotErrorIs(t, err, errUnavailable)
	})
}
