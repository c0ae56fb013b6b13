package bench

import (
	"context"
	"net"
	"testing"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/retry/retry/retrygrpc"
)

// compareInterceptors runs a benchmark with each library. The middleware retries
// every method alike, whereas retrygrpc also watches whether an attempt was sent,
// its trailer and an idempotent one's headers, and reports to a pacer.
func compareInterceptors(b *testing.B, run func(*testing.B, grpc.UnaryClientInterceptor)) {
	for _, method := range []struct {
		name       string
		idempotent func(string) bool
	}{{"unmarked", nil}, {"idempotent", func(string) bool { return true }}} {
		for _, c := range []struct {
			lib       string
			intercept grpc.UnaryClientInterceptor
		}{
			{"bare", func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) error {
				return invoker(ctx, method, req, reply, cc, opts...)
			}},
			{"retry", retrygrpc.Interceptor{Idempotent: method.idempotent}.Unary},
			{"middleware", middleware.UnaryClientInterceptor(middleware.WithMax(6))},
		} {
			b.Run("method="+method.name+"/lib="+c.lib, func(b *testing.B) {
				b.ReportAllocs()
				run(b, c.intercept)
			})
		}
	}
}

func BenchmarkGRPCNoOpInvoker(b *testing.B) {
	compareInterceptors(b, func(b *testing.B, intercept grpc.UnaryClientInterceptor) {
		attempts := 0
		invoker := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
			attempts++
			return nil
		}
		ctx, opts := b.Context(), []grpc.CallOption{grpc.StaticMethod()} // as generated code passes
		for b.Loop() {
			if err := intercept(ctx, grpc_health_v1.Health_Check_FullMethodName, nil, nil, nil, invoker, opts...); err != nil {
				b.Fatal(err)
			}
		}
		require.Equal(b, b.N, attempts)
	})
}

func BenchmarkGRPCLoopback(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	compareInterceptors(b, func(b *testing.B, intercept grpc.UnaryClientInterceptor) {
		conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(),
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(intercept))
		require.NoError(b, err)
		defer conn.Close()
		client, request := grpc_health_v1.NewHealthClient(conn), new(grpc_health_v1.HealthCheckRequest)
		_, err = client.Check(b.Context(), request) // connects
		require.NoError(b, err)
		for b.Loop() {
			if _, err := client.Check(b.Context(), request); err != nil {
				b.Fatal(err)
			}
		}
	})
}
