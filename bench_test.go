package retry_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/retry/retry"
)

func benchmarkStyles(b *testing.B, failures int, wait time.Duration) {
	policy := retry.MustPolicy(retry.MaxRetries(failures), retry.Fixed(wait))
	hedge := costed{"Hedge", func(ctx context.Context, fn *stumble) error {
		_, err := retry.Hedge(ctx, time.Hour, withValue(fn.run), policy)
		return err
	}}
	run := func(form string, calls []costed) {
		for _, c := range calls {
			b.Run(form+"/"+c.name, func(b *testing.B) {
				ctx, fn := b.Context(), stumbling(failures)
				b.ReportAllocs()
				for b.Loop() {
					if err := c.call(ctx, fn); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
	run("options", withOptions(wait))
	run("policy", append(withPolicy(policy), hedge))
}

func BenchmarkSuccess(b *testing.B)       { benchmarkStyles(b, 0, 0) }
func BenchmarkThreeFailures(b *testing.B) { benchmarkStyles(b, 3, 0) }
func BenchmarkThreeWaits(b *testing.B)    { benchmarkStyles(b, 3, time.Nanosecond) }

// BenchmarkBudget gives the wall time for each call, however many goroutines
// share the calls.
func BenchmarkBudget(b *testing.B) {
	for _, c := range []struct {
		name     string
		budget   func() *retry.Budget
		failures int
	}{
		{"success/none", func() *retry.Budget { return nil }, 0},
		{"success/budget", func() *retry.Budget { return retry.NewBudget(0.1, 10) }, 0},
		{"retry/none", func() *retry.Budget { return nil }, 1},
		{"retry/budget", func() *retry.Budget { return retry.NewBudget(10, 1e6) }, 1},
	} {
		for _, goroutines := range []int{1, 2, 1000} {
			b.Run(fmt.Sprintf("%s/goroutines=%d", c.name, goroutines), func(b *testing.B) {
				ctx, policy := b.Context(), retry.MustPolicy(c.budget(), retry.Fixed(0))
				b.ReportAllocs()
				var wg sync.WaitGroup
				for first := range goroutines {
					wg.Go(func() {
						fn := stumbling(c.failures)
						for i := first; i < b.N; i += goroutines {
							if err := policy.Do(ctx, fn.run); err != nil {
								b.Error(err)
								return
							}
						}
					})
				}
				wg.Wait()
			})
		}
	}
}

func BenchmarkDelay(b *testing.B) {
	for _, factor := range []float64{2, 1.5} {
		b.Run(fmt.Sprint("factor=", factor), func(b *testing.B) {
			policy := retry.MustPolicy(retry.Factor(factor))
			b.ReportAllocs()
			for b.Loop() {
				policy.Delay(4)
			}
		})
	}
}
