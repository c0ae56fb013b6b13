package retrygrpc_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

// These time the interceptor alone. The module bench compares it with its peers.

func BenchmarkCallOptions(b *testing.B) {
	b.ReportAllocs()
	invoker := returning(nil)
	for b.Loop() {
		err := retrygrpc.Interceptor{}.Unary(b.Context(), method, nil, nil, nil, invoker,
			grpc.StaticMethod(), retrygrpc.Idempotent(), retrygrpc.WithOptions(retry.MaxRetries(3)))
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkHedgedSuccess(b *testing.B) {
	for _, size := range []int{16, 1 << 20} {
		b.Run(fmt.Sprint("bytes=", size), func(b *testing.B) {
			b.ReportAllocs()
			i, invoker := retrygrpc.Interceptor{Idempotent: always, HedgeAfter: time.Hour}, returning(nil)
			req, reply := text(strings.Repeat("x", size)), new(message)
			for b.Loop() {
				if err := i.Unary(b.Context(), method, req, reply, nil, invoker); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// An endlessStream takes and gives any number of messages at once.
type endlessStream struct{ grpc.ClientStream }

func (endlessStream) Header() (metadata.MD, error) { return metadata.MD{}, nil }
func (endlessStream) SendMsg(any) error            { return nil }
func (endlessStream) RecvMsg(any) error            { return nil }

func BenchmarkStreamMessage(b *testing.B) {
	b.ReportAllocs()
	stream, err := idempotent().Stream(b.Context(), bidiStream, nil, method,
		func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
			return endlessStream{}, nil
		})
	m := text("hi")
	for b.Loop() && err == nil {
		if err = stream.SendMsg(m); err == nil {
			err = stream.RecvMsg(m)
		}
	}
	if err != nil {
		b.Fatal(err)
	}
}
