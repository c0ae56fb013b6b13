package retryhttp

import (
	"errors"
	"time"
)

const defaultStallTimeout = time.Minute

// errReplaced is the result of a read whose body a rescue has replaced.
var errReplaced = errors.New("retryhttp: the body was replaced")

// A rescue is a resumption that runs beside a stalled read, under the default
// StallTimeout. The server may only be slow, and may not allow a resumption, so
// the read goes on until there is a body to take its place.
type rescue struct {
	done     chan struct{}
	err      error // why it got no body
	panicked any   // what a hook, Prepare or Base panicked with
	// progress says that the stall came after progress, or was the first failure.
	// A break that follows is then worth a call of its own.
	progress bool
}

// doubleStallLimit does nothing if that would overflow.
func (d *download) doubleStallLimit() { d.stallLimit = max(d.stallLimit, 2*d.stallLimit) }

// onStall runs a rescue.
func (d *download) onStall(release func()) {
	d.mu.Lock()
	release() // the read then waits for d.mu
	s := &rescue{done: make(chan struct{}), progress: d.advanced || d.idle == nil}
	defer close(s.done)
	d.rescue = s
	var r *resumption
	if d.owed.start < d.owed.end && d.version.strong() {
		r = d.claim()
	}
	d.mu.Unlock()

	if r == nil {
		if s.err = errStalled; d.owed.start == d.owed.end {
			d.dropBody() // only the end of the stream is missing
		}
		s.progress = true
		return
	}
	defer func() {
		if s.panicked = recover(); s.panicked != nil {
			r.interrupt()
			d.dropBody()
		}
	}()
	if !d.advanced {
		d.doubleStallLimit() // or a server that is always this slow would never get to send
	}
	s.err = d.resume(r, errStalled)
}

// readOrRescue reads from the current body. If a rescue replaces that meanwhile,
// it returns errReplaced.
func (d *download) readOrRescue(p []byte) (int, error) {
	body := d.body
	if d.t.StallTimeout != 0 {
		return body.Read(p)
	}
	n, stalled, err := readWithin(d.stallLimit, d, body, p)
	if !stalled {
		return n, err
	}

	d.mu.Lock()
	s := d.rescue
	recovered := n > 0 || err == nil
	if recovered {
		d.busy.interrupt()
	}
	d.mu.Unlock()
	endedFirst := false
	select {
	case <-s.done:
		endedFirst = true
	default:
		<-s.done
	}

	switch {
	case s.panicked != nil:
		d.err = errStalled
		panic(s.panicked)
	case s.err == nil:
		return 0, errReplaced // the new body holds these n bytes too
	case recovered:
	case endedFirst && s.progress, canceled(d.req), d.owed.start >= d.owed.end:
		d.earlier = s.err
	default:
		d.end(s.err, nil) // the policy has had its say on this failure
	}
	return n, err
}
