package retrygrpc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

var creds = grpc.WithTransportCredentials(insecure.NewCredentials())

func Example() {
	target, stop := serve(func(_ int, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		fmt.Println("server:", method)
		return errUnavailable
	})
	defer stop()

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

func ExampleWithOptions() {
	client, stop := healthClient(retrygrpc.Interceptor{}, func(n int, stream grpc.ServerStream) error {
		if n == 1 {
			return errUnavailable
		}
		return stream.SendMsg(serving)
	})
	defer stop()
	ctx, request := context.Background(), new(pb.HealthCheckRequest)

	reply, err := client.Check(ctx, request,
		retrygrpc.Idempotent(),
		retrygrpc.WithOptions(retry.MaxElapsed(time.Minute)))
	fmt.Println(reply.GetStatus(), err)
	// Output: SERVING <nil>
}

func ExampleInterceptor_hedging() {
	retries := retrygrpc.Interceptor{HedgeAfter: 50 * time.Millisecond}

	client, stop := healthClient(retries, func(n int, stream grpc.ServerStream) error {
		if n == 1 {
			return stall(stream)
		}
		return stream.SendMsg(serving)
	})
	defer stop()
	reply, err := client.Check(context.Background(), new(pb.HealthCheckRequest), retrygrpc.Idempotent())
	fmt.Println(reply.GetStatus(), err)
	// Output: SERVING <nil>
}

// A stream that breaks after its first message is reopened with retry.Seq.
func Example_reconnect() {
	client, stop := healthClient(retrygrpc.Interceptor{}, func(n int, stream grpc.ServerStream) error {
		if err := stream.SendMsg(serving); err != nil || n == 2 {
			return err
		}
		return errUnavailable
	})
	defer stop()
	ctx, request := context.Background(), new(pb.HealthCheckRequest)

	type Update = *pb.HealthCheckResponse
	watch := func(ctx context.Context, _ *Update) iter.Seq2[Update, error] { // resume from the last update here
		return func(yield func(Update, error) bool) {
			stream, err := client.Watch(ctx, request, retrygrpc.Idempotent())
			for err == nil {
				var update Update
				if update, err = stream.Recv(); err == nil && !yield(update, nil) {
					return
				}
			}
			if !errors.Is(err, io.EOF) {
				yield(nil, err)
			}
		}
	}
	unavailable := func(err error) bool { return status.Code(err) == codes.Unavailable }
	for update, err := range retry.Seq(ctx, watch, retry.Forever(), retry.If(unavailable)) {
		fmt.Println(update.GetStatus(), err)
	}
	// Output:
	// SERVING <nil>
	// SERVING <nil>
}

var serving = &pb.HealthCheckResponse{Status: pb.HealthCheckResponse_SERVING}

// serve starts a server that gives every call to handle.
func serve(handle handler) (target string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	var attempts atomic.Int32
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		return handle(int(attempts.Add(1)), stream)
	}))
	go func() { _ = server.Serve(listener) }()
	return "passthrough:///" + listener.Addr().String(), server.Stop
}

func healthClient(retries retrygrpc.Interceptor, handle handler) (client pb.HealthClient, stop func()) {
	target, stopServer := serve(handle)
	conn, err := grpc.NewClient(target, creds, grpc.WithUnaryInterceptor(retries.Unary), grpc.WithStreamInterceptor(retries.Stream))
	if err != nil {
		panic(err)
	}
	return pb.NewHealthClient(conn), func() {
		_ = conn.Close()
		stopServer()
	}
}
