package faults

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	grpcretry "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/retry/retry/retrygrpc"
)

// An unavailable service fails every RPC, a stream after its first response.
type unavailable struct {
	health.UnimplementedHealthServer
	pushback string

	mu       sync.Mutex
	arrivals []time.Time
}

func (u *unavailable) fail() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.arrivals = append(u.arrivals, time.Now())
	return status.Error(codes.Unavailable, "overloaded")
}

func (u *unavailable) Check(ctx context.Context, _ *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	if err := grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", u.pushback)); err != nil {
		return nil, err
	}
	return nil, u.fail()
}

func (u *unavailable) Watch(_ *health.HealthCheckRequest, stream health.Health_WatchServer) error {
	if err := stream.Send(&health.HealthCheckResponse{}); err != nil {
		return err
	}
	return u.fail()
}

// dial serves u over a connection in memory, which lets virtual time run.
func (u *unavailable) dial(t *testing.T, retries grpc.DialOption) health.HealthClient {
	listener, server := bufconn.Listen(1<<16), grpc.NewServer()
	health.RegisterHealthServer(server, u)
	go func() { _ = server.Serve(listener) }() // until Stop
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///memory", retries, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return health.NewHealthClient(conn)
}

// pushBack makes a call that is answered with pushback, and returns when its
// attempts arrived.
func pushBack(t *testing.T, retries grpc.DialOption, pushback string) []time.Time {
	service := unavailable{pushback: pushback}
	_, err := service.dial(t, retries).Check(t.Context(), &health.HealthCheckRequest{})
	require.Equal(t, codes.Unavailable, status.Code(err))
	service.mu.Lock()
	defer service.mu.Unlock()
	return service.arrivals
}

func TestGRPC(t *testing.T) {
	table := newTable(t, "faults-grpc", "retry", "middleware", "failsafe", "grpc-go's service config")
	ours := &retrygrpc.Interceptor{Idempotent: func(string) bool { return true }}
	builtIn := sound("grpc-go's service config", "", grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
		"maxAttempts": 3, "initialBackoff": "0.1s", "maxBackoff": "1s", "backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`))
	unary := []trial[grpc.DialOption]{
		sound("retry", "", grpc.WithUnaryInterceptor(ours.Unary)),
		faulty("middleware", "", grpc.WithUnaryInterceptor(grpcretry.UnaryClientInterceptor(grpcretry.WithMax(3)))),
		faulty("failsafe", "", grpc.WithUnaryInterceptor(failsafegrpc.NewUnaryClientInterceptor(failsafegrpc.NewRetryPolicyBuilder[any]().Build()))),
		builtIn,
	}

	row(t, table, "Pushback asks for 5 s. The retry comes",
		virtually(func(t *testing.T, retries grpc.DialOption) finding {
			arrivals := pushBack(t, retries, "5000")
			require.Greater(t, len(arrivals), 1)
			if arrivals[1].Sub(arrivals[0]) < 5*time.Second {
				return found(true, "too soon")
			}
			return found(false, "after it")
		}), unary...)

	row(t, table, "Pushback forbids a retry. Attempts",
		virtually(func(t *testing.T, retries grpc.DialOption) finding {
			attempts := len(pushBack(t, retries, "-1"))
			return found(attempts != 1, "%d", attempts)
		}), unary...)

	// failsafe has no interceptor for streams.
	row(t, table, "A stream fails after its first response. Times that the caller gets that response",
		virtually(func(t *testing.T, retries grpc.DialOption) finding {
			stream, err := new(unavailable).dial(t, retries).Watch(t.Context(), &health.HealthCheckRequest{})
			require.NoError(t, err)
			const enough = 100
			for responses := range enough {
				if _, err := stream.Recv(); err != nil {
					require.Equal(t, codes.Unavailable, status.Code(err))
					return found(responses != 1, "%d", responses)
				}
			}
			return found(true, "%d, and it goes on", enough)
		}),
		sound("retry", "", grpc.WithStreamInterceptor(ours.Stream)),
		faulty("middleware", "", grpc.WithStreamInterceptor(grpcretry.StreamClientInterceptor(grpcretry.WithMax(3)))),
		builtIn,
	)
}
