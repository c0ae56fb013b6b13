package retry

import (
	"context"
	"time"
)

// A function is an option that holds a function, and replaces an earlier one.
type function struct {
	keys    key
	backoff func(int) time.Duration
	log     func(context.Context, Event)
}

func (*function) isOption() {}

// A callback is an option that adds to earlier ones: a condition or a hook.
type callback struct {
	keys  key
	limit int // of MaxRetriesIf
	cond  func(error) bool
	hook  func(context.Context, Event)
}

func (*callback) isOption() {}

// A cursor walks the callbacks among a call's options, those in policies
// included. Leaving them where they are lets a caller's closures stay on its
// stack, however many there are.
type cursor struct{ option, inner int }

// next returns the next callback of a kind, or nil.
func (at *cursor) next(opts []Option, kind key) *callback {
	for ; at.option < len(opts); at.option, at.inner = at.option+1, 0 {
		var p *plan
		switch o := opts[at.option].(type) {
		case *callback:
			if o.keys == kind {
				at.option++
				return o
			}
		case *Policy:
			p = o.resolved()
		case *plan:
			p = o
		}
		for p != nil && at.inner < p.callbacks.Len() {
			c := p.callbacks.At(at.inner)
			at.inner++
			if c.keys == kind {
				return c
			}
		}
	}
	return nil
}
