package retrygrpc_test

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

var (
	errDropped = status.Error(codes.Unavailable, "shedding load")
	shedding   = grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"shedding": {}}]}`)
)

func init() { balancer.Register(base.NewBalancerBuilder("shedding", sheddingPicker{}, base.Config{})) }

// A sheddingPicker drops the picks of a call that its context's dropper chooses.
type sheddingPicker struct{ ready balancer.SubConn }

type dropper struct {
	picks atomic.Int32
	from  int32 // the first pick to drop, from 1
}

type dropperKey struct{}

func dropFrom(ctx context.Context, pick int32) (context.Context, *dropper) {
	d := &dropper{from: pick}
	return context.WithValue(ctx, dropperKey{}, d), d
}

func (sheddingPicker) Build(info base.PickerBuildInfo) balancer.Picker {
	for ready := range info.ReadySCs {
		return sheddingPicker{ready}
	}
	return base.NewErrPicker(balancer.ErrNoSubConnAvailable)
}

func (p sheddingPicker) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	if d, ok := info.Ctx.Value(dropperKey{}).(*dropper); ok && d.picks.Add(1) >= d.from {
		return balancer.PickResult{}, errDropped
	}
	return balancer.PickResult{SubConn: p.ready}, nil
}

func TestALoadBalancersDropIsNotRetried(t *testing.T) {
	for name, i := range map[string]retrygrpc.Interceptor{"idempotent": idempotent(), "unmarked": unmarked()} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, func(t *testing.T, call shape) {
				ctx, d := dropFrom(t.Context(), 1)
				err := call(ctx, upServer(t, echo).connect(i, shedding))
				assert.Equal(t, errDropped, err)
				assert.EqualValues(t, 1, d.picks.Load())
			})
		})
	}
}

func TestAFailedDialIsNoDropOnceTheServerIsBack(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		s := memoryServer(t, echo)
		s.stop()
		conn := s.connect(unmarked(), append(beneath(func(err error) error {
			s.start()
			time.Sleep(time.Second) // the ClientConn is Ready before we see the failure
			return err
		}), shedding)...)
		assert.NoError(t, call(t.Context(), conn))
	})
}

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
