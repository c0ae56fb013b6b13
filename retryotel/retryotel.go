// Package retryotel reports calls and their retries to OpenTelemetry.
//
// [Instrument] returns an option that records three metrics:
//
//	retry.calls    counter             retry.name, retry.outcome
//	retry.retries  counter             retry.name, error.type
//	retry.wait     histogram, seconds  retry.name
//
// For each retry it also adds the event "retry" to the span in the call's
// context. It starts no span and sets no span's status, so a call that recovers
// leaves no mark of failure. No attribute holds an error's message.
package retryotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry"
)

const scope = "github.com/retry/retry/retryotel"

const (
	nameKey      attribute.Key = "retry.name"
	outcomeKey   attribute.Key = "retry.outcome"
	attemptKey   attribute.Key = "retry.attempt"
	waitKey      attribute.Key = "retry.wait"
	errorTypeKey attribute.Key = "error.type"
)

// Instrument returns an option that records metrics with provider, and a span
// event for each retry. A nil provider is the global one, which may be set later.
//
// Make the option once and share it; [retry.Name] tells the calls apart. Names
// after the first 200 are reported as "_OTHER".
func Instrument(provider metric.MeterProvider) retry.Option {
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	meter := provider.Meter(scope)
	calls, callsErr := meter.Int64Counter("retry.calls", metric.WithUnit("{call}"),
		metric.WithDescription("Calls that have ended, by outcome."))
	retries, retriesErr := meter.Int64Counter("retry.retries", metric.WithUnit("{retry}"),
		metric.WithDescription("Retries decided on, by the type of the failure."))
	waits, waitsErr := meter.Float64Histogram("retry.wait", metric.WithUnit("s"),
		metric.WithDescription("The wait decided on before each retry."),
		metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600))
	if err := errors.Join(callsErr, retriesErr, waitsErr); err != nil {
		otel.Handle(err) // a provider returns instruments that are safe to use even so
	}
	r := &recorder{calls: calls, retries: retries, waits: waits}
	return retry.MustPolicy(retry.OnRetry(r.onRetry), retry.OnDone(r.onDone))
}

type recorder struct {
	calls, retries metric.Int64Counter
	waits          metric.Float64Histogram
	names          names
}

func (r *recorder) onRetry(ctx context.Context, e retry.Event) {
	op, errType := r.names.lookup(e.Name), errorTypeKey.String(errorType(e.Err))
	r.retries.Add(ctx, 1, metric.WithAttributeSet(attribute.NewSet(op.name, errType)))
	r.waits.Record(ctx, e.Delay.Seconds(), op.wait...)
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.AddEvent("retry", trace.WithAttributes(op.name, errType, attemptKey.Int(e.Attempt), waitKey.Float64(e.Delay.Seconds())))
	}
}

func (r *recorder) onDone(ctx context.Context, e retry.Event) {
	r.calls.Add(ctx, 1, r.names.lookup(e.Name).call[outcomeOf(e)]...)
}
