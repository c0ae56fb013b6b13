package retrygrpc

import (
	"context"
	"slices"
	"sync"
	"time"
	"weak"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/latency"
)

// A route is a method on a ClientConn, which it does not keep alive.
type route struct {
	cc     weak.Pointer[grpc.ClientConn]
	method string
}

// latencies is outside the Interceptor because that is copied by value.
var latencies latency.Table[route]

// A hedgedCall is a unary call whose attempts overlap. Each has its own request,
// reply and outputs, since a loser may still be running when the call returns.
type hedgedCall struct {
	call
	invoker grpc.UnaryInvoker
	latency *latency.Tracker

	// over ends once the call has returned, or all attempts have failed after a veto.
	over context.Context
	end  context.CancelFunc

	mu         sync.Mutex
	req, reply any // the caller's, so not to be read once the call is over
	started    int
	failed     int

	// A veto is a load balancer's drop, or a pushback that says stop. No attempt
	// is sent after it, but it ends the call only once the others have failed.
	veto       error
	vetoAnswer answer
}

// An answer is what one attempt got.
type answer struct {
	reply any
	outputs
}

// hedge runs c, and gives the caller the reply and outputs of the winner alone.
func hedge(c call, after time.Duration, req, reply any, invoker grpc.UnaryInvoker) error {
	h := &hedgedCall{call: c, invoker: invoker, req: req, reply: reply}
	if c.cc != nil {
		h.latency = latencies.For(route{weak.Make(c.cc), c.method})
	} else {
		h.latency = new(latency.Tracker)
	}
	won, err := h.race(max(after, h.latency.P95()+1)) // an attempt that takes just as long is not slow
	setOutputs(c.opts, won.outputs)
	if err == nil {
		proto.Reset(asProto(reply))
		proto.Merge(asProto(reply), asProto(won.reply))
	}
	return err
}

func (h *hedgedCall) race(after time.Duration) (answer, error) {
	h.over, h.end = context.WithCancel(context.Background())
	defer func() {
		h.mu.Lock() // waits for an attempt that is copying the request
		defer h.mu.Unlock()
		h.end()
	}()
	return retry.Hedge(h.ctx, after, h.attempt, h.defaults(), h.policy, h.override, pacers.For(h.pacerKey()))
}

func (h *hedgedCall) attempt(ctx context.Context) (answer, error) {
	p := newUnaryProbe()
	n, req, reply, opts := h.start(p)
	if n == 0 {
		return h.awaitVeto()
	}
	began := time.Now()
	err := h.invoker(withAttempt(ctx, n), h.method, req, reply, h.cc, opts...)
	got := answer{reply, p.outputs}
	if err == nil {
		h.latency.Observe(time.Since(began))
		p.recycle(h.cc)
		return got, nil
	}

	v, err := h.classify(h.unaryOutcome(ctx, p, err))
	if v != final && h.fail(got, err, v != tryAgain) {
		return h.awaitVeto()
	}
	return got, err
}

// start returns the number and the arguments of a new attempt, or 0 if none may
// be sent.
func (h *hedgedCall) start(p *probe) (n int, req, reply any, opts []grpc.CallOption) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.veto != nil || h.over.Err() != nil {
		return 0, nil, nil, nil
	}
	h.started++
	opts = append(slices.DeleteFunc(forward(h.opts), isOutput), p.options[1:]...)
	return h.started, clone(h.req), clone(h.reply), opts
}

// fail counts a failure that leaves the other attempts running, and reports
// whether the call has a veto.
func (h *hedgedCall) fail(got answer, err error, vetoes bool) (vetoed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if vetoes && h.veto == nil {
		h.veto, h.vetoAnswer = err, got
	}
	if h.failed++; h.veto != nil && h.failed == h.started {
		h.end()
	}
	return h.veto != nil
}

// awaitVeto returns the veto once no other attempt can succeed.
func (h *hedgedCall) awaitVeto() (answer, error) {
	select {
	case <-h.ctx.Done():
		return answer{}, h.ctx.Err()
	case <-h.over.Done():
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.vetoAnswer, h.veto // nil only if the call has returned
	}
}
