package retryhttp_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// forever is a pause that outlasts every test.
const forever = 1000 * time.Hour

// A delivery is how one response reaches the client.
type delivery struct {
	by      http.Handler
	headers time.Duration // how long they take
	after   int           // bytes of the body, and then:
	pause   time.Duration
	breaks  bool
}

func whole(h http.Handler) delivery { return delivery{by: h} }

func breaking(h http.Handler, after int) delivery { return delivery{by: h, after: after, breaks: true} }

func pausing(h http.Handler, after int, pause time.Duration) delivery {
	return delivery{by: h, after: after, pause: pause}
}

// A playback is a Base with no socket, for virtual time. It makes each delivery
// in turn, and then repeats the last.
type playback struct {
	deliveries []delivery
	start      time.Time
	requests   list[*http.Request]
	times      list[time.Duration]
	bodies     list[*playedBody]
	seen       hooks
	transport  *retryhttp.Transport // over this, with the policy quick()
}

// play runs test in virtual time, and then requires that every body was closed.
func play(t *testing.T, deliveries []delivery, test func(*testing.T, *playback)) {
	synctest.Test(t, func(t *testing.T) {
		p := &playback{deliveries: deliveries, start: time.Now()}
		p.transport = &retryhttp.Transport{Base: p}
		p.follow()
		test(t, p)
		synctest.Wait()
		for i, body := range p.bodies.all() {
			require.ErrorIs(t, context.Cause(body.closed), os.ErrClosed, "body %d", i+1)
		}
	})
}

func (p *playback) follow(opts ...retry.Option) {
	p.transport.Policy = quick(append(opts, p.seen.option())...)
}

func (p *playback) get(t *testing.T) reply {
	return send(p.transport, request(t, "GET", fakeURL, nil))
}

func (p *playback) elapsed() time.Duration { return time.Since(p.start) }

// asked returns one header of each request.
func (p *playback) asked(name string) (values []string) {
	for _, req := range p.requests.all() {
		values = append(values, req.Header.Get(name))
	}
	return values
}

func (p *playback) RoundTrip(req *http.Request) (*http.Response, error) {
	d := p.deliveries[min(len(p.requests.all()), len(p.deliveries)-1)]
	p.requests.add(req)
	p.times.add(p.elapsed())
	select {
	case <-time.After(d.headers):
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	w := httptest.NewRecorder()
	w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
	d.by.ServeHTTP(w, req)
	resp := w.Result()
	body := &playedBody{Reader: resp.Body, delivery: d, ctx: req.Context()}
	body.closed, body.close = context.WithCancelCause(context.Background())
	p.bodies.add(body)
	resp.Body = body
	return resp, nil
}

type playedBody struct {
	io.Reader
	delivery
	ctx, closed context.Context
	close       context.CancelCauseFunc
}

func (b *playedBody) Read(p []byte) (int, error) {
	if b.after > 0 {
		n, err := b.Reader.Read(p[:min(len(p), b.after)])
		b.after -= n
		return n, err
	}
	if b.pause > 0 {
		select {
		case <-time.After(b.pause):
			b.pause = 0
		case <-b.ctx.Done():
		case <-b.closed.Done():
		}
	}
	switch {
	case b.closed.Err() != nil:
		return 0, os.ErrClosed
	case b.ctx.Err() != nil:
		return 0, b.ctx.Err()
	case b.breaks:
		return 0, io.ErrUnexpectedEOF
	}
	return b.Reader.Read(p)
}

func (b *playedBody) Close() error {
	b.close(os.ErrClosed)
	return nil
}

// within returns a GET whose context has a deadline.
func within(t *testing.T, limit time.Duration) *http.Request {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return request(t, "GET", fakeURL, nil).WithContext(ctx)
}
