package retrygrpc_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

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
	err   error
}

type dropperKey struct{}

func dropFrom(ctx context.Context, pick int32) (context.Context, *dropper) {
	d := &dropper{from: pick, err: errDropped}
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
		return balancer.PickResult{}, d.err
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

// lateToken is per-RPC credentials that fail the first time.
type lateToken struct{ asked atomic.Bool }

func (*lateToken) RequireTransportSecurity() bool { return false }

func (c *lateToken) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if !c.asked.Swap(true) {
		return nil, status.Error(codes.Unavailable, "credentials: failed to fetch ID token")
	}
	return map[string]string{"authorization": "Bearer x"}, nil
}

func TestCredentialsThatFailToGetATokenAreNoDrop(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		assert.NoError(t, call(t.Context(), memoryServer(t, echo).connect(unmarked(), grpc.WithPerRPCCredentials(new(lateToken)))))
	})
}

// The messages are grpc-go's. A picker drops a call by failing it with a status.
func TestOfTheFailedPicksOnAReadyConnectionOnlyDropsEndTheCall(t *testing.T) {
	for err, picks := range map[error]int{
		status.Error(codes.Unavailable, "RPC is dropped"):                                 1,
		status.Error(codes.Unavailable, "request dropped by grpclb"):                      1,
		status.Error(codes.Unavailable, "max requests 9 exceeded on service auth-tokens"): 1,

		errors.New("produced zero addresses"):                             4,
		errors.New("no children to pick from"):                            4,
		errors.New("weighted-target: no targets to pick from"):            4,
		errors.New("pickfirst: health check failure: NOT_SERVING"):        4,
		errors.New("no priority is provided, all priorities are removed"): 4,
		errors.New("[xDS node id: a]: resource not found"):                4,
		errors.New("RLS call throttled at client side"):                   4,
	} {
		t.Run(err.Error(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, d := dropFrom(t.Context(), 1)
				d.err = err
				assert.Equal(t, codes.Unavailable, status.Code(unary(ctx, memoryServer(t, echo).connect(unmarked(), shedding))))
				assert.EqualValues(t, picks, d.picks.Load())
			})
		})
	}
}
