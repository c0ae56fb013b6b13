package httptests

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

var seeds = flag.Int("seeds", 40, "random runs for each protocol, with and without an outer call")

const (
	operationsPerRun = 25
	noDeadline       = 24 * time.Hour
	longPause        = 50 * time.Second
	defaultAttempts  = 6
	storm            = 200 // requests for one operation
)

// A plan is the random part of an operation.
type plan struct {
	ID          int
	Kind        kind
	Source      source
	Size        int
	Chunked     bool
	WriterPause time.Duration // of a pipe, halfway
	Redirected  bool          // by a 307 to another host, at a signed URL

	Faults       []fault // one for each request that arrives
	Lasting      bool    // the last fault repeats
	BodyFaultAt  int
	RefusedDials int

	Validator             validator
	Age                   time.Duration // of the file
	ReplacedAt, ExpiresAt int           // the number of a request, or zero

	Deadline, ClientTimeout, AttemptTimeout time.Duration
	CancelsRead, Multierror                 bool
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func oneIn(r *rand.Rand, n int) bool { return r.IntN(n) == 0 }

func newPlan(r *rand.Rand, id int) plan {
	p := plan{
		ID: id, Kind: pick(r, kinds...), Size: pick(r, 2000, 2000, 70_000), Redirected: oneIn(r, 4),
		Lasting: oneIn(r, 5), BodyFaultAt: pick(r, 0, 1, r.IntN(2000), r.IntN(2000)), RefusedDials: pick(r, 0, 0, 0, 1),
		Deadline:      pick(r, noDeadline, noDeadline, noDeadline, 20*time.Second),
		ClientTimeout: pick(r, 0, 0, 0, 30*time.Second), AttemptTimeout: pick(r, 0, 10*time.Second),
		CancelsRead: oneIn(r, 6), Multierror: oneIn(r, 4),
	}
	for range pick(r, 1, 1, 2, 2, 3, 5) {
		p.Faults = append(p.Faults, pick(r, allFaults...))
	}
	if oneIn(r, 8) { // an outage
		p.Faults, p.Lasting = []fault{pick(r, unavailable, earlyRefusal)}, true
	}
	if p.Kind != download {
		if p.Source = pick(r, sources...); p.Source == noBody {
			p.Size = 0
		}
		p.Chunked, p.WriterPause = p.Source == piped && oneIn(r, 2), pick(r, 3*time.Second, longPause)
		return p
	}
	if !p.Lasting && !oneIn(r, 3) {
		p.Faults[0] = pick(r, bodyCut, bodyCut, bodyCut, bodyStalled, bodySilence)
	}
	p.Validator, p.Age = pick(r, validators...), pick(r, 0, 24*time.Hour)
	p.ReplacedAt, p.ExpiresAt = pick(r, 0, 0, 0, 2, 2, 3), pick(r, 0, 2, 3)
	if !p.Lasting && oneIn(r, 5) { // written twice in one second
		p.Faults[0], p.Validator, p.Age, p.ReplacedAt = bodyCut, pick(r, dateAndSize, dateHash), 0, 2
	}
	return p
}

// An operation is one thing that a program wants done, and all that the server
// and the client saw of it.
type operation struct {
	plan
	upload []byte
	files  []*os.File
	over   chan struct{}

	refusedDials, ticket, openUploads atomic.Int32

	mu                sync.Mutex
	arrivals, applied int
	met               []fault
	keys              map[string]bool
	versions          [][]byte
	written           time.Time
	lastRetried       error
	violations        []string
}

type operationKey struct{}

func operationOf(ctx context.Context) *operation {
	op, _ := ctx.Value(operationKey{}).(*operation)
	return op
}

func newOperation(p plan) *operation {
	op := &operation{plan: p, over: make(chan struct{}), keys: map[string]bool{}}
	op.refusedDials.Store(int32(p.RefusedDials))
	if content := noise(byte(p.ID), p.Size); p.Kind == download {
		op.versions = [][]byte{content}
	} else {
		op.upload = content
	}
	return op
}

func (op *operation) violated(invariant string) {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.violations = append(op.violations, invariant)
}

// A run is a client, a server and the operations between them.
type run struct {
	HTTP2, Outer             bool
	Workers                  int
	HedgeAfter, StallTimeout time.Duration
}

// Each run sends random requests through net/http's own client and server, in
// virtual time, and meets random faults. A seed fixes the plans, though not the
// jitter. To repeat one: go test -run 'RandomFaults/HTTP2/outer/7$' -seeds 8
func TestRandomFaults(t *testing.T) {
	for _, protocol := range []string{"HTTP1", "HTTP2"} {
		for _, caller := range []string{"direct", "outer"} {
			t.Run(protocol+"/"+caller, func(t *testing.T) {
				met, runs := map[fault]int{}, 0
				for seed := range *seeds {
					t.Run(fmt.Sprint(seed), func(t *testing.T) {
						r := rand.New(rand.NewPCG(uint64(seed), 0))
						c := run{
							HTTP2: protocol == "HTTP2", Outer: caller == "outer", Workers: pick(r, 1, 1, 5, operationsPerRun),
							HedgeAfter: pick(r, 0, 0, time.Second), StallTimeout: pick(r, 0, 0, 15*time.Second),
						}
						dir := t.TempDir()
						synctest.Test(t, func(t *testing.T) { c.test(t, r, dir, met) })
						runs++
					})
				}
				if runs >= 20 {
					assert.Len(t, met, len(allFaults), "some fault never happened")
				}
			})
		}
	}
}

func (c run) test(t *testing.T, r *rand.Rand, dir string, met map[fault]int) {
	mux, ops, results := http.NewServeMux(), make([]*operation, operationsPerRun), make([]result, operationsPerRun)
	queue := make(chan *operation, len(ops))
	for id := range ops {
		ops[id] = newOperation(newPlan(r, id))
		mux.Handle(fmt.Sprint("/", id), ops[id])
		queue <- ops[id]
	}
	close(queue)
	net := newNetwork(c.HTTP2, mux)
	defer net.server.Close()

	transports := map[bool]http.RoundTripper{false: c.transport(net, false), true: c.transport(net, true)}
	var workers sync.WaitGroup
	for range c.Workers {
		workers.Go(func() {
			for op := range queue {
				op.written = time.Now().Add(-op.Age)
				results[op.ID] = op.perform(&http.Client{Transport: transports[op.Kind == generatedKey], Timeout: op.ClientTimeout}, c.Outer, dir)
				close(op.over)
				time.Sleep(time.Second)
			}
		})
	}
	workers.Wait()
	time.Sleep(time.Minute) // for the writers of pipes, and the losers of hedges
	synctest.Wait()

	for id, op := range ops {
		got := results[id]
		op.checkEffects(got)
		op.checkCall(c, got)
		op.checkUploadsClosed()
		for _, invariant := range slices.Compact(op.violations) {
			t.Errorf("%s\n%+v\n%+v\n%d arrivals, status %d, %d bytes, after %v: %v", invariant, c, op.plan, op.arrivals, got.status, len(got.body), got.took, got.err)
		}
		for _, f := range op.met {
			met[f]++
		}
	}
	// The end of the bubble finds any goroutine that is left.
	assert.Zero(t, net.openBodies.Load(), "a response's body was left open")
	net.client.CloseIdleConnections()
	synctest.Wait()
	assert.Zero(t, net.openConns.Load(), "a connection was left in use")
}

func (c run) transport(base http.RoundTripper, keys bool) *retryhttp.Transport {
	return &retryhttp.Transport{
		Base: base, IdempotencyKeys: keys,
		StallTimeout: c.StallTimeout,
		HedgeAfter:   c.HedgeAfter,
		Policy: retry.MustPolicy(retry.OnRetry(func(ctx context.Context, e retry.Event) {
			op := operationOf(ctx)
			op.mu.Lock()
			defer op.mu.Unlock()
			op.lastRetried = e.Err
		})),
	}
}

// checkEffects checks what was applied, and the bytes that the caller got.
func (op *operation) checkEffects(got result) {
	if op.applied > 1 {
		op.violated("applied more than once")
	}
	if got.status == http.StatusCreated && op.applied == 0 {
		op.violated("a write that was confirmed was not applied")
	}
	if got.status == http.StatusPreconditionFailed {
		op.violated("a conditional write lost to itself")
	}
	if errors.Is(got.err, retryhttp.ErrOutcomeUnknown) && !retry.IsPermanent(got.err) {
		op.violated("an unknown outcome was not permanent")
	}
	if got.status != http.StatusOK && got.status != http.StatusCreated {
		return
	}
	if !slices.ContainsFunc(append(op.versions, receipt), func(version []byte) bool {
		return bytes.HasPrefix(version, got.body) && (got.err != nil || len(got.body) == len(version))
	}) {
		op.violated("the caller got wrong bytes")
	}
}

// checkCall checks how the call ended. Some of that is certain only where no
// other operation shares its connections.
func (op *operation) checkCall(c run, got result) {
	plain := !op.Redirected && !slices.Contains(op.met, redirectLoop) && c.HedgeAfter == 0 && op.ClientTimeout == 0
	if plain && !c.Outer && !got.reading && got.took == op.Deadline && op.lastRetried != nil &&
		!strings.Contains(fmt.Sprint(got.err), op.lastRetried.Error()) {
		op.violated("the deadline hid the failure before it")
	}
	if op.arrivals > storm && !op.mayStorm(c) {
		op.violated("a storm of requests")
	}
	if c.Workers > 1 {
		return
	}
	onlyStatuses := !slices.ContainsFunc(op.met, func(f fault) bool { return f != unavailable && f != rateLimited })
	if plain && onlyStatuses && op.Lasting && op.Source != piped && op.arrivals > defaultAttempts {
		op.violated("the outer call multiplied the attempts")
	}
	onlyEarly := op.Lasting && slices.Equal(op.Faults, []fault{earlyRefusal})
	if c.HTTP2 && onlyEarly && !op.Redirected && op.Source == piped && op.WriterPause == longPause && got.took >= longPause {
		op.violated("an early answer waited for the upload's writer")
	}
	if op.mustFinish() && (got.err != nil || got.status != http.StatusOK) {
		op.violated("a download did not finish")
	}
}

// mayStorm reports whether op's many requests are excused. Short bodies may be
// progress. And net/http's replays after PROTOCOL_ERROR are not limited in the
// first attempt of an idempotent request with no body and no AttemptTimeout.
func (op *operation) mayStorm(c run) bool {
	last := op.met[storm-1]
	firstAttempt := op.lastRetried == nil || c.Outer || op.Redirected
	return last.inBody() || last == protocolError && firstAttempt &&
		(op.Kind == download || op.Kind == put) && op.Source == noBody && op.AttemptTimeout == 0
}

// mustFinish reports whether op is a download that can resume, has the time,
// and meets too few faults to use up its retries.
func (op *operation) mustFinish() bool {
	resumable := op.Kind == download && op.ReplacedAt == 0 && op.Validator != weak && (op.Validator != dateAlone || op.Age > 0)
	patient := op.Deadline == noDeadline && op.ClientTimeout == 0 && !op.CancelsRead
	// A URL that expires before the first byte is a plain 403.
	begins := !op.Redirected || op.ExpiresAt == 0 || op.Faults[0] == bodyCut
	return resumable && patient && begins && !op.Lasting && len(op.Faults) <= 2 &&
		!slices.ContainsFunc(op.Faults, func(f fault) bool { return !slices.Contains(passingFaults, f) })
}

func (op *operation) checkUploadsClosed() {
	open := op.openUploads.Load() > 0
	for _, file := range op.files {
		open = !errors.Is(file.Close(), os.ErrClosed) || open
	}
	if open {
		op.violated("a request's body was left open")
	}
}
