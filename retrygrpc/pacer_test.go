package retrygrpc_test

import (
	"context"
	"iter"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

const (
	crowd  = 200
	outage = 20 * time.Second
)

// failingFor fails every attempt with err for the outage, and then gives them to then.
func failingFor(err error, then handler) handler {
	back := time.Now().Add(outage)
	return func(n int, s grpc.ServerStream) error {
		if time.Now().Before(back) {
			return err
		}
		return then(n, s)
	}
}

// together runs f in n goroutines, and waits for them.
func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

func patient(opts ...retry.Option) retrygrpc.Interceptor {
	return retrygrpc.Interceptor{Idempotent: always, Policy: retry.MustPolicy(append(opts, retry.MaxElapsed(time.Minute))...)}
}

func TestRetriesAreHeldWhileTheServerIsDown(t *testing.T) {
	hedged := patient()
	hedged.HedgeAfter = time.Second
	for name, c := range map[string]struct {
		i           retrygrpc.Interceptor
		least, most float64 // attempts a call
	}{
		"by default":  {patient(), 2, 3.5},
		"when hedged": {hedged, 2, 3.5},
		"NoPacing":    {patient(retry.NoPacing()), 9, 11},
	} {
		t.Run(name, func(t *testing.T) {
			eachShapeInBubble(t, func(t *testing.T, call shape) {
				s := memoryServer(t, failingFor(errUnavailable, echo))
				conn, start := s.connect(c.i), time.Now()
				together(crowd, func(int) { assert.NoError(t, call(t.Context(), conn)) })
				attempts := float64(len(s.seen())) / crowd
				t.Logf("%.2f attempts a call, all done after %v", attempts, time.Since(start))
				assert.GreaterOrEqual(t, attempts, c.least)
				assert.LessOrEqual(t, attempts, c.most)
				assert.Less(t, time.Since(start), outage+30*time.Second)
			})
		})
	}
}

func TestAFewCallsSeeExactlyTheirPolicy(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		s := memoryServer(t, failing(999, errUnavailable))
		conn := s.connect(retrygrpc.Interceptor{Idempotent: always})
		together(10, func(int) { assert.ErrorIs(t, call(t.Context(), conn), retry.ErrMaxRetries) })
		assert.Equal(t, 60, len(s.seen()))
	})
}

// heldBeside reports whether a call on other that needs one retry is held, while
// a crowd retries on down.
func heldBeside(t *testing.T, down, other *grpc.ClientConn) bool {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { together(crowd, func(int) { assert.NoError(t, unary(t.Context(), down)) }) })
	time.Sleep(outage / 4)
	var done log[retry.Event]
	require.NoError(t, unary(t.Context(), other, retrygrpc.WithOptions(retry.OnDone(done.hook))))
	return done.all()[0].Held > 0
}

func TestEachClientConnHasItsOwnPacerUnlessThePolicyHasOne(t *testing.T) {
	for _, shared := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			i := patient()
			if shared {
				i = patient(retry.NewPacer())
			}
			down := memoryServer(t, failingFor(errUnavailable, echo)).connect(i)
			other := memoryServer(t, failing(1, errUnavailable)).connect(i)
			assert.Equal(t, shared, heldBeside(t, down, other))
		})
	}
}

func TestWhatShowsThatTheServerIsUp(t *testing.T) {
	for name, c := range map[string]struct {
		code codes.Code
		up   bool
	}{
		"a success":   {codes.OK, true},
		"a refusal":   {codes.NotFound, true},
		"Unavailable": {codes.Unavailable, false},
		"Internal":    {codes.Internal, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const live = "/test.Service/Live"
				dead := failingFor(errUnavailable, echo)
				conn := memoryServer(t, func(n int, s grpc.ServerStream) error {
					if m, _ := grpc.MethodFromServerStream(s); m != live {
						return dead(n, s)
					} else if c.code != codes.OK {
						return status.Error(c.code, "no")
					}
					return echo(n, s)
				}).connect(retrygrpc.Interceptor{Policy: retry.MustPolicy(retry.MaxElapsed(time.Minute))})

				var held atomic.Int32
				countHeld := retrygrpc.WithOptions(retry.OnDone(func(_ context.Context, e retry.Event) {
					if e.Held > outage/4 {
						held.Add(1)
					}
				}))
				together(1+crowd, func(i int) {
					if i > 0 {
						time.Sleep(time.Duration(i) * 20 * time.Millisecond)
						assert.NoError(t, unary(t.Context(), conn, retrygrpc.Idempotent(), countHeld))
						return
					}
					for range outage / (20 * time.Millisecond) {
						assert.Equal(t, c.code, status.Code(conn.Invoke(t.Context(), live, text("hi"), new(message))))
						time.Sleep(20 * time.Millisecond)
					}
				})
				assert.Equal(t, c.up, held.Load() == 0, "%d calls were held", held.Load())
			})
		})
	}
}

func TestStreamsAreBackSoonAfterAnOutage(t *testing.T) {
	greetings := map[string]func(grpc.ServerStream) error{
		"sends a message": func(s grpc.ServerStream) error { return s.SendMsg(text("hi")) },
		"sends headers":   func(s grpc.ServerStream) error { return s.SendHeader(nil) },
		"stays quiet":     func(grpc.ServerStream) error { return nil },
	}
	for _, kind := range []string{"is stopped", "answers Unavailable"} {
		for name, greet := range greetings {
			t.Run("the server "+kind+", and then "+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var open atomic.Int32
					var refusing atomic.Bool
					s := memoryServer(t, func(_ int, s grpc.ServerStream) error {
						if refusing.Load() {
							return errUnavailable
						}
						open.Add(1)
						defer open.Add(-1)
						assert.NoError(t, greet(s))
						return stall(s)
					})
					conn := s.connectPlainly(retrygrpc.Interceptor{Idempotent: always, Policy: retry.MustPolicy(retry.Forever())})
					for range crowd {
						go follow(t.Context(), conn)
					}
					time.Sleep(time.Minute)
					require.EqualValues(t, crowd, open.Load())

					s.stop()
					if kind != "is stopped" {
						refusing.Store(true)
						s.start()
					}
					time.Sleep(outage)
					require.Zero(t, open.Load())
					refusing.Store(false)
					s.start()
					back := time.Now()
					for open.Load() < crowd && time.Since(back) < time.Hour {
						time.Sleep(100 * time.Millisecond)
					}
					t.Logf("all back after %v", time.Since(back))
					assert.Less(t, time.Since(back), 30*time.Second)
				})
			})
		}
	}
}

// follow keeps a stream open until ctx ends.
func follow(ctx context.Context, conn *grpc.ClientConn) {
	messages := retry.Seq(ctx, func(ctx context.Context, _ *string) iter.Seq2[string, error] {
		return func(yield func(string, error) bool) {
			stream, err := conn.NewStream(ctx, bidiStream, method)
			for err == nil {
				var m message
				if err = stream.RecvMsg(&m); err == nil && !yield(m.GetValue(), nil) {
					return
				}
			}
			yield("", err)
		}
	}, retry.Forever())
	messages(func(string, error) bool { return true })
}

func TestPaceAllUsesTheClientConnsPacer(t *testing.T) {
	eachShapeInBubble(t, func(t *testing.T, call shape) {
		var mu sync.Mutex
		var free time.Time // 20 calls a second
		s := memoryServer(t, func(n int, s grpc.ServerStream) error {
			mu.Lock()
			limited := time.Until(free) > 250*time.Millisecond
			if !limited {
				free = time.Now().Add(max(0, time.Until(free)) + 50*time.Millisecond)
			}
			mu.Unlock()
			if limited {
				return status.Error(codes.ResourceExhausted, "slow down")
			}
			return echo(n, s)
		})
		i := patient(retry.PaceAll())
		i.Codes = []codes.Code{codes.ResourceExhausted}
		conn := s.connect(i)
		const workers, calls = 20, 30
		together(workers, func(int) {
			for range calls {
				assert.NoError(t, call(t.Context(), conn))
			}
		})
		assert.Less(t, float64(len(s.seen()))/(workers*calls), 1.25)
	})
}

func TestAClosedClientConnIsNotKept(t *testing.T) {
	use := func() weak.Pointer[grpc.ClientConn] {
		s := upServer(t, func(int, grpc.ServerStream) error { return errUnavailable })
		i := retrygrpc.Interceptor{Idempotent: always, HedgeAfter: time.Hour, Policy: retry.MustPolicy(retry.Forever(), retry.Fixed(10*time.Millisecond))}
		conn, err := grpc.NewClient("passthrough:///localhost", grpc.WithContextDialer(s.dial), grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithUnaryInterceptor(i.Unary), grpc.WithStreamInterceptor(i.Stream))
		require.NoError(t, err)
		defer conn.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond) // they give up while the server is down
		defer cancel()
		together(crowd, func(n int) { _ = []shape{unary, streaming(bidiStream)}[n%2](ctx, conn) })
		return weak.Make(conn)
	}
	conn := use()
	assert.Eventually(t, func() bool {
		runtime.GC()
		return conn.Value() == nil
	}, patience, 10*time.Millisecond)
}
