package retrygrpc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/retry/retry"
)

func open(t *testing.T, conn *grpc.ClientConn, desc *grpc.StreamDesc, opts ...grpc.CallOption) grpc.ClientStream {
	s, err := conn.NewStream(t.Context(), desc, method, opts...)
	require.NoError(t, err)
	return s
}

// failingAfter fails attempt n once it has received counts[n-1] messages or all
// of them. Later attempts go to then.
func failingAfter(counts []int, then handler) handler {
	return func(n int, s grpc.ServerStream) error {
		if n > len(counts) {
			return then(n, s)
		}
		for range counts[n-1] {
			if s.RecvMsg(new(message)) != nil {
				break
			}
		}
		return errUnavailable
	}
}

// wrapping adds an interceptor beneath ours.
func wrapping(wrap func(context.Context, grpc.ClientStream) grpc.ClientStream) grpc.DialOption {
	return grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, streamer grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		s, err := streamer(ctx, desc, cc, method, opts...)
		return wrap(ctx, s), err
	})
}

func TestStreamIsNotRetriedAfterItsFirstResponse(t *testing.T) {
	s := upServer(t, func(_ int, s grpc.ServerStream) error {
		assert.NoError(t, errors.Join(s.SendMsg(text("a")), s.SendMsg(text("b"))))
		return errUnavailable
	})
	stream := open(t, s.connect(idempotent()), bidiStream)
	var err error
	for err == nil { // the sender meets the end first, and must leave the responses alone
		err = stream.SendMsg(text("x"))
	}
	assert.Equal(t, io.EOF, err)
	got, err := receiveAll(stream)
	assert.Equal(t, []string{"a", "b"}, got)
	assert.ErrorIs(t, err, errUnavailable)
	assert.Equal(t, err, stream.RecvMsg(new(message)))
	assert.Len(t, s.seen(), 1)
}

func TestARefusalPartWayThroughAStreamStopsAnOuterCall(t *testing.T) {
	for name, c := range map[string]struct {
		desc            *grpc.StreamDesc
		sends, responds int
		attempts        int
	}{
		"of the only message": {bidiStream, 1, 0, 2},
		"of a later message":  {clientStream, 2, 0, 1},
		"after a response":    {serverStream, 1, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := upServer(t, func(_ int, s grpc.ServerStream) error {
				_, err := receiveAll(s)
				assert.NoError(t, err)
				for range c.responds {
					assert.NoError(t, s.SendMsg(text("applied")))
				}
				return status.Error(codes.Aborted, "conflict")
			})
			conn := s.connect(unmarked())
			err := retry.Do(t.Context(), func(context.Context) error {
				stream := open(t, conn, c.desc)
				for range c.sends {
					require.NoError(t, stream.SendMsg(text("pay")))
				}
				require.NoError(t, stream.CloseSend())
				_, err := receiveAll(stream)
				return err
			}, retry.Fixed(0), retry.MaxRetries(1))
			assert.Equal(t, codes.Aborted, status.Code(err))
			assert.Len(t, s.seen(), c.attempts)
		})
	}
}

func TestEveryMessageArrivesOnceAndInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 100 {
		want := make([]string, 1+random.IntN(40))
		for i := range want {
			want[i] = fmt.Sprint(i)
		}
		counts := make([]int, random.IntN(4))
		for i := range counts {
			counts[i] = random.IntN(len(want) + 2)
		}
		concurrent := round%4 != 0
		t.Run(fmt.Sprintf("%d messages, failures after %v, two goroutines %v", len(want), counts, concurrent), func(t *testing.T) {
			s := upServer(t, failingAfter(counts, echo))
			var done log[retry.Event]
			stream := open(t, s.connect(idempotent(retry.Fixed(0), retry.OnDone(done.hook))), bidiStream)
			var others sync.WaitGroup
			others.Go(func() {
				var m message // one message, changed after each SendMsg
				for _, m.Value = range want {
					assert.NoError(t, stream.SendMsg(&m))
				}
				m.Value = "changed"
				assert.NoError(t, stream.CloseSend())
			})
			if concurrent {
				others.Go(func() {
					header, _ := stream.Header()
					assert.NotNil(t, header)
				})
			} else {
				others.Wait()
			}
			got, err := receiveAll(stream)
			others.Wait()
			require.NoError(t, err)
			assert.Equal(t, want, got)
			assert.Len(t, s.seen(), len(counts)+1)
			assert.Len(t, done.all(), 1)
		})
	}
}

func TestVirtualTimeRunsWhileSenderAndReceiverWaitForARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memoryServer(t, func(n int, s grpc.ServerStream) error {
			if n == 1 {
				return stall(s)
			}
			return echo(n, s)
		})
		stream := open(t, s.connect(idempotent(retry.Fixed(time.Hour), retry.AttemptTimeout(time.Minute))), bidiStream)
		start := time.Now()
		time.AfterFunc(2*time.Minute, func() { assert.NoError(t, errors.Join(stream.SendMsg(text("hi")), stream.CloseSend())) })
		got, err := receiveAll(stream)
		require.NoError(t, err)
		assert.Equal(t, []string{"hi"}, got)
		assert.Equal(t, time.Hour+time.Minute, time.Since(start))
	})
}

// slowToSend takes 20 ms to send the message "slow".
type slowToSend struct{ grpc.ClientStream }

func (s slowToSend) SendMsg(m any) error {
	if m.(*message).GetValue() == "slow" {
		time.Sleep(20 * time.Millisecond)
	}
	return s.ClientStream.SendMsg(m)
}

func TestNothingOvertakesTheReplay(t *testing.T) {
	for _, want := range [][]string{{"slow", "next"}, {"slow"}} {
		retrying := make(chan struct{})
		conn := upServer(t, failingAfter([]int{1}, echo)).connect(
			idempotent(retry.OnRetry(func(context.Context, retry.Event) { close(retrying) })),
			wrapping(func(_ context.Context, s grpc.ClientStream) grpc.ClientStream { return slowToSend{s} }))
		stream := open(t, conn, bidiStream)
		require.NoError(t, stream.SendMsg(text(want[0])))
		var sender sync.WaitGroup
		sender.Go(func() {
			<-retrying
			for _, value := range want[1:] {
				assert.NoError(t, stream.SendMsg(text(value)))
			}
			assert.NoError(t, stream.CloseSend())
		})
		got, err := receiveAll(stream)
		sender.Wait()
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestAttemptTimeoutSparesAReplayThatIsUnderWay(t *testing.T) {
	const count = 40 // together, slower than the limit
	s := upServer(t, failingAfter([]int{count}, func(_ int, s grpc.ServerStream) error {
		got, err := receiveAll(s)
		return errors.Join(err, s.SendMsg(text(fmt.Sprint(len(got)))))
	}))
	conn := s.connect(idempotent(retry.AttemptTimeout(600*time.Millisecond)),
		wrapping(func(_ context.Context, s grpc.ClientStream) grpc.ClientStream { return slowToSend{s} }))
	stream := open(t, conn, clientStream)
	for range count {
		require.NoError(t, stream.SendMsg(text("slow")))
	}
	require.NoError(t, stream.CloseSend())
	var reply message
	require.NoError(t, stream.RecvMsg(&reply))
	assert.Equal(t, fmt.Sprint(count), reply.GetValue())
}

func TestReplayDoesNotBlockReceiving(t *testing.T) {
	const count = 200
	chunk := strings.Repeat("x", 32<<10) // together, far more than flow control lets through unread
	s := upServer(t, failingAfter([]int{count}, echo))
	stream := open(t, s.connect(idempotent(), grpc.WithStaticStreamWindowSize(64<<10)), bidiStream, grpc.MaxRetryRPCBufferSize(8<<20))
	for range count {
		require.NoError(t, stream.SendMsg(text(chunk)))
	}
	require.NoError(t, stream.CloseSend())
	got, err := receiveAll(stream)
	require.NoError(t, err)
	assert.Len(t, got, count)
}

// stringCodec sends a *string, which is no protobuf message.
type stringCodec struct{}

func (stringCodec) Name() string                  { return "proto" }
func (stringCodec) Marshal(v any) ([]byte, error) { return proto.Marshal(text(*v.(*string))) }

func (stringCodec) Unmarshal(data []byte, v any) error {
	var m message
	err := proto.Unmarshal(data, &m)
	*v.(*string) = m.GetValue()
	return err
}

func TestStreamIsRetriedOnlyIfAllCanBeSentAgain(t *testing.T) {
	sized := func(size int) any { return text(strings.Repeat("x", size-64-4)) } // 4 bytes of tag and length
	for _, c := range []struct {
		name     string
		option   grpc.CallOption
		message  any
		count    int
		attempts int
	}{
		{"at the limit", grpc.EmptyCallOption{}, sized(128 << 10), 2, 2},
		{"a byte past it", grpc.EmptyCallOption{}, sized(256<<10 + 1), 1, 1},
		{"past it together", grpc.EmptyCallOption{}, sized(128<<10 + 1), 2, 1},
		{"past it in empty messages", grpc.EmptyCallOption{}, text(""), 4097, 1},
		{"under a raised limit", grpc.MaxRetryRPCBufferSize(1 << 20), sized(512 << 10), 2, 2},
		{"past a lowered limit", grpc.MaxRetryRPCBufferSize(0), text(""), 1, 1},
		{"of the older protobuf API", grpc.EmptyCallOption{}, &oldMessage{"hi"}, 2, 2},
		{"not protobuf", grpc.ForceCodec(stringCodec{}), new("hi"), 1, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			var arrived log[int]
			s := upServer(t, func(n int, s grpc.ServerStream) error {
				got, err := receiveAll(s)
				arrived.add(len(got))
				if n == 1 {
					return errUnavailable
				}
				return err
			})
			stream := open(t, s.connect(idempotent()), bidiStream, c.option)
			for range c.count {
				require.NoError(t, stream.SendMsg(c.message))
			}
			require.NoError(t, stream.CloseSend())
			if _, err := receiveAll(stream); c.attempts == 1 {
				assert.ErrorIs(t, err, errUnavailable)
			} else {
				assert.NoError(t, err)
			}
			assert.Equal(t, []int{c.count, c.count}[:c.attempts], arrived.all())
		})
	}
}

func TestStreamMetadataIsTheLastAttempts(t *testing.T) {
	s := upServer(t, func(n int, s grpc.ServerStream) error {
		s.SetTrailer(metadata.Pairs("n", fmt.Sprint(n)))
		if n == 2 {
			return s.SendHeader(metadata.Pairs("n", "2"))
		}
		return errUnavailable
	})
	stream := open(t, s.connect(idempotent()), bidiStream)
	header, err := stream.Header()
	require.NoError(t, err)
	assert.Equal(t, []string{"2"}, header["n"])
	_, hasPeer := peer.FromContext(stream.Context())
	assert.True(t, hasPeer)
	assert.Equal(t, io.EOF, stream.RecvMsg(new(message)))
	assert.Equal(t, []string{"2"}, stream.Trailer()["n"])

	stream = open(t, s.connectUntilRetry(), bidiStream)
	header, err = stream.Header()
	assert.NoError(t, err)
	assert.Nil(t, header)
	assert.ErrorContains(t, stream.RecvMsg(new(message)), "connection refused")
	assert.Nil(t, stream.Trailer())
	assert.Equal(t, io.EOF, stream.SendMsg(text("late")))
}

func TestContextMethodEndsRetries(t *testing.T) {
	s := upServer(t, failing(1, errUnavailable))
	stream := open(t, s.connect(idempotent()), bidiStream)
	ctx := stream.Context()
	assert.ErrorIs(t, stream.RecvMsg(new(message)), errUnavailable)
	assert.Error(t, ctx.Err())
	assert.Len(t, s.seen(), 1)
}

func TestAttemptTimeoutSparesAStreamThatIsUnderWay(t *testing.T) {
	const limit = 500 * time.Millisecond
	for name, test := range map[string]func(*testing.T, grpc.ClientStream){
		"a slow response": func(t *testing.T, stream grpc.ClientStream) {
			require.NoError(t, stream.SendMsg(text("headers")))
			time.AfterFunc(limit*3/2, func() { _ = stream.CloseSend() })
		},
		"a caller slow to receive": func(t *testing.T, stream grpc.ClientStream) {
			time.Sleep(limit * 3 / 2)
			require.NoError(t, stream.CloseSend())
		},
		"a long upload": func(t *testing.T, stream grpc.ClientStream) {
			go func() {
				for start := time.Now(); time.Since(start) < limit*3/2; time.Sleep(limit / 100) {
					assert.NoError(t, stream.SendMsg(text("more")))
				}
				_ = stream.CloseSend()
			}()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := upServer(t, func(_ int, s grpc.ServerStream) error {
				var m message
				for s.RecvMsg(&m) == nil {
					if m.GetValue() == "headers" {
						assert.NoError(t, s.SendHeader(nil))
					}
				}
				return s.SendMsg(text("done"))
			})
			stream := open(t, s.connect(unmarked(retry.AttemptTimeout(limit))), bidiStream)
			test(t, stream)
			got, err := receiveAll(stream)
			require.NoError(t, err)
			assert.Equal(t, []string{"done"}, got)
		})
	}
}

func TestSendErrorEndsTheCall(t *testing.T) {
	for name, c := range map[string]struct {
		before func(grpc.ClientStream) error
		send   string
		code   codes.Code
	}{
		"too large":       {func(grpc.ClientStream) error { return nil }, "far too large", codes.ResourceExhausted},
		"after CloseSend": {grpc.ClientStream.CloseSend, "", codes.Internal},
		"after a response": {func(s grpc.ClientStream) error {
			return errors.Join(s.SendMsg(text("hi")), s.RecvMsg(new(message)))
		}, "far too large", codes.ResourceExhausted},
	} {
		t.Run(name, func(t *testing.T) {
			s := upServer(t, func(n int, s grpc.ServerStream) error { return errors.Join(echo(n, s), stall(s)) })
			var done log[retry.Event]
			stream := open(t, s.connect(idempotent(retry.OnDone(done.hook))), bidiStream, grpc.MaxCallSendMsgSize(8))
			require.NoError(t, c.before(stream))
			err := stream.SendMsg(text(c.send))
			assert.Equal(t, c.code, status.Code(err))
			require.Len(t, done.all(), 1)
			assert.Equal(t, err, stream.RecvMsg(new(message)))
		})
	}
}

type sendFails struct {
	grpc.ClientStream
	err error
}

func (s sendFails) SendMsg(any) error { return s.err }

func TestAMessageThatCannotBeReplayedFailsTheCall(t *testing.T) {
	refused := status.Error(codes.InvalidArgument, "no longer valid")
	attempts := 0
	conn := upServer(t, failingAfter([]int{1}, echo)).connect(idempotent(), wrapping(func(_ context.Context, s grpc.ClientStream) grpc.ClientStream {
		if attempts++; attempts > 1 {
			return sendFails{s, refused}
		}
		return s
	}))
	assert.ErrorIs(t, streaming(bidiStream)(t.Context(), conn), refused)
}

func TestServerStreamsStatusComesFromRecvMsg(t *testing.T) {
	conn := upServer(t, failing(99, errUnavailable)).connect(unmarked(), wrapping(func(_ context.Context, s grpc.ClientStream) grpc.ClientStream {
		return sendFails{s, fmt.Errorf("max retries exhausted: %w", io.EOF)} // as grpc-go's own retries can end
	}))
	stream := open(t, conn, serverStream)
	assert.NoError(t, stream.SendMsg(text("hi")))
	assert.ErrorIs(t, stream.RecvMsg(new(message)), errUnavailable)
}

type headerless struct{ grpc.ClientStream }

func (headerless) Header() (metadata.MD, error) { return nil, nil }

func TestAMessageWithoutHeadersIsNotDroppedSilently(t *testing.T) {
	conn := upServer(t, echo).connect(idempotent(), wrapping(func(_ context.Context, s grpc.ClientStream) grpc.ClientStream { return headerless{s} }))
	assert.Equal(t, codes.Internal, status.Code(streaming(bidiStream)(t.Context(), conn)))
}

// Each is a way in which grpc-go lets a caller be done with a stream.
func TestEveryEndReleasesTheStreamAndRunsHooksOnce(t *testing.T) {
	type call struct {
		grpc.ClientStream
		conn   *grpc.ClientConn
		cancel context.CancelFunc
	}
	receive := func(c call) { _ = c.RecvMsg(new(message)) }
	for name, c := range map[string]struct {
		desc *grpc.StreamDesc
		end  func(call)
		code codes.Code
	}{
		"read to the end":          {bidiStream, func(c call) { _ = c.CloseSend(); _, _ = receiveAll(c) }, codes.OK},
		"the only response":        {clientStream, func(c call) { _ = c.CloseSend(); receive(c) }, codes.OK},
		"cancelled unread":         {bidiStream, func(c call) { c.cancel() }, codes.Canceled},
		"cancelled after a retry":  {bidiStream, func(c call) { receive(c); c.cancel() }, codes.Canceled},
		"cancelled and read":       {bidiStream, func(c call) { receive(c); c.cancel(); receive(c) }, codes.Canceled},
		"connection closed unread": {bidiStream, func(c call) { _ = c.conn.Close() }, codes.Canceled},
		"connection closed":        {bidiStream, func(c call) { receive(c); _ = c.conn.Close() }, codes.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			var (
				done     log[retry.Event]
				finished log[error]
				contexts log[context.Context]
			)
			s := upServer(t, failingAfter([]int{1}, echo))
			conn := s.connect(idempotent(retry.OnDone(done.hook), retry.AttemptTimeout(time.Hour)),
				wrapping(func(ctx context.Context, s grpc.ClientStream) grpc.ClientStream {
					contexts.add(ctx)
					return s
				}))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			stream, err := conn.NewStream(ctx, c.desc, method, grpc.OnFinish(finished.add))
			require.NoError(t, err)
			require.NoError(t, stream.SendMsg(text("hi")))
			c.end(call{stream, conn, cancel})

			require.Eventually(t, func() bool { return len(finished.all()) > 0 && !running() }, patience, time.Millisecond)
			require.Len(t, finished.all(), 1)
			require.Len(t, done.all(), 1)
			assert.Equal(t, c.code, status.Code(finished.all()[0]))
			assert.Equal(t, c.code == codes.OK, done.all()[0].Err == nil)
			for _, ctx := range contexts.all() {
				assert.Error(t, ctx.Err())
			}
		})
	}
}

// running reports whether a goroutine of ours, or one that grpc-go keeps for an
// open stream, is left.
func running() bool {
	buffer := make([]byte, 1<<20)
	stacks := string(buffer[:runtime.Stack(buffer, true)])
	return strings.Contains(stacks, "retrygrpc.(*") || strings.Contains(stacks, "grpc.newClientStream")
}
