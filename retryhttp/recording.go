package retryhttp

import (
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// maxRecording is the longest body that is kept in memory.
	maxRecording = 1 << 20
	// maxBodyWait is how long a retry waits for the rest of a body. Its writer may
	// itself be waiting for the response.
	maxBodyWait = 500 * time.Millisecond
)

// A recording keeps a short body as attempts read it. Reading it all beforehand
// would hold the request back, beyond the reach of its context. A body of unknown
// length that proves too long goes on to one attempt, unrecorded.
type recording struct {
	body      io.Reader
	length    int // 0 if unknown
	closeBody func()
	whole     atomic.Bool // all of the body is kept
	failed    atomic.Bool // it never will be

	lock  chan struct{} // guards what follows; unlike a mutex, it can be waited for with a timeout
	kept  []byte
	err   error // what followed kept
	extra int64 // the bytes that one reader has read past kept
}

func newRecording(body io.Reader, length int, closeBody func()) *recording {
	return &recording{body: body, length: length, closeBody: closeBody, lock: make(chan struct{}, 1)}
}

func (r *recording) open() io.Reader { return &recordingReader{recording: r} }

// rewind first records the rest of the body if the server answered early.
func (r *recording) rewind(answered bool) bool {
	if !answered || r.whole.Load() || r.failed.Load() {
		return !r.failed.Load()
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for !r.whole.Load() && !r.failed.Load() {
			r.lock <- struct{}{}
			r.record()
			<-r.lock
		}
	}()
	select {
	case <-done:
	case <-time.After(maxBodyWait):
		r.failed.Store(true)
	}
	return !r.failed.Load()
}

// interrupt closes the body if a Read of it stays blocked. HTTP/2 closes a
// request's body to end such a Read, and waits until it has.
func (r *recording) interrupt() {
	select {
	case r.lock <- struct{}{}:
		<-r.lock
	case <-time.After(maxBodyWait):
		r.failed.Store(true)
		r.closeBody()
	}
}

// record reads more of the body, unless it has ended or is too long to keep.
func (r *recording) record() {
	if r.err != nil || len(r.kept) > maxRecording {
		return
	}
	// Ask for all that is left and a byte more, so that a body that is too long
	// shows before its start goes out as the whole.
	limit := r.length + 1
	if r.length == 0 {
		limit = min(max(2*len(r.kept), 4<<10), maxRecording+1)
	}
	r.kept = slices.Grow(r.kept, limit-len(r.kept))
	n, err := r.body.Read(r.kept[len(r.kept):limit])
	total, ended := len(r.kept)+n, errors.Is(err, io.EOF)
	if r.length > 0 && (total > r.length || ended && total < r.length) {
		err, ended = errLength, false
	} else {
		r.kept = r.kept[:total]
	}
	if r.err = err; err != nil && !ended || total > maxRecording {
		r.failed.Store(true)
	} else if ended {
		r.whole.Store(true)
	}
}

type recordingReader struct {
	*recording
	offset int   // in kept
	past   int64 // its share of extra
}

func (r *recordingReader) Read(p []byte) (n int, err error) {
	r.lock <- struct{}{}
	defer func() { <-r.lock }()
	if r.past != r.extra {
		return 0, errTooLong
	}
	if r.offset == len(r.kept) && r.offset > maxRecording && r.err == nil {
		n, err = r.body.Read(p)
		r.extra += int64(n)
		r.past = r.extra
		return n, err
	}
	if r.offset == len(r.kept) {
		r.record()
	}
	n = copy(p, r.kept[r.offset:])
	if r.offset += n; r.offset == len(r.kept) {
		err = r.err
	}
	return n, err
}
