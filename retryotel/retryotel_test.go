package retryotel_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
	"github.com/retry/retry/retrysql"
)

// A meters is the SDK's provider, and reads back what it was given.
type meters struct {
	*sdkmetric.MeterProvider
	reader *sdkmetric.ManualReader
}

func newMeters() meters {
	reader := sdkmetric.NewManualReader()
	return meters{sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), reader}
}

func (m meters) read(name string) (found metricdata.Metrics) {
	var all metricdata.ResourceMetrics
	if err := m.reader.Collect(context.Background(), &all); err != nil {
		panic(err)
	}
	for _, scope := range all.ScopeMetrics {
		for _, metric := range scope.Metrics {
			if metric.Name == name {
				found = metric
			}
		}
	}
	return found
}

// counts returns a counter's values, by their attributes.
func (m meters) counts(name string) map[string]int64 {
	counts := map[string]int64{}
	sum, _ := m.read(name).Data.(metricdata.Sum[int64])
	for _, point := range sum.DataPoints {
		counts[point.Attributes.Encoded(attribute.DefaultEncoder())] = point.Value
	}
	return counts
}

// failing returns a function that fails with each of errs, and then succeeds.
func failing(errs ...error) func(context.Context) error {
	return func(context.Context) (err error) {
		if len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	}
}

func TestARecoveredCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, spans := newMeters(), tracetest.NewInMemoryExporter()
		ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)).Tracer("test").Start(t.Context(), "checkout")
		start := time.Now()
		missing := &fs.PathError{Op: "open", Path: "/users/42", Err: fs.ErrNotExist}
		require.NoError(t, retry.Do(ctx, failing(io.EOF, missing, retry.After(io.EOF, 10*time.Second)),
			retry.Name("pay"), retry.Exponential(time.Second, time.Minute), retry.NoJitter(), retryotel.Instrument(m)))
		span.End()

		assert.Equal(t, map[string]int64{"retry.name=pay,retry.outcome=success": 1}, m.counts("retry.calls"))
		assert.Equal(t, map[string]int64{
			"error.type=*errors.errorString,retry.name=pay": 2,
			"error.type=*fs.PathError,retry.name=pay":       1,
		}, m.counts("retry.retries"))

		waits := m.read("retry.wait")
		assert.Equal(t, "s", waits.Unit)
		points := waits.Data.(metricdata.Histogram[float64]).DataPoints
		require.Len(t, points, 1)
		assert.Equal(t, attribute.NewSet(attribute.String("retry.name", "pay")), points[0].Attributes)
		assert.EqualValues(t, 3, points[0].Count)
		assert.Equal(t, 13.0, points[0].Sum)
		assert.Equal(t, 13*time.Second, time.Since(start))

		require.Len(t, spans.GetSpans(), 1)
		got := spans.GetSpans()[0]
		assert.Equal(t, codes.Unset, got.Status.Code)
		assert.Empty(t, got.Attributes)
		require.Len(t, got.Events, 3)
		for i, want := range []struct {
			errType string
			at      time.Duration
			wait    float64
		}{{"*errors.errorString", 0, 1}, {"*fs.PathError", time.Second, 2}, {"*errors.errorString", 3 * time.Second, 10}} {
			assert.Equal(t, "retry", got.Events[i].Name)
			assert.Equal(t, want.at, got.Events[i].Time.Sub(start))
			assert.ElementsMatch(t, []attribute.KeyValue{
				attribute.String("retry.name", "pay"), attribute.String("error.type", want.errType),
				attribute.Int("retry.attempt", i+1), attribute.Float64("retry.wait", want.wait),
			}, got.Events[i].Attributes)
		}
	})
}

func TestGivingUpAddsASpanEvent(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	name := attribute.String("retry.name", "pay")
	for _, c := range []struct {
		ctx  context.Context
		err  error
		want []attribute.KeyValue // nil for no event
	}{
		{t.Context(), statusError(503), []attribute.KeyValue{
			name, attribute.String("retry.outcome", "max_retries"), attribute.String("error.type", "503"), attribute.Int("retry.attempt", 1)}},
		{cancelled, nil, []attribute.KeyValue{name, attribute.String("retry.outcome", "canceled"), attribute.Int("retry.attempt", 0)}},
		{t.Context(), retry.Permanent(io.EOF), nil},
		{t.Context(), nil, nil},
	} {
		spans := tracetest.NewInMemoryExporter()
		ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)).Tracer("test").Start(c.ctx, "checkout")
		_ = retry.Do(ctx, failing(c.err), retry.Name("pay"), retry.MaxRetries(0), retryotel.Instrument(newMeters()))
		span.End()

		got := spans.GetSpans()[0]
		assert.Equal(t, codes.Unset, got.Status.Code)
		if c.want == nil {
			assert.Empty(t, got.Events)
			continue
		}
		require.Len(t, got.Events, 1)
		assert.Equal(t, "retry.gave_up", got.Events[0].Name)
		assert.ElementsMatch(t, c.want, got.Events[0].Attributes)
	}
}

func TestACallThatFailsIsCountedByItsLastFailure(t *testing.T) {
	m := newMeters()
	policy := retry.MustPolicy(retry.Name("pay"), retry.Fixed(0), retry.MaxRetries(1), retryotel.Instrument(m))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, policy.Do(t.Context(), failing(statusError(429))))
	require.Error(t, policy.Do(cancelled, failing()))
	require.Error(t, policy.Do(t.Context(), failing(statusError(429), statusError(503))))
	require.Error(t, policy.Do(t.Context(), failing(fmt.Errorf("%w: %w", retrysql.ErrCommitUnknown, context.DeadlineExceeded))))
	assert.Equal(t, map[string]int64{
		"error.type=503,retry.name=pay":            1,
		"error.type=commit_unknown,retry.name=pay": 1,
	}, m.counts("retry.errors"))
}

func TestTheScopeHasAVersionAndASchema(t *testing.T) {
	m := newMeters()
	require.NoError(t, retry.Do(t.Context(), failing(), retryotel.Instrument(m)))
	var all metricdata.ResourceMetrics
	require.NoError(t, m.reader.Collect(t.Context(), &all))
	require.Len(t, all.ScopeMetrics, 1)
	assert.Equal(t, "(devel)", all.ScopeMetrics[0].Scope.Version)
	assert.Equal(t, "https://opentelemetry.io/schemas/1.45.0", all.ScopeMetrics[0].Scope.SchemaURL)
}

func TestANameIsValidUTF8(t *testing.T) {
	m := newMeters()
	require.NoError(t, retry.Do(t.Context(), failing(), retry.Name("a\xffb"), retryotel.Instrument(m)))
	assert.Equal(t, map[string]int64{"retry.name=a\uFFFDb,retry.outcome=success": 1}, m.counts("retry.calls"))
}

func TestOutcomes(t *testing.T) {
	inner := &retry.Error{Attempts: 6, Reason: retry.ErrMaxRetries, Last: io.EOF}
	for name, c := range map[string]struct {
		err     error
		option  retry.Option
		cancel  error
		outcome string
		retries int64
	}{
		"success":                {outcome: "success"},
		"permanent":              {err: retry.Permanent(io.EOF), outcome: "rejected"},
		"a condition":            {err: context.Canceled, option: retry.If(retry.Is(io.EOF)), outcome: "rejected"},
		"an inner call gave up":  {err: inner, option: retry.If(retry.Not(retry.GaveUp)), outcome: "rejected"},
		"count":                  {err: io.EOF, outcome: "max_retries", retries: 5},
		"count of timeouts":      {err: context.DeadlineExceeded, outcome: "max_retries", retries: 5},
		"time":                   {err: io.EOF, option: retry.MaxElapsed(2 * time.Second), outcome: "max_elapsed", retries: 2},
		"hint":                   {err: retry.After(io.EOF, time.Hour), outcome: "max_retry_after"},
		"budget":                 {err: inner, option: retry.NewBudget(0, 1), outcome: "budget", retries: 1},
		"deadline":               {err: io.EOF, option: retry.Fixed(time.Hour), outcome: "deadline"},
		"cancelled":              {cancel: context.Canceled, outcome: "canceled"},
		"a cyclic cause":         {cancel: cyclicError{}, outcome: "canceled"},
		"a nil cause":            {cancel: (*fs.PathError)(nil), outcome: "canceled"},
		"a cyclic error":         {err: cyclicError{}, outcome: "rejected"},
		"Stop":                   {err: retry.Stop(io.EOF), outcome: "rejected"},
		"cancelled by a sibling": {cancel: inner, outcome: "canceled"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, stop := context.WithTimeout(t.Context(), time.Minute)
				defer stop()
				ctx, cancel := context.WithCancelCause(ctx)
				defer cancel(nil)
				if c.cancel != nil {
					cancel(c.cancel)
				}
				m := newMeters()
				_ = retry.Do(ctx, func(context.Context) error { return c.err }, retry.Fixed(time.Second), c.option, retryotel.Instrument(m))

				assert.Equal(t, map[string]int64{"retry.name=,retry.outcome=" + c.outcome: 1}, m.counts("retry.calls"))
				var retries int64
				for _, n := range m.counts("retry.retries") {
					retries += n
				}
				assert.Equal(t, c.retries, retries)
			})
		})
	}
}

func TestNamesAndMessagesFromRequestsMakeFewSeries(t *testing.T) {
	m := newMeters()
	telemetry := retryotel.Instrument(m)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for user := range 1000 {
				name := fmt.Sprint("user", user)
				assert.NoError(t, retry.Do(t.Context(), failing(errors.New(name)), retry.Fixed(0), retry.Name(name), telemetry))
			}
		})
	}
	callers.Wait()

	calls := m.counts("retry.calls")
	assert.Len(t, calls, 201)
	assert.EqualValues(t, 4, calls["retry.name=user199,retry.outcome=success"])
	assert.EqualValues(t, 4*800, calls["retry.name=_OTHER,retry.outcome=success"])
	assert.Len(t, m.counts("retry.retries"), 201)
}

func TestNilIsTheGlobalProvider(t *testing.T) {
	m := newMeters()
	otel.SetMeterProvider(m)
	require.NoError(t, retry.Do(t.Context(), failing(), retry.Name("global"), retryotel.Instrument(nil)))
	assert.EqualValues(t, 1, m.counts("retry.calls")["retry.name=global,retry.outcome=success"])
}

// A package-level option is made before any provider is set.
var (
	early       = retryotel.Instrument(nil)
	earlyMeters = newMeters()
)

func init() { otel.SetMeterProvider(earlyMeters) }

func TestTheGlobalProviderMayBeSetLater(t *testing.T) {
	const series = "retry.name=early,retry.outcome=success"
	before := earlyMeters.counts("retry.calls")[series]
	require.NoError(t, retry.Do(t.Context(), failing(), retry.Name("early"), early))
	assert.Equal(t, before+1, earlyMeters.counts("retry.calls")[series])
}

var errNoCounters = errors.New("no counters")

type (
	brokenProvider struct{ noop.MeterProvider }
	brokenMeter    struct{ noop.Meter }
)

func (brokenProvider) Meter(string, ...metric.MeterOption) metric.Meter { return brokenMeter{} }

func (brokenMeter) Int64Counter(string, ...metric.Int64CounterOption) (metric.Int64Counter, error) {
	return noop.Int64Counter{}, errNoCounters
}

func TestAProvidersErrorGoesToTheHandlerAndFailsNoCall(t *testing.T) {
	var handled error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { handled = err }))
	assert.NoError(t, retry.Do(t.Context(), failing(io.EOF), retry.Fixed(0), retryotel.Instrument(brokenProvider{})))
	assert.ErrorIs(t, handled, errNoCounters)
}

func TestSuccessAllocatesNothing(t *testing.T) {
	policy, fn := retry.MustPolicy(retry.Name("pay"), retryotel.Instrument(newMeters())), failing()
	assert.Zero(t, testing.AllocsPerRun(100, func() { _ = policy.Do(t.Context(), fn) }))
}
