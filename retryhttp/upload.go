package retryhttp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

var (
	errReplay   = errors.New("retryhttp: cannot send the request's body")
	errLength   = fmt.Errorf("%w: its length is not what it should be", errReplay)
	errTooLong  = fmt.Errorf("%w: it is too long to be read twice without GetBody", errReplay)
	errConsumed = fmt.Errorf("%w: Prepare consumed it", errReplay)
)

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// An upload gives each attempt a reader of its own, since a transport may go on
// reading one attempt's body while the next is under way. The zero upload is
// that of a request with no body.
type upload struct {
	req    *http.Request
	shared *sharedBody // nil if the request has GetBody
	handed bool        // req.Body went to an attempt, which closes it
}

func (u *upload) begin(req *http.Request) {
	u.req = req
	if req.GetBody == nil {
		u.shared = share(req)
	}
}

// open returns the next attempt's body. If it is not fresh, it is the one that
// the request already has.
func (u *upload) open() (body io.ReadCloser, fresh bool, err error) {
	switch {
	case u.req == nil:
		return nil, false, nil
	case u.shared != nil:
		return u.shared.open(), true, nil
	case !u.handed:
		u.handed = true
		return nil, false, nil
	}
	if body, err = u.req.GetBody(); err != nil {
		return nil, false, fmt.Errorf("%w: %w", errReplay, err)
	}
	if (body == nil || body == http.NoBody) && u.req.ContentLength != 0 {
		return nil, false, errLength
	}
	return body, true, nil
}

// rewind reports whether another attempt can have the whole body. answered says
// that the latest one got a response.
func (u *upload) rewind(answered bool) bool {
	return u.shared == nil || u.shared.source.rewind(answered)
}

// concurrent reports whether several attempts can each read all of the body at once.
func (u *upload) concurrent() bool {
	if u.shared == nil {
		return true
	}
	switch source := u.shared.source.(type) {
	case *file:
		return true
	case *recording:
		return source.length > 0
	default:
		return false
	}
}

// fork returns a copy of u for an attempt that runs beside others, and that may
// outlive the call. That attempt must open it, and then call leave.
func (u *upload) fork() upload {
	own := *u
	if u.shared != nil {
		u.shared.users.Add(1)
		if u.handed {
			u.rewind(false) // so that a file that has shrunk is noticed
		}
	}
	u.handed = true
	return own
}

// leave ends a fork.
func (u *upload) leave() {
	if u.shared != nil {
		u.shared.release()
	}
}

// end closes the caller's body, once no attempt is reading it.
func (u *upload) end() {
	if u.shared != nil {
		u.shared.release()
	} else if !u.handed {
		_ = u.req.Body.Close()
	}
}

// A sharedBody is a caller's body from which all attempts read. It is closed
// once, when the call is over and the transport has closed every reader.
type sharedBody struct {
	source source
	users  atomic.Int32
	body   io.Closer
	once   sync.Once
}

func share(req *http.Request) *sharedBody {
	s := &sharedBody{body: req.Body}
	s.users.Store(1)
	body, length := unwrapNopCloser(req.Body), req.ContentLength
	if file := asFile(body); file != nil {
		s.source = file
	} else if length <= maxRecording {
		s.source = newRecording(req.Body, int(max(length, 0)), length <= 0 && !stored(body), s.close)
	} else {
		s.source = newStream(req.Body, s.close)
	}
	return s
}

func (s *sharedBody) open() io.ReadCloser {
	s.users.Add(1)
	return &attemptBody{shared: s, reader: s.source.open()}
}

// getBody returns a GetBody for Prepare, or nil if the body can be read only
// once or may never end.
func (s *sharedBody) getBody() func() (io.ReadCloser, error) {
	switch source := s.source.(type) {
	case *stream:
		return nil
	case *recording:
		if source.live {
			return nil
		}
	}
	return func() (io.ReadCloser, error) { return io.NopCloser(s.source.open()), nil }
}

func (s *sharedBody) release() {
	if s.users.Add(-1) == 0 {
		s.close()
	}
}

func (s *sharedBody) close() { s.once.Do(func() { _ = s.body.Close() }) }

// An attemptBody is one attempt's share of a sharedBody.
type attemptBody struct {
	shared *sharedBody
	reader io.Reader
	closed atomic.Bool
}

func (b *attemptBody) Read(p []byte) (int, error) {
	if b.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.reader.Read(p)
}

func (b *attemptBody) Close() error {
	if b.closed.Swap(true) {
		return nil
	}
	if r, ok := b.reader.(interface{ leave() }); ok {
		r.leave()
	}
	b.shared.release()
	return nil
}
