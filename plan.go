package retry

import "github.com/retry/retry/internal/inline"

// A plan is a list of options in a form that outlasts the list. Once built, it
// never changes.
type plan struct {
	settings
	callbacks inline.List[callback]
}

// A plan stands in for the options that it was built from, to a cursor.
func (*plan) isOption() {}

// defaultPlan is the plan of no options.
var defaultPlan = func() *plan {
	p := new(plan)
	_ = p.complete() // the defaults are valid
	return p
}()

// build fills an empty plan from opts.
func (p *plan) build(opts []Option) (err error) {
	if p.settings, err = resolve(opts); err != nil {
		return err
	}
	for kind := keyIf; kind <= keyOnDone; kind <<= 1 {
		if !p.named.has(kind) {
			continue
		}
		var at cursor
		for c := at.next(opts, kind); c != nil; c = at.next(opts, kind) {
			p.callbacks.Append(*c)
		}
	}
	return nil
}

// readyPlan returns the plan of opts if it already exists, or nil.
func readyPlan(opts []Option) *plan {
	switch len(opts) {
	case 0:
		return defaultPlan
	case 1:
		if p, ok := opts[0].(*Policy); ok {
			return p.resolved()
		}
	}
	return nil
}

// eager reports whether opts must be resolved before the first attempt. For
// most calls they need not be, and one that succeeds never reads them again.
func eager(opts []Option) bool {
	var keys key
	for _, o := range opts {
		if s, ok := o.(*setting); ok { // the two commonest, ahead of the switch's search
			keys |= s.keys
			continue
		}
		if p, ok := o.(*Policy); ok {
			if p != nil && p.eager {
				return true
			}
			continue
		}
		switch o := o.(type) {
		case nil, nameOption:
		case *callback:
			keys |= o.keys
		case *function:
			keys |= o.keys
		default:
			return true
		}
	}
	return keys.has(keyEager)
}
