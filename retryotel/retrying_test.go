package retryotel_test

import (
	"context"
	"io"
	"iter"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
)

func (m meters) retrying() int64 { return m.counts("retry.retrying")["retry.name="] }

func TestACallIsRetryingFromItsFirstRetryToItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMeters()
		policy := retry.MustPolicy(retry.Fixed(time.Minute), retry.MaxRetries(2), retryotel.Instrument(m))
		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(10*time.Second, cancel)

		call := func(ctx context.Context, errs ...error) { _ = policy.Do(ctx, failing(errs...)) }
		go call(t.Context())
		go call(cancelled, io.EOF)
		go call(t.Context(), io.EOF)
		go call(t.Context(), io.EOF, retry.Permanent(io.EOF))
		go call(t.Context(), io.EOF, io.EOF, io.EOF)

		start := time.Now()
		for _, want := range []struct {
			at    time.Duration
			calls int64
		}{{0, 4}, {10 * time.Second, 3}, {time.Minute, 1}, {2 * time.Minute, 0}} {
			time.Sleep(want.at - time.Since(start))
			synctest.Wait()
			runtime.GC() // it must not take a call that is alive
			assert.Equal(t, want.calls, m.retrying(), want.at)
		}
	})
}

func TestAHedgedCallCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMeters()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var call sync.WaitGroup
		call.Go(func() {
			_, _ = retry.Hedge(ctx, time.Second, func(ctx context.Context) (int, error) {
				<-ctx.Done()
				return 0, ctx.Err()
			}, retryotel.Instrument(m))
		})
		time.Sleep(time.Minute)
		assert.EqualValues(t, 2, m.counts("retry.retries")["error.type=*errors.errorString,retry.name="])
		assert.EqualValues(t, 1, m.retrying())
		call.Wait()
		assert.Zero(t, m.retrying())
	})
}

func TestAStreamThatDeliversAgainIsNotRetrying(t *testing.T) {
	m := newMeters()
	var atOpen, atItem []int64
	open := func(context.Context, *int) iter.Seq2[int, error] {
		atOpen = append(atOpen, m.retrying())
		return func(yield func(int, error) bool) { _ = yield(1, nil) && yield(0, io.EOF) }
	}
	for _, err := range retry.Seq(t.Context(), open, retry.Fixed(0), retryotel.Instrument(m)) {
		require.NoError(t, err)
		if atItem = append(atItem, m.retrying()); len(atItem) == 3 {
			break
		}
	}
	assert.Equal(t, []int64{0, 1, 1}, atOpen)
	assert.Equal(t, []int64{0, 0, 0}, atItem)
	assert.Zero(t, m.retrying())
}

func TestAResumedCallIsNotCountedAsRetrying(t *testing.T) {
	m := newMeters()
	telemetry := retryotel.Instrument(m)
	first := retry.Resume(t.Context(), retry.State{}, telemetry)
	_, stop := first.Decide(io.EOF)
	require.NoError(t, stop)
	assert.Zero(t, m.retrying())
	_, _ = retry.Resume(t.Context(), first.State(), telemetry).Decide(nil)
	assert.Zero(t, m.retrying())
	assert.Len(t, m.counts("retry.calls"), 1)
}

func TestACallThatNeverEndsStopsCountingOnceItIsUnreachable(t *testing.T) {
	for name, leave := range map[string]func(*testing.T, meters){
		"a panic": func(t *testing.T, m meters) {
			assert.Panics(t, func() {
				_ = retry.Do(t.Context(), func(context.Context) error {
					if m.retrying() == 1 {
						panic("in a retry")
					}
					return io.EOF
				}, retry.Fixed(0), retryotel.Instrument(m))
			})
		},
		"an abandoned Loop": func(t *testing.T, m meters) {
			loop := retry.NewLoop(t.Context(), retryotel.Instrument(m))
			_, _ = loop.Decide(io.EOF)
			assert.EqualValues(t, 1, m.retrying())
			runtime.KeepAlive(loop)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMeters()
			leave(t, m)
			assert.Eventually(t, func() bool { runtime.GC(); return m.retrying() == 0 }, time.Minute, time.Millisecond)
		})
	}
}

func TestACallThatEndedIsNotSubtractedAgain(t *testing.T) {
	m := newMeters()
	telemetry := retryotel.Instrument(m)
	for range 100 {
		require.NoError(t, retry.Do(t.Context(), failing(io.EOF), retry.Fixed(0), telemetry))
	}
	collected := make(chan struct{})
	runtime.AddCleanup(new(*int), func(c chan struct{}) { close(c) }, collected)
	runtime.GC()
	<-collected
	assert.Zero(t, m.retrying())
}

func TestAHeldCallIsRetryingAndItsHoldIsRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 100
		m, spans := newMeters(), tracetest.NewInMemoryExporter()
		tracer := sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)).Tracer("test")
		holds := make(chan time.Duration, calls)
		policy := retry.MustPolicy(retry.NewPacer(), retry.MaxElapsed(time.Hour), retryotel.Instrument(m),
			retry.OnDone(func(_ context.Context, e retry.Event) { holds <- e.Held }))
		require.NoError(t, policy.Do(t.Context(), failing()))
		require.Zero(t, <-holds)

		var running sync.WaitGroup
		for range calls {
			running.Go(func() {
				ctx, span := tracer.Start(t.Context(), "call")
				defer span.End()
				assert.ErrorIs(t, policy.Do(ctx, func(context.Context) error { return io.EOF }), retry.ErrMaxElapsed)
			})
		}
		time.Sleep(30 * time.Minute)
		assert.EqualValues(t, calls, m.retrying())
		running.Wait()
		assert.Zero(t, m.retrying())

		var inHooks, inSpans float64
		for _, span := range spans.GetSpans() {
			gaveUp := attribute.NewSet(span.Events[len(span.Events)-1].Attributes...)
			held, _ := gaveUp.Value("retry.held")
			inHooks, inSpans = inHooks+(<-holds).Seconds(), inSpans+held.AsFloat64()
		}
		points := m.read("retry.held").Data.(metricdata.Histogram[float64]).DataPoints
		require.Len(t, points, 1)
		assert.EqualValues(t, calls, points[0].Count, "the call that was not held is left out")
		assert.InEpsilon(t, inHooks, points[0].Sum, 1e-9)
		assert.InEpsilon(t, inHooks, inSpans, 1e-9)
	})
}
