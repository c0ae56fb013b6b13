// Package world gives a program random settings and failures, and records what it does.
package world

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

var (
	ErrBusy  = errors.New("busy")
	ErrSlow  = errors.New("slow")
	ErrFatal = errors.New("fatal")
)

// A Program is one use of a retry library. Its flags name the differences that
// docs/migrating.md accepts for it.
type Program struct {
	Run func(context.Context, *World) error

	Jitter        bool // its waits are random
	LowerHalf     bool // and keep to the lower half of their range
	Timed         bool // it stops at World.Limit
	ErrorList     bool // its error matches that of any attempt
	CapsFirstWait bool // its first wait may be above its cap
}

// A World is the surroundings of one run.
type World struct {
	Count  uint          // 0 to 6
	Signed int           // -1 to 5
	Delay  time.Duration // may be zero
	Cap    time.Duration // at least Delay
	Any    time.Duration // may be negative, zero, or below Delay
	Limit  time.Duration // may be zero
	Flag   bool
	Took   time.Duration // by each attempt

	Script []error // the attempts' errors; the attempt after them succeeds

	Attempts []Attempt
	Hooks    []string
	Values   []int

	start time.Time
}

// An Attempt is one call of Try.
type Attempt struct {
	Start, Wait time.Duration
	Err         error
}

// New makes the world for a seed.
func New(seed uint64) *World {
	r := rand.New(rand.NewPCG(seed, 1))
	upTo := func(ms int) time.Duration { return time.Duration(r.IntN(ms)*min(r.IntN(5), 1)) * time.Millisecond }
	w := &World{
		Count: r.UintN(7), Signed: r.IntN(7) - 1, Delay: upTo(2000), Any: upTo(4000), Limit: upTo(20000), Flag: r.IntN(2) == 0,
		start: time.Now(), Took: upTo(300) + time.Microsecond*137,
	}
	w.Cap = w.Delay + upTo(8000)
	if r.IntN(8) == 0 {
		w.Any = -w.Any
	}
	for range r.IntN(13) {
		w.Script = append(w.Script, []error{ErrFatal, ErrSlow, ErrSlow, ErrBusy}[min(r.IntN(12), 3)])
	}
	return w
}

// Try makes an attempt.
func (w *World) Try() error {
	a := Attempt{Start: time.Since(w.start)}
	if n := len(w.Attempts); n > 0 {
		a.Wait = a.Start - w.Attempts[n-1].Start - w.Took
	}
	if len(w.Attempts) < len(w.Script) {
		a.Err = w.Script[len(w.Attempts)]
	}
	w.Attempts = append(w.Attempts, a)
	time.Sleep(w.Took)
	return a.Err
}

// Get makes an attempt that has a value, even if it fails.
func (w *World) Get() (int, error) {
	err := w.Try()
	return len(w.Attempts), err
}

// Notify records a call of a hook of cenkalti's.
func (w *World) Notify(err error, wait time.Duration) { w.Log(err, wait.Round(7*time.Microsecond)) }

// OnRetry records a call of a hook of avast's.
func (w *World) OnRetry(n uint, err error) { w.Log(n, err) }

// Log records a call of a hook.
func (w *World) Log(args ...any) { w.Hooks = append(w.Hooks, fmt.Sprintln(args...)) }

// Result records a call's value.
func (w *World) Result(value int, err error) error {
	w.Values = append(w.Values, value)
	return err
}
