package retryhttp

import (
	"io"
	"net/http"
	"sync/atomic"
)

// prepare runs Prepare on req, an attempt's own copy. Prepare may read, close
// or replace the body: what is sent is still whole, and all of it gets closed.
func (c *call) prepare(req *http.Request, n int) (err error) {
	if !hasBody(req) {
		if err = c.t.Prepare(req, n); err != nil {
			closeBody(req)
		}
		return err
	}

	lent := &lentBody{body: req.Body}
	req.Body = lent
	if req.GetBody == nil {
		req.GetBody = c.body.shared.getBody()
	}
	untouched := false
	defer func() {
		if !untouched && lent != nil {
			_ = lent.Close()
		}
	}()
	err = c.t.Prepare(req, n)
	// With a GetBody that the caller did not give, net/http would replay requests
	// that it otherwise leaves alone.
	req.GetBody = c.req.GetBody

	switch {
	case err != nil:
		closeBody(req)
	case req.Body != lent:
		req.GetBody = nil // it would give the old body
		if hasBody(req) {
			req.Body, lent = &replacedBody{req.Body, lent}, nil
		}
	case !lent.used.Load():
		req.Body, untouched = lent.body, true
	case c.body.rewind(false):
		req.Body, _, err = c.body.open()
	default:
		err = errConsumed
	}
	return err
}

func closeBody(req *http.Request) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
}

// A lentBody is an attempt's body as Prepare sees it. It notes whether Prepare
// has read or closed it.
type lentBody struct {
	body         io.ReadCloser
	used, closed atomic.Bool
}

func (b *lentBody) Read(p []byte) (int, error) {
	b.used.Store(true)
	return b.body.Read(p)
}

func (b *lentBody) Close() error {
	b.used.Store(true)
	if b.closed.Swap(true) {
		return nil
	}
	return b.body.Close()
}

// A replacedBody is one that Prepare set. It may read from the old one, so that
// is closed only when this one is.
type replacedBody struct {
	io.ReadCloser
	old *lentBody
}

func (b *replacedBody) Close() error {
	defer b.old.Close()
	return b.ReadCloser.Close()
}
