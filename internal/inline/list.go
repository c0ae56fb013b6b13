// Package inline has a list whose first items need no allocation.
package inline

// Room is how many items a List holds in itself.
const Room = 6

// List is an append-only list. The zero List is empty.
//
// A slice of the head array would be simpler, but a value that points into
// itself cannot stay on the stack.
type List[T any] struct {
	n    int
	head [Room]T
	tail []T
}

// Len returns the number of items.
func (l *List[T]) Len() int { return l.n }

// At returns the address of item i.
func (l *List[T]) At(i int) *T {
	if i < Room {
		return &l.head[i]
	}
	return &l.tail[i-Room]
}

// Append adds an item at the end.
func (l *List[T]) Append(item T) {
	if l.n < Room {
		l.head[l.n] = item
	} else {
		l.tail = append(l.tail, item)
	}
	l.n++
}
