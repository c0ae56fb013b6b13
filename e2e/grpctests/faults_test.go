package grpctests

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

// randomFaults spoils a third of the attempts, each after its payment is made.
func randomFaults(b *bank, seed uint64) func(context.Context) error {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	return func(ctx context.Context) error {
		mu.Lock()
		draw := random.IntN(60)
		mu.Unlock()
		switch {
		case draw == 0:
			b.cut()
			fallthrough
		case draw < 4:
			<-ctx.Done()
			return ctx.Err()
		case draw < 6:
			_ = grpc.SendHeader(ctx, nil)
		case draw < 10:
			_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", "2"))
		case draw >= 20:
			return nil
		}
		return status.Error(codes.Unavailable, "a fault")
	}
}

func TestRandomFaultsNeverRepeatAPaymentOrMixUpReplies(t *testing.T) {
	const workers, calls = 8, 40
	for seed, c := range []struct {
		name  string
		call  caller
		outer int // retries of a Do around the call
		hedge time.Duration
	}{
		{"unary", unary, 0, 0},
		{"unary inside Do", unary, 5, 0},
		{"hedged inside Do", unary, 5, time.Millisecond},
		{"stream", upload, 0, 0},
		{"stream inside Do", upload, 5, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := openBank(t)
			b.fault = randomFaults(b, uint64(seed))
			b.start()
			conn := b.connect(t, retrygrpc.Interceptor{
				Policy:     retry.MustPolicy(retry.Fixed(time.Millisecond), retry.AttemptTimeout(100*time.Millisecond)),
				HedgeAfter: c.hedge,
			})
			var paid, unknown atomic.Int32
			var wg sync.WaitGroup
			for worker := range workers {
				wg.Go(func() {
					for n := range calls {
						id, method := fmt.Sprint(worker, "/", n), []string{payMethod, balanceMethod}[n%2]
						reply, err := retry.Retry(t.Context(), func(ctx context.Context) (string, error) {
							return c.call(ctx, conn, method, id)
						}, retry.MaxRetries(c.outer), retry.Fixed(0))
						if err == nil {
							assert.Equal(t, id, reply)
						}
						assert.LessOrEqual(t, b.timesPaid(id), 1)
						switch {
						case b.timesPaid(id) == 0:
							assert.False(t, method == payMethod && err == nil, "a payment succeeded but was not made")
						case err == nil:
							paid.Add(1)
						default:
							unknown.Add(1)
							assert.True(t, retry.IsPermanent(err), "a payment was made, and its error allows another: %v", err)
						}
					}
				})
			}
			wg.Wait()
			assert.Positive(t, paid.Load())
			assert.Positive(t, unknown.Load())
			assert.Eventually(t, nothingRunning, 30*time.Second, time.Millisecond)
		})
	}
}

// nothingRunning reports whether no goroutine is left in an attempt or an open stream.
func nothingRunning() bool {
	buffer := make([]byte, 4<<20)
	stacks := string(buffer[:runtime.Stack(buffer, true)])
	return !strings.Contains(stacks, "retry/retrygrpc.") && !strings.Contains(stacks, "grpc.newClientStream")
}
