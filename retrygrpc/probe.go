package retrygrpc

import (
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
)

// A probe collects, through call options, what grpc-go reports of one attempt.
type probe struct {
	outputs
	ended atomic.Uint32 // endedOK and the like

	// options are StaticMethod and then ours, with Header last. They never change,
	// so a later interceptor that keeps them sees nothing of another call.
	options [5]grpc.CallOption
}

// How grpc-go ended an RPC that had the probe's options. A later interceptor can
// make several, or none.
const (
	endedOK = 1 << iota
	endedInError
	endedExhausted // the retryPolicy of a service config spent its attempts
)

func (p *probe) finish(err error) {
	switch {
	case err == nil:
		p.ended.Or(endedOK)
	case strings.HasPrefix(err.Error(), "max retries exhausted: "):
		p.ended.Or(endedInError | endedExhausted)
	default:
		p.ended.Or(endedInError)
	}
}

func (p *probe) finished() bool { return p.ended.Load() != 0 }

// describe adds to o what the probe shows of the attempt's effect.
//
// grpc-go fills the peer if it ever opened a stream for the attempt, even where
// one of its own retries then found no connection. But an empty peer alone is no
// proof that nothing was sent: a later interceptor may have dropped the option.
func (p *probe) describe(o *outcome) {
	ended := p.ended.Load()
	o.succeeded, o.exhausted = ended&endedOK != 0, ended&endedExhausted != 0
	o.unsent = ended&(endedOK|endedInError) == endedInError && p.peer.Addr == nil && p.peer.LocalAddr == nil && p.peer.AuthInfo == nil
}

var unaryProbes = sync.Pool{New: func() any {
	p := new(probe)
	p.options = [...]grpc.CallOption{
		grpc.StaticMethod(), grpc.OnFinish(p.finish), grpc.Peer(&p.peer), grpc.Trailer(&p.trailer), grpc.Header(&p.header),
	}
	return p
}}

// newUnaryProbe returns an empty probe whose options are set.
func newUnaryProbe() *probe {
	p := unaryProbes.Get().(*probe)
	p.outputs = outputs{}
	if p.finished() { // a load costs less than a store
		p.ended.Store(0)
	}
	return p
}

// recycle lets another call use p, unless grpc-go may still write to it: a later
// interceptor can answer by itself, and leave the RPC running on cc.
func (p *probe) recycle(cc *grpc.ClientConn) {
	if p.finished() || cc == nil {
		unaryProbes.Put(p)
	}
}

// optionsFor returns the options of an attempt of c. It allocates only if the
// caller gave more than the StaticMethod that generated code passes.
func (p *probe) optionsFor(c *call) []grpc.CallOption {
	end := len(p.options)
	if !c.idempotent {
		end-- // its headers decide nothing, and grpc-go would copy them
	}
	if len(c.opts) == 0 {
		return p.options[1:end:end]
	}
	if _, static := c.opts[0].(grpc.StaticMethodCallOption); static && len(c.opts) == 1 {
		return p.options[:end:end]
	}
	return forward(c.opts, p.options[1:end]...)
}
