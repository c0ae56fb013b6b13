package retryotel_test

import (
	"context"
	"io"
	"testing"

	"go.opentelemetry.io/otel/metric/noop"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
)

func BenchmarkSuccess(b *testing.B)  { benchmark(b, 0) }
func BenchmarkOneRetry(b *testing.B) { benchmark(b, 1) }

func benchmark(b *testing.B, failures int) {
	traced, span := sdktrace.NewTracerProvider().Tracer("bench").Start(b.Context(), "call")
	defer span.End()
	for _, c := range []struct {
		name   string
		ctx    context.Context
		option retry.Option
	}{
		{"none", b.Context(), nil},
		{"noop", b.Context(), retryotel.Instrument(noop.NewMeterProvider())},
		{"sdk", b.Context(), retryotel.Instrument(newMeters())},
		{"sdk+span", traced, retryotel.Instrument(newMeters())},
	} {
		b.Run("telemetry="+c.name, func(b *testing.B) {
			policy, left := retry.MustPolicy(retry.Name("pay"), retry.Fixed(0), c.option), 0
			fn := func(context.Context) error {
				if left--; left >= 0 {
					return io.EOF
				}
				return nil
			}
			b.ReportAllocs()
			for b.Loop() {
				left = failures
				if err := policy.Do(c.ctx, fn); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
