// This program uses retrygrpc, as an installed dependency.
package main

import (
	"context"
	"log"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

func main() {
	interceptor := retrygrpc.Interceptor{Policy: retry.MustPolicy(retry.Fixed(0)), Idempotent: func(string) bool { return true }}
	attempts := 0
	err := interceptor.Unary(context.Background(), "/shop.Orders/Get", nil, nil, nil,
		func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
			attempts++
			return status.Error(codes.Unavailable, "down")
		})
	if attempts != 6 || status.Code(err) != codes.Unavailable {
		log.Fatalf("%d attempts gave %v", attempts, err)
	}
}
