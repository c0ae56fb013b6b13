package retrygrpc

import (
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
)

// A witness tells whether grpc-go finished an attempt with our options in hand.
type witness struct {
	finished atomic.Bool
	option   grpc.CallOption // sets finished
}

// witnesses spares each unary attempt a closure.
var witnesses = sync.Pool{New: func() any {
	w := new(witness)
	w.option = grpc.OnFinish(func(error) { w.finished.Store(true) })
	return w
}}

func borrowWitness() *witness {
	w := witnesses.Get().(*witness)
	w.finished.Store(false)
	return w
}

// unsent reports whether the attempt that filled p provably sent nothing.
//
// grpc-go fills the peer if it ever opened a stream for the attempt, even where
// one of its own retries then found no connection. But an empty peer alone is no
// proof: a later interceptor may have dropped the option.
func (w *witness) unsent(p *peer.Peer) bool {
	return w.finished.Load() && p.Addr == nil && p.LocalAddr == nil && p.AuthInfo == nil
}
