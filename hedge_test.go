package retry_test

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry"
)

// A leg is one attempt of a hedged call.
type leg struct {
	takes time.Duration
	err   error
}

// A relay is a function whose attempts run given legs, the last of them from
// then on. Its value is the attempt's number.
type relay struct {
	legs  []leg
	began time.Time

	mu       sync.Mutex
	starts   times
	contexts []context.Context
}

func (r *relay) run(ctx context.Context) (int, error) {
	r.mu.Lock()
	r.starts, r.contexts = append(r.starts, time.Since(r.began)), append(r.contexts, ctx)
	n := len(r.starts)
	r.mu.Unlock()

	l := r.legs[min(n, len(r.legs))-1]
	select {
	case <-time.After(l.takes):
		return n, l.err
	case <-ctx.Done():
		return n, ctx.Err()
	}
}

func TestHedgeOverlapsAttempts(t *testing.T) {
	slow, quick := leg{100 * sec, nil}, leg{sec, nil}
	noFlaky := retry.MaxRetriesIf(0, retry.Is(errFlaky))
	for name, c := range map[string]struct {
		opts             options // after Fixed(3s) and NoJitter; Hedge's delay is 10s
		legs             []leg
		cancel, deadline time.Duration

		starts      times
		end         time.Duration
		value       int
		reason, err error // as in a *Error; without a reason, err is returned itself
	}{
		"a quick attempt is alone":         {legs: []leg{{10*sec - 1, nil}}, starts: times{0}, end: 10*sec - 1, value: 1},
		"the first success wins":           {legs: []leg{slow, quick}, starts: times{0, 10 * sec}, end: 11 * sec, value: 2},
		"an earlier attempt can win":       {legs: []leg{{15 * sec, nil}, slow}, starts: times{0, 10 * sec}, end: 15 * sec, value: 1},
		"two extra attempts by default":    {legs: []leg{slow}, starts: times{0, 10 * sec, 20 * sec}, end: 100 * sec, value: 1},
		"two extra under Forever":          {opts: options{retry.Forever()}, legs: []leg{slow}, starts: times{0, 10 * sec, 20 * sec}, end: 100 * sec, value: 1},
		"two extra under MaxElapsed":       {opts: options{retry.MaxElapsed(day)}, legs: []leg{slow}, starts: times{0, 10 * sec, 20 * sec}, end: 100 * sec, value: 1},
		"MaxRetries names more":            {opts: options{retry.MaxRetries(3)}, legs: []leg{slow}, starts: times{0, 10 * sec, 20 * sec, 30 * sec}, end: 100 * sec, value: 1},
		"MaxRetries(0) allows no hedge":    {opts: options{retry.MaxRetries(0)}, legs: []leg{slow}, starts: times{0}, end: 100 * sec, value: 1},
		"slowness is not a failure":        {opts: options{retry.If(never), retry.MaxRetriesIf(0, always)}, legs: []leg{slow, quick}, starts: times{0, 10 * sec}, end: 11 * sec, value: 2},
		"none starts past MaxElapsed":      {opts: options{retry.MaxElapsed(15 * sec)}, legs: []leg{slow}, starts: times{0, 10 * sec}, end: 100 * sec, value: 1},
		"failures share the count":         {legs: []leg{{sec, errFlaky}}, starts: times{0, 4 * sec, 8 * sec}, end: 9 * sec, value: 3, reason: retry.ErrMaxRetries, err: errFlaky},
		"the delay runs from each start":   {legs: []leg{{sec, errFlaky}, slow, quick}, starts: times{0, 4 * sec, 14 * sec}, end: 15 * sec, value: 3},
		"a lone failure gets the schedule": {opts: options{retry.Fixed(time.Minute)}, legs: []leg{{sec, errFlaky}, quick}, starts: times{0, 61 * sec}, end: 62 * sec, value: 2},
		"a failure is retried meanwhile":   {legs: []leg{slow, {sec, errFlaky}, quick}, starts: times{0, 10 * sec, 14 * sec}, end: 15 * sec, value: 3},
		"a long wait delays no hedge":      {opts: options{retry.Fixed(day)}, legs: []leg{slow, {sec, errFlaky}, quick}, starts: times{0, 10 * sec, 20 * sec}, end: 21 * sec, value: 3},
		"two failures share one retry":     {legs: []leg{{12 * sec, errFlaky}, {sec, errFlaky}, quick}, starts: times{0, 10 * sec, 14 * sec}, end: 15 * sec, value: 3},
		"two failures are charged once":    {opts: options{retry.MaxRetries(3), retry.NewBudget(0, 3)}, legs: []leg{{12 * sec, errFlaky}, {sec, errFlaky}, {sec, errFlaky}, quick}, starts: times{0, 10 * sec, 14 * sec, 18 * sec}, end: 19 * sec, value: 4},
		"a spent count waits for all":      {opts: options{retry.MaxRetries(1)}, legs: []leg{slow, {sec, errFlaky}}, starts: times{0, 10 * sec}, end: 100 * sec, value: 1},
		"the latest failure is returned":   {opts: options{retry.MaxRetries(1)}, legs: []leg{{50 * sec, errOther}, {sec, errFlaky}}, starts: times{0, 10 * sec}, end: 50 * sec, value: 1, reason: retry.ErrMaxRetries, err: errOther},
		"Progress restarts a spent count":  {opts: options{retry.MaxRetries(1), retry.Fixed(15 * sec)}, legs: []leg{slow, {15 * sec, progress}, quick}, starts: times{0, 10 * sec, 40 * sec}, end: 41 * sec, value: 3},
		"a granted retry fits a deadline":  {deadline: 14500 * ms, legs: []leg{{12 * sec, errFlaky}, {sec, errFlaky}, {ms, nil}}, starts: times{0, 10 * sec, 14 * sec}, end: 14*sec + ms, value: 3},
		"a kind's count stops hedges":      {opts: options{noFlaky}, legs: []leg{slow, {sec, errFlaky}}, starts: times{0, 10 * sec}, end: 100 * sec, value: 1},
		"a kind's stop outlasts others":    {opts: options{noFlaky, retry.MaxRetries(9), retry.Fixed(day)}, deadline: time.Hour, legs: []leg{slow, {15 * sec, errOther}, {sec, errFlaky}}, starts: times{0, 10 * sec, 20 * sec}, end: 100 * sec, value: 1},
		"a permanent failure ends all":     {legs: []leg{slow, {sec, permanent}}, starts: times{0, 10 * sec}, end: 11 * sec, value: 2, err: permanent},
		"a rejected failure ends all":      {opts: options{retry.If(never)}, legs: []leg{slow, {sec, errFlaky}}, starts: times{0, 10 * sec}, end: 11 * sec, value: 2, err: errFlaky},

		"a hint holds back a hedge":        {legs: []leg{slow, {sec, hint(30 * sec)}, quick}, starts: times{0, 10 * sec, 41 * sec}, end: 42 * sec, value: 3},
		"a hint delays a granted retry":    {legs: []leg{{12 * sec, hint(30 * sec)}, {sec, errFlaky}, quick}, starts: times{0, 10 * sec, 42 * sec}, end: 43 * sec, value: 3},
		"a later failure keeps the hint":   {legs: []leg{{12 * sec, errFlaky}, {sec, hint(30 * sec)}, quick}, starts: times{0, 10 * sec, 41 * sec}, end: 42 * sec, value: 3},
		"a success ends the hint's wait":   {legs: []leg{{15 * sec, nil}, {sec, hint(30 * sec)}}, starts: times{0, 10 * sec}, end: 15 * sec, value: 1},
		"too long a hint stops hedges":     {legs: []leg{{50 * sec, errOther}, {sec, hint(day)}}, starts: times{0, 10 * sec}, end: 50 * sec, value: 1, reason: retry.ErrMaxRetryAfter, err: errOther},
		"too long a hint cancels a retry":  {legs: []leg{{12 * sec, serverHint(day)}, {sec, errFlaky}}, starts: times{0, 10 * sec}, end: 12 * sec, value: 1, reason: retry.ErrMaxRetryAfter, err: serverHint(day)},
		"a hint outlasts a spent budget":   {opts: options{retry.NewBudget(0, 1)}, legs: []leg{slow, {sec / 4, hint(30 * sec)}, quick}, starts: times{0, 10 * sec, 40250 * ms}, end: 41250 * ms, value: 3},
		"a spent budget refuses hedges":    {opts: options{noBudget}, legs: []leg{{95 * sec, nil}}, starts: times{0}, end: 95 * sec, value: 1},
		"a budget refuses under Forever":   {opts: options{noBudget, retry.Forever(), new(retry.Pacers).For(retry.PacerKey{})}, legs: []leg{{95 * sec, nil}}, starts: times{0}, end: 95 * sec, value: 1},
		"a budget with room again hedges":  {opts: options{retry.NewBudget(0, 1)}, legs: []leg{slow}, starts: times{0, 10 * sec, 30 * sec}, end: 100 * sec, value: 1},
		"cancelling ends every attempt":    {opts: options{retry.MaxRetries(1)}, cancel: 15 * sec, legs: []leg{slow}, starts: times{0, 10 * sec}, end: 15 * sec, reason: context.Canceled, err: context.Canceled},
		"the deadline ends every attempt":  {deadline: 5 * sec, legs: []leg{slow}, starts: times{0}, end: 5 * sec, value: 1, reason: context.DeadlineExceeded, err: context.DeadlineExceeded},
		"AttemptTimeout is each one's own": {opts: options{retry.AttemptTimeout(15 * sec), retry.MaxRetries(1)}, legs: []leg{slow}, starts: times{0, 10 * sec}, end: 25 * sec, value: 2, reason: retry.ErrMaxRetries, err: context.DeadlineExceeded},
	} {
		virtually(t, name, func(t *testing.T) {
			ctx := t.Context()
			if c.cancel != 0 {
				ctx = cancelledAt(t, c.cancel)
			}
			if c.deadline != 0 {
				ctx = withDeadline(t, ctx, c.deadline)
			}
			fn := &relay{legs: c.legs, began: time.Now()}
			value, err := retry.Hedge(ctx, 10*sec, fn.run, append(options{retry.Fixed(3 * sec), retry.NoJitter()}, c.opts...)...)

			assert.Equal(t, c.end, time.Since(fn.began))
			synctest.Wait()
			assert.Equal(t, c.starts, fn.starts)
			for i, ctx := range fn.contexts {
				assert.Error(t, ctx.Err(), "the context of attempt %d", i+1)
			}
			if c.cancel == 0 { // which ends both attempts at once
				assert.Equal(t, c.value, value)
			}
			if c.reason != nil {
				requireGaveUp(t, err, c.reason, len(c.starts), c.err)
			} else {
				requireIdentical(t, c.err, err)
			}
		})
	}
}

func TestHedgeKeepsItsPromisesWhateverTheAttemptsDo(t *testing.T) {
	legs := rapid.Custom(func(t *rapid.T) leg {
		// Odd times keep most events apart.
		takes := time.Duration(rapid.IntRange(0, 40).Draw(t, "seconds"))*sec + time.Duration(rapid.IntRange(1, 999).Draw(t, "ns"))
		return leg{takes, rapid.SampledFrom([]error{errFlaky, serverHint(7 * sec), serverHint(25 * sec), serverHint(day), nil}).Draw(t, "err")}
	})
	limits := rapid.SampledFrom(options{nil, retry.MaxElapsed(30 * sec), retry.MaxRetryAfter(20 * sec), retry.MaxRetriesIf(1, retry.Is(errFlaky)), doubling})
	properly(t, func(t *rapid.T) {
		count, after := rapid.IntRange(0, 5).Draw(t, "count"), time.Duration(rapid.IntRange(1, 12).Draw(t, "after"))*sec
		opts := options{limits.Draw(t, "limit"), retry.NewBudget(0, rapid.IntRange(0, 3).Draw(t, "reserve")), retry.MaxRetries(count), retry.Seed(1)}
		fn := &relay{legs: rapid.SliceOfN(legs, 6, 6).Draw(t, "legs")}
		rapid.SyncTest(t, func(t *rapid.T) {
			fn.began = time.Now()
			_, err := retry.Hedge(context.Background(), after, fn.run, opts...)
			took := time.Since(fn.began)
			synctest.Wait()

			require.LessOrEqual(t, len(fn.starts), count+1)
			var ends, successes times
			for i, start := range fn.starts {
				end := start + fn.legs[i].takes
				ends = append(ends, end)
				if fn.legs[i].err == nil {
					successes = append(successes, end)
				}
				if h, ok := fn.legs[i].err.(serverHint); ok { //nolint:errorlint // not wrapped
					early := func(s time.Duration) bool { return end < s && s < end+h.RetryAfter() }
					require.False(t, slices.ContainsFunc(fn.starts, early), "starts %v ignore the hint of attempt %d", fn.starts, i+1)
				}
			}
			if len(successes) > 0 {
				require.NoError(t, err)
				require.Equal(t, slices.Min(successes), took)
			} else {
				require.True(t, retry.GaveUp(err), "got %v", err)
				require.Equal(t, slices.Max(ends), took)
			}
		})
	})
}

func TestHedgingCutsTheSlowTailTenfoldForUnderFivePercentMoreAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls, usual = 3000, 10 * ms
		measure := func(opts ...retry.Option) (p99 time.Duration, attempts int) {
			random, fn := rand.New(rand.NewPCG(1, 2)), &relay{legs: make([]leg, 3*calls)}
			for i := range fn.legs {
				if fn.legs[i].takes = usual; random.IntN(50) == 0 {
					fn.legs[i].takes *= 100
				}
			}
			latencies := make(times, calls)
			for i := range latencies {
				began := time.Now()
				_, err := retry.Hedge(t.Context(), 2*usual, fn.run, opts...)
				require.NoError(t, err)
				latencies[i] = time.Since(began)
			}
			synctest.Wait()
			return percentile(latencies, 99), len(fn.starts)
		}
		plain, _ := measure(retry.MaxRetries(0))
		hedged, attempts := measure()
		t.Logf("99th percentile %v, hedged %v, with %d attempts for %d calls", plain, hedged, attempts, calls)
		assert.Equal(t, 100*usual, plain)
		assert.LessOrEqual(t, 10*hedged, plain)
		assert.Less(t, attempts, calls*105/100)
	})
}

// secondDoes returns a function whose first attempt takes a day, whatever its
// context says, and then calls first.
func secondDoes(first, second func() error) func(context.Context) (int, error) {
	var attempts atomic.Int64
	return func(context.Context) (int, error) {
		if attempts.Add(1) > 1 {
			return 2, second()
		}
		time.Sleep(day)
		return 1, first()
	}
}

func nothing() error { return nil }

func TestHedgeDoesNotWaitForALoserAndLeavesNoGoroutineOnceItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
		began := time.Now()
		value, err := retry.Hedge(t.Context(), sec, secondDoes(nothing, nothing))
		assert.NoError(t, err)
		assert.Equal(t, 2, value)
		assert.Equal(t, sec, time.Since(began))
		time.Sleep(day)
	})
}

func TestAHedgedSuccessCountsThoughTheContextEndedAndTheOthersFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := cancelledAt(t, 1500*ms)
		value, err := retry.Hedge(ctx, sec, secondDoes(nothing, func() error { <-ctx.Done(); return ctx.Err() }))
		assert.NoError(t, err)
		assert.Equal(t, 1, value)
	})
}

func TestHedgeWithNoDelayStartsAllAtOnce(t *testing.T) {
	for want, budget := range map[int]retry.Option{3: nil, 1: noBudget} {
		synctest.Test(t, func(t *testing.T) {
			fn := &relay{legs: []leg{{sec, nil}}, began: time.Now()}
			_, err := retry.Hedge(t.Context(), 0, fn.run, budget)
			assert.NoError(t, err)
			synctest.Wait()
			assert.Equal(t, make(times, want), fn.starts)
		})
	}
}

func TestHedgeTakesAnyDelayButANegativeOne(t *testing.T) {
	_, err := retry.Hedge(t.Context(), -1, withValue(succeed))
	assert.ErrorIs(t, err, retry.ErrInvalid)
	assert.ErrorContains(t, err, "-1ns")

	fn := &relay{legs: []leg{{ms, nil}}} // in real time, where the clock is above zero
	_, err = retry.Hedge(t.Context(), longest, fn.run)
	assert.NoError(t, err)
	assert.Len(t, fn.starts, 1)
}

func TestHooksSeeAHedgeAsARetryOfErrNotDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events []retry.Event
		fn := &relay{legs: []leg{{day, nil}, {ms, nil}}}
		_, err := retry.Hedge(t.Context(), sec, fn.run, retry.OnRetry(record(&events)), retry.OnDone(record(&events)))
		assert.NoError(t, err)
		assert.Equal(t, []retry.Event{{Attempt: 1, Err: retry.ErrNotDone, Elapsed: sec}, {Attempt: 2, Elapsed: sec + ms}}, events)
	})
}

func TestAPanicInAHedgedAttemptReachesTheCallerAndCancelsTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := &relay{legs: []leg{{day, nil}, {ms, nil}}}
		assert.PanicsWithValue(t, errOther, func() {
			_, _ = retry.Hedge(t.Context(), sec, func(ctx context.Context) (int, error) {
				if n, _ := fn.run(ctx); n == 2 {
					panic(errOther)
				}
				return 0, nil
			})
		})
		assert.Error(t, fn.contexts[0].Err())
	})
}

func TestGoexitInAHedgedAttemptEndsTheCallersGoroutine(t *testing.T) {
	var wg sync.WaitGroup
	wg.Go(func() {
		_, err := retry.Hedge(t.Context(), day, withValue(func(context.Context) error { runtime.Goexit(); return nil }))
		t.Errorf("Hedge returned %v", err)
	})
	wg.Wait()
}

func TestAPanicInALoserIsNotSwallowed(t *testing.T) {
	if os.Getenv("RETRY_TEST_LATE_PANIC") != "" {
		synctest.Test(t, func(t *testing.T) {
			_, err := retry.Hedge(t.Context(), sec, secondDoes(func() error { panic("too late") }, nothing))
			require.NoError(t, err)
			time.Sleep(2 * day)
		})
		return
	}
	if runtime.GOARCH == "wasm" {
		t.Skip("WebAssembly cannot start a process")
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "RETRY_TEST_LATE_PANIC=1")
	output, err := child.CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(output), "panic: too late")
}

func TestAHookSeesTheWaitThatAHedgeCutsShort(t *testing.T) {
	virtually(t, "while another attempt runs", func(t *testing.T) {
		var events []retry.Event
		start := time.Now()
		took, err := retry.Hedge(t.Context(), 20*ms, func(ctx context.Context) (time.Duration, error) {
			switch began := time.Since(start); began {
			case 0:
				<-ctx.Done()
				return 0, ctx.Err()
			case 20 * ms:
				time.Sleep(5 * ms)
				return 0, errFlaky
			default:
				return began, nil
			}
		}, retry.Fixed(sec), retry.OnRetry(record(&events)))
		require.NoError(t, err)
		assert.Equal(t, 40*ms, took)
		require.Len(t, events, 2)
		assert.Equal(t, 15*ms, events[1].Delay)
	})
}

func TestHedgeOpenLeavesNoConnectionOfAPoolInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type conn struct {
			ctx    context.Context
			closed atomic.Bool
		}
		pool := make(chan struct{}, 10)
		var attempts, discarded atomic.Uint64
		open := func(ctx context.Context) (*conn, error) {
			select {
			case pool <- struct{}{}:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
			random := rand.New(rand.NewPCG(1, attempts.Add(1)))
			time.Sleep(time.Duration(random.IntN(30)) * ms) // it does not notice losing
			if random.IntN(100) == 0 {
				<-pool
				return nil, errFlaky
			}
			return &conn{ctx: ctx}, nil
		}
		put := func(c *conn) {
			assert.False(t, c.closed.Swap(true), "closed twice")
			<-pool
		}
		for range 10_000 {
			c, release, err := retry.HedgeOpen(t.Context(), 5*ms, open, func(c *conn) { discarded.Add(1); put(c) }, retry.MaxRetries(9))
			require.NoError(t, err)
			put(c)
			require.NoError(t, c.ctx.Err())
			release()
			require.Error(t, c.ctx.Err())
		}
		time.Sleep(sec)
		assert.Empty(t, pool)
		assert.Greater(t, discarded.Load(), uint64(5000))
	})
}

func TestAnOpenWinnerOutlivesItsAttemptTimeoutAndTheLosers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := &relay{legs: []leg{{day, nil}, {sec, nil}}}
		n, release, err := retry.HedgeOpen(t.Context(), sec, fn.run, func(int) { t.Error("nothing to discard") },
			retry.AttemptTimeout(5*sec), retry.MaxRetries(1))
		defer release()
		require.NoError(t, err)
		assert.Equal(t, 2, n)
		assert.Error(t, fn.contexts[0].Err())
		time.Sleep(time.Hour)
		assert.NoError(t, fn.contexts[1].Err())
	})
}

func TestHedgeOpenDiscardsWhatNobodyReceives(t *testing.T) {
	panics := retry.OnDone(func(context.Context, retry.Event) { panic(errOther) })
	synctest.Test(t, func(t *testing.T) {
		discarded := make(chan int, 9)
		discard := func(n int) { discarded <- n }
		assert.Panics(t, func() { _, _, _ = retry.HedgeOpen(t.Context(), sec, withValue(succeed), discard, panics) })
		assert.Len(t, discarded, 1, "the winner, when a hook panics")

		var attempts atomic.Int32
		_, release, err := retry.HedgeOpen(t.Context(), sec, func(context.Context) (int, error) {
			if attempts.Add(1) == 2 {
				return 2, permanent
			}
			time.Sleep(time.Hour)
			return 1, nil
		}, discard)
		release()
		requireIdentical(t, permanent, err)
		time.Sleep(day)
		assert.Len(t, discarded, 2, "a success long after the call failed")
	})
}

func panicInAnAttempt(context.Context) (int, error) { panic(errOther) }

func TestACrashShowsTheStackOfTheHedgedAttempt(t *testing.T) {
	if os.Getenv("RETRY_TEST_CRASH") != "" {
		_, _ = retry.Hedge(t.Context(), day, panicInAnAttempt)
	}
	if runtime.GOARCH == "wasm" {
		t.Skip("WebAssembly cannot start a process")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "RETRY_TEST_CRASH=1")
	output, err := cmd.CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(output), "panic: other")
	assert.Contains(t, string(output), "panicInAnAttempt")
}
