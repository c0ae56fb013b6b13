package retrygrpc_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

func TestAPushbackThatSaysStopIsPermanentOnAnyCode(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		for _, i := range []retrygrpc.Interceptor{idempotent(), unmarked()} {
			for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
				for _, headers := range []bool{false, true} {
					s := memoryServer(t, func(_ int, s grpc.ServerStream) error {
						if headers {
							assert.NoError(t, s.SendHeader(nil))
						}
						s.SetTrailer(metadata.Pairs("grpc-retry-pushback-ms", "-1"))
						return status.Error(code, "go away")
					})
					conn := s.connect(i)
					err := retry.Do(t.Context(), func(ctx context.Context) error { return call(ctx, conn) })
					assert.Equal(t, code, status.Code(err))
					assert.Len(t, s.seen(), 1, "%v, after headers: %v", code, headers)
				}
			}
		}
	})
}

func TestARefusalFromALaterInterceptorAfterSuccessIsPermanent(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		s := memoryServer(t, echo)
		conn := s.connect(unmarked(), beneath(func(error) error { return status.Error(codes.InvalidArgument, "bad reply") })...)
		err := retry.Do(t.Context(), func(ctx context.Context) error { return call(ctx, conn) })
		assert.Equal(t, codes.InvalidArgument, status.Code(err))
		assert.Len(t, s.seen(), 1)
	})
}

func TestAnOuterCallThatReturnsSendMsgsErrorDoesNotRepeatAnUpload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memoryServer(t, failingAfter([]int{2}, echo))
		conn := s.connect(unmarked())
		err := retry.Do(t.Context(), func(context.Context) error {
			stream := open(t, conn, clientStream)
			for {
				if err := stream.SendMsg(text("pay")); err != nil {
					return err
				}
				synctest.Wait()
			}
		})
		assert.ErrorIs(t, err, io.EOF)
		assert.Equal(t, codes.Unavailable, status.Code(err))
		assert.Len(t, s.seen(), 1)
	})
}

func TestAnOuterCallsTimeoutDoesNotRepeatACall(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		s := memoryServer(t, func(_ int, s grpc.ServerStream) error { return stall(s) })
		conn := s.connect(retrygrpc.Interceptor{})
		err := retry.Do(t.Context(), func(ctx context.Context) error { return call(ctx, conn) }, retry.AttemptTimeout(time.Second))
		assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
		assert.Len(t, s.seen(), 1)
	})
}

func TestDefaultRetriesDoNotMultiply(t *testing.T) {
	i := retrygrpc.Interceptor{Idempotent: always}
	t.Run("inside a default Do", func(t *testing.T) {
		eachShapeInBubble(t, func(t *testing.T, call shape) {
			s := memoryServer(t, failing(99, errUnavailable))
			conn := s.connect(i)
			err := retry.Do(t.Context(), func(ctx context.Context) error { return call(ctx, conn) })
			assert.ErrorIs(t, err, retry.ErrMaxRetries)
			assert.Equal(t, "come back later", status.Convert(err).Message())
			assert.Len(t, s.seen(), 6)
		})
	})
	t.Run("but a call that made no retry is retried from outside", func(t *testing.T) {
		eachShapeInBubble(t, func(t *testing.T, call shape) {
			conn := memoryServer(t, failing(3, errUnavailable)).connect(idempotent(retry.MaxRetries(0)))
			assert.NoError(t, retry.Do(t.Context(), func(ctx context.Context) error { return call(ctx, conn) }))
		})
	})
	t.Run("over a second Interceptor", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := memoryServer(t, failing(99, errUnavailable))
			assert.ErrorIs(t, unary(t.Context(), s.connect(i, grpc.WithChainUnaryInterceptor(i.Unary))), retry.ErrMaxRetries)
			assert.Len(t, s.seen(), 6)
		})
	})
	t.Run("over a service config", func(t *testing.T) {
		eachShapeInBubble(t, func(t *testing.T, call shape) {
			s := memoryServer(t, failing(99, errUnavailable))
			err := call(t.Context(), s.connect(i, ownRetries))
			assert.Equal(t, codes.Unavailable, status.Code(err))
			assert.Len(t, s.seen(), 5)
		})
	})
}
