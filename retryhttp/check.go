package retryhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/retry/retry"
)

const (
	maxPeek = 64 << 10 // how much of a body Check may read
	// maxErrorPeekTime is how long Check may read the body of a 4xx or 5xx. With
	// maxDrainTime, a stalled body delays a retry by less than a second.
	maxErrorPeekTime = 500 * time.Millisecond
)

var errSlowBody = showTimeout(fmt.Errorf("retryhttp: the response's body is too slow for Check: %w", context.DeadlineExceeded))

// check judges resp, and leaves its body whole. For resentWithKey, see statusFailure.
func (t *Transport) check(resp *http.Response, timeout time.Duration, resentWithKey bool) error {
	if t.Check == nil {
		if failure := statusFailure(resp, resentWithKey); failure != nil {
			return failure
		}
		return nil
	}
	if resp.StatusCode >= http.StatusBadRequest {
		timeout = min(cmp.Or(timeout, maxErrorPeekTime), maxErrorPeekTime)
		(&note{resentWithKey: resentWithKey}).attach(resp, resp.Request) // for CheckStatus
	}
	err := peekAt(resp, timeout, t.Check)
	if err == nil {
		return nil
	}
	var own interface{ RetryAfter() time.Duration }
	if errors.As(err, &own) && own.RetryAfter() > 0 {
		return err
	}
	if hint, _ := hintOf(resp.Header); hint > 0 {
		return retry.After(err, hint)
	}
	return err
}

// peekAt runs check, and then puts back what it read.
func peekAt(resp *http.Response, timeout time.Duration, check func(*http.Response) error) error {
	p := &peek{body: resp.Body}
	if timeout > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		p.expired = ctx.Done()
	}
	resp.Body = p
	if resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = http.NoBody // the bytes belong to another protocol
	}
	panicked := true
	defer func() {
		resp.Body = p.body
		if panicked {
			_ = p.body.Close()
		} else if len(p.seen) > 0 || p.err != nil || p.pending != nil {
			resp.Body = (*peeked)(p)
		}
	}()
	err := check(resp)
	panicked = false
	return err
}

// A peek is a body as Check sees it: it ends at maxPeek, and cannot be closed.
type peek struct {
	body    io.ReadCloser
	seen    []byte
	err     error           // what followed seen
	expired <-chan struct{} // nil with no timeout
	pending chan chunk      // a read that is under way
}

// A chunk is the result of one read.
type chunk struct {
	data []byte
	err  error
}

func (p *peek) Read(b []byte) (n int, err error) {
	b = b[:min(len(b), maxPeek-len(p.seen))]
	switch {
	case p.err != nil:
		return 0, p.err
	case len(p.seen) == maxPeek:
		return 0, io.EOF
	case p.pending != nil:
		return 0, errSlowBody
	case p.expired == nil:
		n, p.err = p.body.Read(b)
	default:
		// Interrupting the read would spoil the body for the caller, so it goes on.
		p.pending = make(chan chunk, 1)
		go func(data []byte, result chan<- chunk) {
			n, err := p.body.Read(data)
			result <- chunk{data[:n], err}
		}(make([]byte, len(b)), p.pending)
		select {
		case c := <-p.pending:
			n, p.err, p.pending = copy(b, c.data), c.err, nil
		case <-p.expired:
			return 0, errSlowBody
		}
	}
	p.seen = append(p.seen, b[:n]...)
	return n, p.err
}

func (*peek) Close() error { return nil }

// A peeked is a body of which the start has been read. It gives that again, and
// then the rest.
type peeked peek

func (p *peeked) Read(b []byte) (int, error) {
	if len(p.seen) == 0 && p.pending != nil {
		c := <-p.pending
		p.seen, p.err, p.pending = c.data, c.err, nil
	}
	if len(p.seen) > 0 {
		n := copy(b, p.seen)
		p.seen = p.seen[n:]
		return n, nil
	}
	if p.err != nil {
		return 0, p.err
	}
	return p.body.Read(b)
}

func (p *peeked) Close() error { return p.body.Close() }
