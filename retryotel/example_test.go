package retryotel_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
)

func ExampleInstrument() {
	ctx, provider, charge := context.Background(), newMeters(), failing(io.EOF)

	telemetry := retryotel.Instrument(provider) // nil for the global provider
	policy := retry.MustPolicy(retry.Name("charge"), telemetry)
	err := policy.Do(ctx, charge)

	fmt.Println(err)
	fmt.Println(provider.counts("retry.calls"))
	fmt.Println(provider.counts("retry.retries"))
	// Output:
	// <nil>
	// map[retry.name=charge,retry.outcome=success:1]
	// map[error.type=*errors.errorString,retry.name=charge:1]
}

// Logs need no OpenTelemetry, and work beside it.
func Example_logs() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))

	policy := retry.MustPolicy(retry.Name("charge"), retry.Logger(logger))

	_ = retry.Do(context.Background(), failing(io.EOF, io.EOF), policy, retry.MaxRetries(1), retry.Fixed(time.Millisecond))
	// Output:
	// level=INFO msg=retrying name=charge attempt=1 error=EOF delay=1ms
	// level=WARN msg="gave up" name=charge attempts=2 error="retry: max retries reached after 2 attempts: EOF"
}
