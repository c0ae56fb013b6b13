package retrygrpc_test

import (
	"context"
	"errors"
	"fmt"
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
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

const hedgeAfter = 100 * time.Millisecond

func hedging(opts ...retry.Option) retrygrpc.Interceptor {
	return retrygrpc.Interceptor{Policy: retry.MustPolicy(opts...), Idempotent: always, HedgeAfter: hedgeAfter}
}

// A step is what the server does with one attempt.
type step struct {
	after    time.Duration
	err      error
	pushback string
}

// scripted takes the nth step for the nth attempt, and the last for all later
// ones. The reply, the header and the trailer hold n.
func scripted(steps ...step) handler {
	return func(n int, s grpc.ServerStream) error {
		step, number := steps[min(n, len(steps))-1], metadata.Pairs("n", fmt.Sprint(n))
		s.SetTrailer(number)
		if step.pushback != "" {
			s.SetTrailer(metadata.Pairs("grpc-retry-pushback-ms", step.pushback))
		}
		select {
		case <-time.After(step.after):
		case <-s.Context().Done():
			return stall(s)
		}
		if step.err != nil {
			return step.err
		}
		return errors.Join(s.SetHeader(number), s.SendMsg(text(fmt.Sprint(n))))
	}
}

func TestHedgedCallIsFilledFromOneAttempt(t *testing.T) {
	const ms = time.Millisecond
	notFound := status.Error(codes.NotFound, "no")
	for name, c := range map[string]struct {
		steps    []step
		attempts int
		from     string
		took     time.Duration
		err      error
	}{
		"a quick answer starts no hedge":         {[]step{{after: 99 * ms}}, 1, "1", 99 * ms, nil},
		"the hedge wins":                         {[]step{{after: time.Hour}, {after: 10 * ms}}, 2, "2", 110 * ms, nil},
		"the first attempt still wins":           {[]step{{after: 150 * ms}, {after: time.Hour}}, 2, "1", 150 * ms, nil},
		"at most two hedges":                     {[]step{{after: time.Minute}}, 3, "1", time.Minute, nil},
		"a failed hedge spares the first":        {[]step{{after: 150 * ms}, {err: errUnavailable}}, 2, "1", 150 * ms, nil},
		"a final code ends the call":             {[]step{{after: time.Hour}, {err: notFound}}, 2, "2", 100 * ms, notFound},
		"a pushback delays the next hedge":       {[]step{{after: time.Hour}, {err: errUnavailable, pushback: "5000"}, {}}, 3, "3", 5100 * ms, nil},
		"a stop forbids hedges, not the first":   {[]step{{after: time.Second}, {err: errUnavailable, pushback: "-1"}}, 2, "1", time.Second, nil},
		"a stop holds once the first has failed": {[]step{{after: time.Second, err: errUnavailable}, {err: notFound, pushback: "-1"}}, 2, "2", time.Second, notFound},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := memoryServer(t, scripted(c.steps...))
				var (
					header, trailer metadata.MD
					from            peer.Peer
					finished        log[error]
				)
				reply, start := text("stale"), time.Now()
				err := s.connect(hedging(retry.NoJitter())).Invoke(t.Context(), method, text("hi"), reply,
					grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&from), grpc.OnFinish(finished.add))
				assert.Equal(t, c.took, time.Since(start))
				synctest.Wait() // the losers end

				require.ErrorIs(t, err, c.err)
				assert.Len(t, s.seen(), c.attempts)
				assert.Equal(t, []string{c.from}, trailer["n"])
				assert.NotNil(t, from.Addr)
				assert.Equal(t, []error{err}, finished.all())
				if c.err == nil {
					assert.Equal(t, c.from, reply.GetValue())
					assert.Equal(t, []string{c.from}, header["n"])
				} else {
					assert.Equal(t, "stale", reply.GetValue())
				}
			})
		})
	}
}

func TestHedgingLeavesTheRetriesAfterFailuresAsTheyAre(t *testing.T) {
	for attempts, i := range map[int]retrygrpc.Interceptor{6: hedging(), 21: hedging(retry.Forever())} {
		synctest.Test(t, func(t *testing.T) {
			s := memoryServer(t, failing(attempts-1, errUnavailable))
			assert.NoError(t, unary(t.Context(), s.connect(i)))
		})
	}
}

func TestADroppedHedgeSparesTheFirstAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := memoryServer(t, scripted(step{after: time.Second})).connect(hedging(), shedding)
		ctx, d := dropFrom(t.Context(), 2)
		require.NoError(t, conn.Invoke(ctx, method, text("hi"), new(message)))
		assert.EqualValues(t, 2, d.picks.Load())
	})
}

func TestAHedgedCallEndsWithItsContext(t *testing.T) {
	for name, second := range map[string]step{"all slow": {after: time.Hour}, "after a stop": {err: errUnavailable, pushback: "-1"}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				conn := memoryServer(t, scripted(step{after: time.Hour}, second)).connect(hedging())
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(time.Second, cancel)
				start := time.Now()
				err := unary(ctx, conn)
				assert.Equal(t, time.Second, time.Since(start))
				assert.Equal(t, codes.Canceled, status.Code(err))
				assert.ErrorIs(t, err, context.Canceled)
			})
		})
	}
}

func TestOnlyIdempotentUnaryCallsAreHedged(t *testing.T) {
	slow := func(n int, s grpc.ServerStream) error {
		time.Sleep(time.Second)
		return echo(n, s)
	}
	for name, c := range map[string]struct {
		call     shape
		option   grpc.CallOption
		attempts int
	}{
		"marked at the call": {unary, retrygrpc.Idempotent(), 3},
		"unmarked":           {unary, grpc.EmptyCallOption{}, 1},
		"a stream":           {streaming(serverStream), retrygrpc.Idempotent(), 1},
		"not protobuf": {func(ctx context.Context, conn *grpc.ClientConn, opts ...grpc.CallOption) error {
			return conn.Invoke(ctx, method, new("hi"), new(string), append(opts, grpc.ForceCodec(stringCodec{}))...)
		}, retrygrpc.Idempotent(), 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := memoryServer(t, slow)
				require.NoError(t, c.call(t.Context(), s.connect(retrygrpc.Interceptor{HedgeAfter: hedgeAfter}), c.option))
				time.Sleep(time.Second)
				assert.Len(t, s.seen(), c.attempts)
			})
		})
	}
}

func TestHedgeDelayFollowsEachMethodOnEachConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var latency log[time.Duration]
		s := memoryServer(t, func(n int, s grpc.ServerStream) error {
			all := latency.all()
			return scripted(step{after: all[len(all)-1]})(n, s)
		})
		attempts := func(conn *grpc.ClientConn, method string, calls int, takes time.Duration) int {
			latency.add(takes)
			before := len(s.seen())
			for range calls {
				require.NoError(t, conn.Invoke(t.Context(), method, text("hi"), new(message)))
			}
			return len(s.seen()) - before
		}
		conn := s.connect(hedging())
		assert.Equal(t, 3, attempts(conn, method, 1, time.Second), "nothing is known yet")
		assert.Equal(t, 50, attempts(conn, method, 50, time.Second-1), "a slow server is not tripled")
		assert.Equal(t, 3, attempts(conn, "/test.Service/Other", 1, time.Second-1))
		assert.Equal(t, 3, attempts(s.connect(hedging()), method, 1, time.Second-1))
		assert.Equal(t, 100, attempts(conn, method, 100, time.Millisecond))
		assert.Equal(t, 2, attempts(conn, method, 1, hedgeAfter*3/2), "it is quick again, so HedgeAfter counts")
	})
}

func TestALoserTouchesNothingOfTheCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests log[string]
		invoker := func(ctx context.Context, _ string, req, reply any, _ *grpc.ClientConn, opts ...grpc.CallOption) error {
			who := "winner"
			if md, _ := metadata.FromOutgoingContext(ctx); md["grpc-previous-rpc-attempts"] == nil {
				who = "loser"
				time.Sleep(time.Second) // it ignores its context
			}
			requests.add(req.(*message).GetValue())
			req.(*message).Value, reply.(*message).Value = who, who
			for _, o := range opts {
				if o, ok := o.(grpc.HeaderCallOption); ok {
					*o.HeaderAddr = metadata.Pairs("who", who)
				}
			}
			return nil
		}
		var header metadata.MD
		req, reply := text("hi"), new(message)
		require.NoError(t, hedging().Unary(t.Context(), method, req, reply, nil, invoker, grpc.Header(&header)))
		req.Value = "reused"
		time.Sleep(time.Second)

		assert.Equal(t, []string{"hi", "hi"}, requests.all())
		assert.Equal(t, "reused", req.GetValue())
		assert.Equal(t, "winner", reply.GetValue())
		assert.Equal(t, []string{"winner"}, header["who"])
	})
}

// An oldMessage is a StringValue as the older protobuf API generates it.
type oldMessage struct {
	Value string `protobuf:"bytes,1,opt,name=value,proto3"`
}

func (m *oldMessage) Reset()         { *m = oldMessage{} }
func (m *oldMessage) String() string { return m.Value }
func (*oldMessage) ProtoMessage()    {}

func TestOlderAndDynamicMessagesAreHedged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		connect := func() *grpc.ClientConn {
			return memoryServer(t, scripted(step{after: time.Hour}, step{})).connect(hedging())
		}
		old := new(oldMessage)
		require.NoError(t, connect().Invoke(t.Context(), method, &oldMessage{"hi"}, old))
		assert.Equal(t, "2", old.Value)

		dynamic := dynamicpb.NewMessage(new(message).ProtoReflect().Descriptor())
		require.NoError(t, connect().Invoke(t.Context(), method, (*message)(nil), dynamic))
		assert.True(t, proto.Equal(text("2"), dynamic))
	})
}
