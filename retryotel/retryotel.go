// Package retryotel reports calls and their retries to OpenTelemetry.
//
// [Instrument] returns an option that records these metrics:
//
//	retry.calls     counter             retry.name, retry.outcome
//	retry.errors    counter             retry.name, error.type
//	retry.retries   counter             retry.name, error.type
//	retry.retrying  up-down counter     retry.name
//	retry.wait      histogram, seconds  retry.name
//	retry.held      histogram, seconds  retry.name
//
// To the span in the call's context it adds the event "retry" for each retry, and
// "retry.gave_up" if the call gives up. It starts no span and sets no span's
// status, so a call that recovers is not marked as failed.
//
// error.type is what the failure's ErrorType() string method returns, "timeout"
// for a timeout, or else its Go type. No attribute holds an error's message.
package retryotel

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry"
)

const scope = "github.com/retry/retry/retryotel"

const (
	nameKey    attribute.Key = "retry.name"
	outcomeKey attribute.Key = "retry.outcome"
	attemptKey attribute.Key = "retry.attempt"
	waitKey    attribute.Key = "retry.wait"
	heldKey    attribute.Key = "retry.held"
)

// Instrument returns an option that records metrics with provider, and span events.
// A nil provider is the global one, which may be set later.
//
// Make the option once and share it; [retry.Name] tells the calls apart. Names
// after the first 200 are reported as "_OTHER".
func Instrument(provider metric.MeterProvider) retry.Option {
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	meter := provider.Meter(scope, metric.WithInstrumentationVersion(version()), metric.WithSchemaURL(semconv.SchemaURL))
	buckets := metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)
	calls, callsErr := meter.Int64Counter("retry.calls", metric.WithUnit("{call}"),
		metric.WithDescription("Calls that have ended, by outcome."))
	failed, failedErr := meter.Int64Counter("retry.errors", metric.WithUnit("{call}"),
		metric.WithDescription("Calls that have ended in an error, by the type of the last failure."))
	retries, retriesErr := meter.Int64Counter("retry.retries", metric.WithUnit("{retry}"),
		metric.WithDescription("Retries decided on, by the type of the failure."))
	retrying, retryingErr := meter.Int64UpDownCounter("retry.retrying", metric.WithUnit("{call}"),
		metric.WithDescription("Calls that have been granted a retry and have not ended."))
	waits, waitsErr := meter.Float64Histogram("retry.wait", metric.WithUnit("s"), buckets,
		metric.WithDescription("The wait decided on before each retry."))
	holds, holdsErr := meter.Float64Histogram("retry.held", metric.WithUnit("s"), buckets,
		metric.WithDescription("How long a pacer held a call in all, for the calls that it held."))
	if err := errors.Join(callsErr, failedErr, retriesErr, retryingErr, waitsErr, holdsErr); err != nil {
		otel.Handle(err) // a provider returns instruments that are safe to use even so
	}
	r := &recorder{calls: calls, failed: failed, retries: retries, retrying: retrying, waits: waits, holds: holds}
	return retry.MustPolicy(retry.OnFirstRetry(r.onFirstRetry), retry.OnRetry(r.onRetry), retry.OnDone(r.onDone))
}

// version returns this module's version in the running program.
var version = sync.OnceValue(func() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == scope {
				return module.Version
			}
		}
	}
	return "(devel)"
})

type recorder struct {
	calls, failed, retries metric.Int64Counter
	waits, holds           metric.Float64Histogram
	retrying               metric.Int64UpDownCounter
	names                  names
}

func (r *recorder) onRetry(ctx context.Context, e retry.Event) {
	op, errType := r.names.lookup(e.Name), semconv.ErrorTypeKey.String(errorType(e.Err))
	r.retries.Add(ctx, 1, metric.WithAttributeSet(attribute.NewSet(op.name, errType)))
	r.waits.Record(ctx, e.Delay.Seconds(), op.record...)
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		addEvent(span, "retry", e, op.name, errType, waitKey.Float64(e.Delay.Seconds()))
	}
}

func (r *recorder) onDone(ctx context.Context, e retry.Event) {
	op, outcome := r.names.lookup(e.Name), outcomeOf(ctx, e)
	r.calls.Add(ctx, 1, op.byOutcome[outcome]...)
	if e.Held > 0 {
		r.holds.Record(ctx, e.Held.Seconds(), op.record...)
	}
	if outcome == success {
		return
	}
	attrs := []attribute.KeyValue{op.name}
	if e.Attempt > 0 { // otherwise nothing has failed
		attrs = append(attrs, semconv.ErrorTypeKey.String(errorType(e.Err)))
		r.failed.Add(ctx, 1, metric.WithAttributes(attrs...))
	}
	if span := trace.SpanFromContext(ctx); outcome != rejected && span.IsRecording() {
		addEvent(span, "retry.gave_up", e, append(attrs, outcomeKey.String(outcomes[outcome].name))...)
	}
}

// addEvent adds a span event with attrs, and the attributes that all events have.
func addEvent(span trace.Span, name string, e retry.Event, attrs ...attribute.KeyValue) {
	attrs = append(attrs, attemptKey.Int(e.Attempt))
	if e.Held > 0 {
		attrs = append(attrs, heldKey.Float64(e.Held.Seconds()))
	}
	span.AddEvent(name, trace.WithAttributes(attrs...))
}
