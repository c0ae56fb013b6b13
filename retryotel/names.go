package retryotel

import (
	"strings"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const (
	// maxNames keeps a name made from a request's data from flooding the metrics.
	// With every outcome, it stays under the SDK's limit of 2,000 series.
	maxNames  = 200
	otherName = "_OTHER"
)

// An operation holds the attributes of one name, built once so that recording a
// call allocates nothing.
type operation struct {
	name      attribute.KeyValue
	add       []metric.AddOption    // the name alone
	record    []metric.RecordOption // the same
	byOutcome [len(outcomes)][]metric.AddOption
}

func newOperation(name string) *operation {
	op := &operation{name: nameKey.String(strings.ToValidUTF8(name, "\uFFFD"))} // or an exporter refuses the whole batch
	named := metric.WithAttributes(op.name)
	op.add, op.record = []metric.AddOption{named}, []metric.RecordOption{named}
	for i, outcome := range outcomes {
		op.byOutcome[i] = []metric.AddOption{metric.WithAttributes(op.name, outcomeKey.String(outcome.name))}
	}
	return op
}

var other = newOperation(otherName)

// names holds the operations seen so far.
type names struct {
	known  sync.Map // of *operation, by name
	adding sync.Mutex
	count  atomic.Int32
}

func (n *names) lookup(name string) *operation {
	full := n.count.Load() == maxNames
	if op, ok := n.known.Load(name); ok {
		return op.(*operation)
	}
	if full {
		return other
	}
	return n.add(name)
}

func (n *names) add(name string) *operation {
	n.adding.Lock()
	defer n.adding.Unlock()
	if n.count.Load() < maxNames {
		if _, known := n.known.LoadOrStore(name, newOperation(name)); !known {
			n.count.Add(1)
		}
	}
	return n.lookup(name)
}
