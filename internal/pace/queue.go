package pace

import (
	"container/heap"
	"time"
)

// catchUp is how far back a queue makes up for turns that a late timer missed.
const catchUp = 5 * time.Millisecond

// A queue lets waiters out one at a time, oldest call first.
type queue struct {
	waiters waiters
	last    moment // the latest release
	entries uint64 // the pushes so far
}

// push adds m. A call keeps its place through one failed turn and then goes to
// the back, so that calls which always fail cannot starve the others.
func (q *queue) push(m *member, now moment) {
	if m.turns%2 == 0 {
		m.place = now
	}
	m.turns++
	q.entries++
	m.queue, m.entry = q, q.entries
	heap.Push(&q.waiters, m)
}

func (q *queue) remove(m *member) {
	heap.Remove(&q.waiters, m.index)
	m.queue = nil
}

func (q *queue) moveToFront(m *member) {
	m.place, m.entry = q.waiters[0].place, 0
	heap.Fix(&q.waiters, m.index)
}

// pop wakes the first waiter.
func (q *queue) pop() {
	m := q.waiters[0]
	q.remove(m)
	close(m.popped)
}

// drain pops a waiter for each gap that has passed. It returns when the next is
// due.
func (q *queue) drain(now moment, gap time.Duration) moment {
	for len(q.waiters) > 0 {
		if !q.take(now, gap) {
			return q.last + gap
		}
		q.pop()
	}
	return never
}

// take uses the next turn, if it is due.
func (q *queue) take(now moment, gap time.Duration) bool {
	if now < q.last+gap {
		return false
	}
	q.last = max(q.last+gap, now-catchUp)
	return true
}

// waiters is a [heap.Interface].
type waiters []*member

func (w waiters) Len() int { return len(w) }

func (w waiters) Less(i, j int) bool {
	if w[i].place != w[j].place {
		return w[i].place < w[j].place
	}
	return w[i].entry < w[j].entry
}

func (w waiters) Swap(i, j int) {
	w[i], w[j] = w[j], w[i]
	w[i].index, w[j].index = i, j
}

func (w *waiters) Push(x any) {
	m := x.(*member)
	m.index = len(*w)
	*w = append(*w, m)
}

func (w *waiters) Pop() any {
	last := len(*w) - 1
	m := (*w)[last]
	(*w)[last], *w = nil, (*w)[:last]
	return m
}
