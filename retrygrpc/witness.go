package retrygrpc

import (
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
)

// A witness tells whether grpc-go failed an attempt with our options in hand.
type witness struct {
	failed atomic.Bool
	option grpc.CallOption // calls finish
}

func (w *witness) finish(err error) {
	if err != nil {
		w.failed.Store(true)
	}
}

// witnesses spares each unary attempt a closure. Only one that succeeded gives
// its witness back: a later interceptor that gave up on an attempt may have left
// grpc-go running it, and its end must not count for another call.
var witnesses = sync.Pool{New: func() any {
	w := new(witness)
	w.option = grpc.OnFinish(w.finish)
	return w
}}

func borrowWitness() *witness {
	w := witnesses.Get().(*witness)
	if w.failed.Load() { // rare, and a store costs more than a load
		w.failed.Store(false)
	}
	return w
}

// unsent reports whether the attempt that filled p provably sent nothing.
//
// grpc-go fills the peer if it ever opened a stream for the attempt, even where
// one of its own retries then found no connection. But an empty peer alone is no
// proof: a later interceptor may have dropped the option.
func (w *witness) unsent(p *peer.Peer) bool {
	return w.failed.Load() && p.Addr == nil && p.LocalAddr == nil && p.AuthInfo == nil
}
