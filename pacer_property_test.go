package retry_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func upTo(r *rand.Rand, d time.Duration) time.Duration { return 1 + time.Duration(r.Int64N(int64(d))) }

// A flapping dependency is down, limited, flaky or well, by turns.
type flapping struct {
	start  time.Time
	phases []int
	phase  time.Duration
}

func (f flapping) outcome(r *rand.Rand) error {
	switch i := int(time.Since(f.start) / f.phase); {
	case i >= len(f.phases) || f.phases[i] == 0 || f.phases[i] == 1 && r.IntN(2) == 0:
		return nil
	case f.phases[i] == 2:
		return retry.After(errUnreachable, upTo(r, time.Second))
	}
	return errUnreachable
}

// randomCall makes one call of a random kind, checks that it keeps to its limits,
// and returns how long it was held.
func randomCall(t *testing.T, r *rand.Rand, f flapping, pacer retry.Option) (held time.Duration) {
	const longestAttempt = 20 * time.Millisecond
	ctx, start, limit := t.Context(), time.Now(), upTo(r, 20*time.Second)
	opts := []retry.Option{pacer, retry.Seed(r.Uint64()), retry.OnDone(func(_ context.Context, e retry.Event) { held = e.Held })}
	kind := r.IntN(5)
	switch kind {
	case 0:
		opts = append(opts, retry.MaxElapsed(limit))
	case 1:
		ctx, opts = withDeadline(t, ctx, limit), append(opts, retry.Forever())
	case 2:
		ctx, opts = cancelledAt(t, limit), append(opts, retry.Forever())
	case 3:
		opts = append(opts, retry.Forever())
	}
	if r.IntN(4) == 0 {
		opts = append(opts, retry.PaceAll())
	}
	attempts := 0
	err := retry.Do(ctx, func(context.Context) error {
		attempts++
		assert.True(t, kind > 2 || time.Since(start) <= limit, "an attempt started after the call's time")
		time.Sleep(upTo(r, longestAttempt))
		return f.outcome(r)
	}, opts...)

	switch kind {
	case 3:
		assert.NoError(t, err)
	case 4:
		assert.LessOrEqual(t, attempts, 6)
	default:
		assert.LessOrEqual(t, time.Since(start), limit+longestAttempt)
	}
	return held
}

// misbehave makes a call that panics, is abandoned, or nests on one pacer.
func misbehave(t *testing.T, r *rand.Rand, f flapping, pacer retry.Option) {
	attempt := func(context.Context) error { return f.outcome(r) }
	defer func() { _ = recover() }()
	switch r.IntN(4) {
	case 0:
		_ = retry.Do(t.Context(), play(errUnreachable).run, pacer, retry.If(func(error) bool { panic("condition") }))
	case 1: // the pacer asks for later waits than the call has reached
		_ = retry.Do(t.Context(), attempt, pacer, retry.Backoff(func(n int) time.Duration { return []time.Duration{0, time.Second}[n] }))
	case 2:
		loop := retry.NewLoop(t.Context(), pacer)
		loop.Next()
		loop.Report(errUnreachable)
		loop.Next()
	default:
		_ = retry.Do(t.Context(), func(ctx context.Context) error { return retry.Do(ctx, attempt, pacer) }, pacer, retry.MaxRetries(4))
	}
}

// A waiter that is lost would leave the bubble deadlocked. All the bubbles share
// the pacers, so the clock also runs backwards.
func TestEveryHeldCallReturnsInTimeAndNothingIsLeft(t *testing.T) {
	var pacers retry.Pacers
	pacer := pacers.For(retry.PacerKey{})
	held := 0
	for seed := range uint64(30) {
		virtually(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			f := flapping{start: time.Now(), phase: upTo(r, 8*time.Second)}
			for range 6 {
				f.phases = append(f.phases, r.IntN(7))
			}
			unruly := seed%3 == 0
			holds := make([]time.Duration, 300)
			var calls sync.WaitGroup
			for i := range holds {
				r := rand.New(rand.NewPCG(seed, uint64(i+1)))
				calls.Go(func() {
					if time.Sleep(upTo(r, 4*f.phase)); unruly && i%4 == 0 {
						misbehave(t, r, f, pacer)
					} else {
						holds[i] = randomCall(t, r, f, pacer)
					}
				})
			}
			calls.Wait()
			for _, d := range holds {
				held += min(1, int(d/time.Millisecond))
			}
			if seed%2 == 0 { // the others leave what they remember to the next bubble
				time.Sleep(2 * time.Minute)
				require.NoError(t, retry.Do(t.Context(), succeed, pacer))
				assert.True(t, pacers.Idle())
			}
		})
	}
	assert.Greater(t, held, 1000, "too few calls were held for this to show much")
}

func TestAbandonedCallsDoNotMakeASmallTestLookLarge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := retry.NewPacer()
		for range 50 {
			loop := retry.NewLoop(t.Context(), pacer, retry.Fixed(0))
			loop.Next()
			loop.Report(errUnreachable)
			loop.Next()
		}
		var d dependency
		together(8, func() {
			assert.ErrorContains(t, retry.Do(t.Context(), d.attempt, pacer, retry.MaxRetries(100)), "after 101 attempts: ")
		})
	})
}
