package retrygrpc_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

func Example() {
	target, stop := overloadedServer()
	defer stop()
	creds := grpc.WithTransportCredentials(insecure.NewCredentials())

	retries := retrygrpc.Interceptor{
		Policy: retry.MustPolicy(retry.MaxRetries(3), retry.AttemptTimeout(10*time.Second)),
		Idempotent: func(method string) bool {
			return strings.HasPrefix(method, "/shop.Orders/Get")
		},
	}
	conn, err := grpc.NewClient(target, creds,
		grpc.WithUnaryInterceptor(retries.Unary),
		grpc.WithStreamInterceptor(retries.Stream))
	if err != nil {
		panic(err)
	}
	defer conn.Close()

	for _, method := range []string{"/shop.Orders/GetOrder", "/shop.Orders/Pay"} {
		err := conn.Invoke(context.Background(), method, new(emptypb.Empty), new(emptypb.Empty))
		fmt.Println(status.Code(err), status.Convert(err).Message())
		switch {
		case errors.Is(err, retry.ErrMaxRetries):
			fmt.Println("every attempt failed")
		case retry.IsPermanent(err):
			fmt.Println("not to be repeated: it may have taken effect")
		}
	}
	// Output:
	// server: /shop.Orders/GetOrder
	// server: /shop.Orders/GetOrder
	// server: /shop.Orders/GetOrder
	// server: /shop.Orders/GetOrder
	// Unavailable come back later
	// every attempt failed
	// server: /shop.Orders/Pay
	// Unavailable come back later
	// not to be repeated: it may have taken effect
}

// overloadedServer answers every call with Unavailable.
func overloadedServer() (target string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		fmt.Println("server:", method)
		return errUnavailable
	}))
	go func() { _ = server.Serve(listener) }()
	return "passthrough:///" + listener.Addr().String(), server.Stop
}
