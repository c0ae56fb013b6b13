//go:build !race

// The race detector makes pools forget, which changes the counts.

package retrygrpc_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

func TestSuccessAllocatesOnlyInGRPC(t *testing.T) {
	for name, i := range map[string]retrygrpc.Interceptor{
		"zero":       {},
		"unmarked":   unmarked(retry.NewBudget(0.1, 10), retry.OnDone(func(context.Context, retry.Event) {})),
		"idempotent": idempotent(),
	} {
		t.Run(name, func(t *testing.T) {
			ctx, opts := t.Context(), []grpc.CallOption{grpc.StaticMethod()} // as generated code passes
			allocs := func(call func() error) float64 {
				least := math.Inf(1) // the connection's own goroutines add a few now and then
				for range 20 {
					least = min(least, testing.AllocsPerRun(20, func() {
						if err := call(); err != nil {
							require.NoError(t, err)
						}
					}))
				}
				return least
			}
			noop := returning(nil)
			assert.Zero(t, allocs(func() error { return i.Unary(ctx, method, nil, nil, nil, noop, opts...) }))

			s := upServer(t, echo)
			bareConn, conn := s.connectBare(), s.connectPlainly(i)
			bare := allocs(func() error { return unary(ctx, bareConn, opts...) })
			ours := allocs(func() error { return unary(ctx, conn, opts...) })
			t.Logf("%v allocations, against %v", ours, bare)
			assert.LessOrEqual(t, ours-bare, 4.0, "grpc-go copies the trailer, and an idempotent call's header")
		})
	}
}
