package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/internal/caller"
)

const (
	ms      = time.Millisecond
	second  = time.Second
	latency = 10 * ms // of a success and of a refusal, unless a scenario says otherwise
)

var errUnavailable = errors.New("unavailable")

// A client makes what all the calls of one simulation go through. It runs inside
// the bubble, since some peers read the clock as they are made.
type client func() caller.Func

// stateless is a client whose calls share nothing.
func stateless(call caller.Func) client { return func() caller.Func { return call } }

// unpaced and paced give each call its own seed, so that it draws the same waits
// with and without a pacer.
func unpaced(opts ...retry.Option) client {
	return func() caller.Func { return seeded(retry.MustPolicy(opts...)) }
}

func paced(opts ...retry.Option) client {
	return func() caller.Func { return seeded(retry.MustPolicy(retry.MustPolicy(opts...), retry.NewPacer())) }
}

func seeded(policy *retry.Policy) caller.Func {
	return func(ctx context.Context, fn func(context.Context) error) error {
		return retry.Do(ctx, fn, policy, retry.Seed(callOf(ctx).seed))
	}
}

// processes spreads the calls over n of a client.
func processes(n int, each client) client {
	return func() caller.Func {
		calls := make([]caller.Func, n)
		for i := range calls {
			calls[i] = each()
		}
		return func(ctx context.Context, fn func(context.Context) error) error {
			return calls[callOf(ctx).id%n](ctx, fn)
		}
	}
}

// A call is one call of a simulation. Its times run from the simulation's start.
type call struct {
	id       int
	seed     uint64
	random   *rand.Rand
	draw     float64 // uniform, for scenarios with several kinds of call
	deadline time.Duration

	start, firstAttempt, end time.Duration
	attempts                 int
	failed                   bool
}

func (c *call) took() time.Duration { return c.end - c.start }

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// A server answers an attempt that arrives now. It is called for one at a time.
type server func(now time.Duration, c *call) (took time.Duration, err error)

// A scenario is traffic and the server that it goes to.
type scenario struct {
	starts   []time.Duration // of each call, in order
	workers  int             // if set, a call also waits for a free worker
	deadline func(*call) time.Duration
	server   func() server
	seed     uint64
}

func within(d time.Duration) func(*call) time.Duration {
	return func(*call) time.Duration { return d }
}

// steady returns starts at a rate a second, each at a random moment of its own
// share of the time.
func steady(rate int, length time.Duration, seed uint64) []time.Duration {
	random, share := rand.New(rand.NewPCG(seed, 1)), second/time.Duration(rate)
	starts := make([]time.Duration, length/share)
	for i := range starts {
		starts[i] = time.Duration(i)*share + time.Duration(random.Int64N(int64(share)))
	}
	return starts
}

// poisson is steady, with calls that know nothing of each other.
func poisson(rate int, length time.Duration, seed uint64) []time.Duration {
	random, starts := rand.New(rand.NewPCG(seed, 2)), steady(rate, length, seed)
	for i := range starts {
		starts[i] = time.Duration(random.Int64N(int64(length)))
	}
	slices.Sort(starts)
	return starts
}

func atOnce(calls int) []time.Duration { return make([]time.Duration, calls) }

// A result is what came of a scenario.
type result struct {
	calls               calls
	attempts, successes []int // in each second
}

func (s scenario) run(t *testing.T, client client) (r result) {
	synctest.Test(t, func(*testing.T) {
		start, do, serve := time.Now(), client(), s.server()
		var mu sync.Mutex
		attempt := func(ctx context.Context) error {
			mu.Lock()
			took, err := r.record(time.Since(start), callOf(ctx), serve)
			mu.Unlock()
			if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < took {
				<-ctx.Done()
				return ctx.Err()
			}
			time.Sleep(took)
			return err
		}
		var running sync.WaitGroup
		workers := make(chan struct{}, max(s.workers, 0))
		for id, due := range s.starts {
			time.Sleep(due - time.Since(start))
			if s.workers > 0 {
				workers <- struct{}{}
			}
			c := s.newCall(id, time.Since(start))
			r.calls = append(r.calls, c)
			running.Go(func() {
				ctx := context.WithValue(context.Background(), callKey{}, c)
				if c.deadline > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, c.deadline)
					defer cancel()
				}
				c.failed = do(ctx, attempt) != nil
				if c.end = time.Since(start); s.workers > 0 {
					<-workers
				}
			})
		}
		running.Wait()
	})
	return r
}

func (s scenario) newCall(id int, now time.Duration) *call {
	random := rand.New(rand.NewPCG(s.seed, uint64(id)))
	c := &call{id: id, start: now, random: random, seed: random.Uint64(), draw: random.Float64()}
	if s.deadline != nil {
		c.deadline = s.deadline(c)
	}
	return c
}

func (r *result) record(now time.Duration, c *call, serve server) (time.Duration, error) {
	if c.attempts++; c.attempts == 1 {
		c.firstAttempt = now
	}
	at := int(now / second)
	for len(r.attempts) <= at {
		r.attempts, r.successes = append(r.attempts, 0), append(r.successes, 0)
	}
	r.attempts[at]++
	took, err := serve(now, c)
	if err == nil {
		r.successes[at]++
	}
	return took, err
}

type calls []*call

func (cs calls) where(keep func(*call) bool) calls {
	return slices.DeleteFunc(slices.Clone(cs), func(c *call) bool { return !keep(c) })
}

// failed returns the share that failed.
func (cs calls) failed() float64 {
	return float64(len(cs.where(func(c *call) bool { return c.failed }))) / float64(max(1, len(cs)))
}

func (cs calls) attemptsEach() float64 {
	total := 0
	for _, c := range cs {
		total += c.attempts
	}
	return float64(total) / float64(len(cs))
}

// quantile returns the time within which the share q of the calls ended.
func (cs calls) quantile(q float64) time.Duration {
	times := make([]time.Duration, len(cs))
	for i, c := range cs {
		times[i] = c.took()
	}
	slices.Sort(times)
	return times[int(q*float64(len(times)-1))]
}

// done returns when the last call ended.
func (cs calls) done() (last time.Duration) {
	for _, c := range cs {
		last = max(last, c.end)
	}
	return last
}

// A capacity serves a number of attempts a second. What a tenth of a second leaves
// unused is lost.
type capacity struct {
	perSecond   float64
	refusalCost float64 // as a share of a success's; it is taken from the next tenth

	slot       time.Duration
	used, owed float64
}

func (c *capacity) admit(now time.Duration) bool {
	room := c.perSecond / 10
	if slot := now / (100 * ms); slot != c.slot {
		c.slot, c.used, c.owed = slot, min(room, c.owed), 0
	}
	if c.used >= room {
		c.owed += c.refusalCost
		return false
	}
	c.used++
	return true
}

// answer is a success or a refusal, after the usual latency.
func answer(ok bool) (time.Duration, error) {
	if !ok {
		return latency, errUnavailable
	}
	return latency, nil
}

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

func times(ratio float64) string     { return fmt.Sprintf("%.2f×", ratio) }
func percent(share float64) string   { return fmt.Sprintf("%.1f%%", 100*share) }
func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
