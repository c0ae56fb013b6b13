// Package proof runs each program before and after its rewrite. retryfix's tests
// make the folder before, and rewrite programs.
package proof

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	oldavast4 "example.com/fixtures/before/avast4"
	oldcenkalti4 "example.com/fixtures/before/cenkalti4"
	oldcenkalti5 "example.com/fixtures/before/cenkalti5"
	"example.com/fixtures/programs/avast4"
	"example.com/fixtures/programs/cenkalti4"
	"example.com/fixtures/programs/cenkalti5"
	"example.com/fixtures/world"
)

const (
	seeds    = 400
	rounding = 5 * time.Microsecond // a delay of zero becomes 1 ns, and grows
)

func eachProgram(t *testing.T, check func(t *testing.T, before, after world.Program)) {
	for library, sides := range map[string][2]map[string]world.Program{
		"avast4":    {oldavast4.Programs, avast4.Programs},
		"cenkalti4": {oldcenkalti4.Programs, cenkalti4.Programs},
		"cenkalti5": {oldcenkalti5.Programs, cenkalti5.Programs},
	} {
		for _, name := range slices.Sorted(maps.Keys(sides[0])) {
			t.Run(library+"/"+name, func(t *testing.T) { check(t, sides[0][name], sides[1][name]) })
		}
	}
}

// An ending is what happens to a run's context.
type ending int

const (
	never ending = iota
	cancelled
	deadline
)

type outcome struct {
	*world.World
	err   error
	ended bool          // the context had ended by then
	at    time.Duration // when it was to end
}

// isFittedIn reports whether attempt i began exactly at the time limit, or at the
// last moment that leaves room for it before the deadline.
func (o outcome) isFittedIn(i int, p world.Program, end ending) bool {
	startsAt := func(at time.Duration) bool { return i > 0 && (o.Attempts[i].Start-at).Abs() <= rounding }
	return p.Timed && startsAt(o.Limit) || end == deadline && startsAt(o.at-max(2*o.Took, o.at/20))
}

func run(t *testing.T, p world.Program, seed uint64, end ending, script []error) (o outcome) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		o.at = time.Duration(rand.New(rand.NewPCG(seed, 2)).IntN(8000))*time.Millisecond + 501*time.Microsecond
		switch end {
		case cancelled:
			defer time.AfterFunc(o.at, cancel).Stop()
		case deadline:
			ctx, cancel = context.WithTimeout(ctx, o.at)
			defer cancel()
		}
		if o.World = world.New(seed); script != nil {
			o.Script = script
		}
		o.err = p.Run(ctx, o.World)
		o.ended = ctx.Err() != nil
	})
	return o
}

func TestSameAttemptsWaitsHooksAndErrors(t *testing.T) {
	eachProgram(t, func(t *testing.T, before, after world.Program) {
		failures := 0
		for seed := range uint64(seeds) {
			for _, end := range []ending{never, cancelled, deadline} {
				if end != never && (before.Jitter || before.CapsFirstWait) {
					continue // when the context ends would depend on the waits
				}
				old, now := run(t, before, seed, end, nil), run(t, after, seed, end, nil)
				if problem := compare(before, end, old, now); problem != "" {
					t.Fatalf("seed %d, ending %d: %s\nbefore: %v %+v\nafter:  %v %+v", seed, end, problem, old.err, *old.World, now.err, *now.World)
				}
				if len(old.Attempts) > 0 && old.Attempts[0].Err != nil {
					failures++
				}
			}
		}
		if failures == 0 {
			t.Error("no attempt failed")
		}
	})
}

// compare returns how two runs differ, beyond what docs/migrating.md accepts.
func compare(p world.Program, end ending, old, now outcome) string {
	n := len(old.Attempts)
	for i := range max(n, len(now.Attempts)) {
		if i < len(now.Attempts) && now.isFittedIn(i, p, end) || i < n && end != never && old.Attempts[i].Start > old.at && old.ended {
			// Ours made a last attempt before a limit, or avast one after its context had ended.
			return compareHooks(old.Hooks[:min(i, len(old.Hooks))], now.Hooks[:min(i, len(now.Hooks))], true)
		}
		if i >= n || i >= len(now.Attempts) {
			return "the number of attempts differs"
		}
		want := old.Attempts[i].Wait
		if p.CapsFirstWait && i == 1 {
			want = min(want, max(old.Any, 0))
		}
		if !p.Jitter && (now.Attempts[i].Wait-want).Abs() > rounding {
			return "a wait differs"
		}
	}
	cutShort := old.ended || now.ended || errors.Is(now.err, context.DeadlineExceeded)
	if problem := compareHooks(old.Hooks, now.Hooks, cutShort); problem != "" {
		return problem
	}
	if !slices.Equal(old.Values, now.Values) || (old.err == nil) != (now.err == nil) {
		return "the result differs"
	}
	for _, target := range []error{world.ErrBusy, world.ErrSlow, world.ErrFatal, context.Canceled, context.DeadlineExceeded} {
		was, is := errors.Is(old.err, target), errors.Is(now.err, target)
		earlier := p.ErrorList && target != old.Attempts[n-1].Err && target != context.Canceled && target != context.DeadlineExceeded
		if was && !is && !earlier || is && !was && !cutShort {
			return "errors.Is differs for " + target.Error()
		}
	}
	return ""
}

// compareHooks lets the last call of a hook differ where a limit on time acted.
func compareHooks(old, now []string, butLast bool) string {
	if n := max(len(old), len(now)) - 1; butLast && n >= 0 && min(len(old), len(now)) >= n {
		old, now = old[:n], now[:n]
	}
	if !slices.Equal(old, now) {
		return "the hooks differ"
	}
	return ""
}

// The bounds are many standard errors wide, since the old libraries cannot be seeded.
func TestJitterKeepsItsRangeAndMean(t *testing.T) {
	down := slices.Repeat([]error{world.ErrBusy}, 12)
	eachProgram(t, func(t *testing.T, before, after world.Program) {
		if !before.Jitter {
			return
		}
		const runs, seed = 1000, 3
		var waits [2][12][]time.Duration
		for side, p := range []world.Program{before, after} {
			for range runs {
				for i, a := range run(t, p, seed, never, down).Attempts[1:] {
					waits[side][i] = append(waits[side][i], a.Wait)
				}
			}
		}
		if len(waits[0][0]) == 0 || slices.Min(waits[1][0]) == slices.Max(waits[1][0]) {
			t.Fatal("there is no jitter to compare")
		}
		for i, old := range waits[0] {
			if len(old) == 0 {
				break
			}
			now, width := waits[1][i], slices.Max(old)-slices.Min(old)
			if slices.Min(now) < slices.Min(old)-width/20 || slices.Max(now) > slices.Max(old)+width/20 {
				t.Errorf("wait %d was %v to %v, and is %v to %v", i+1, slices.Min(old), slices.Max(old), slices.Min(now), slices.Max(now))
			}
			if !before.LowerHalf && (mean(now)-mean(old)).Abs() > width/10 {
				t.Errorf("wait %d had a mean of %v, and has %v", i+1, mean(old), mean(now))
			}
		}
	})
}

func mean(waits []time.Duration) (sum time.Duration) {
	for _, wait := range waits {
		sum += wait / time.Duration(len(waits))
	}
	return sum
}
