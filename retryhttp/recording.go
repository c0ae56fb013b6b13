package retryhttp

import (
	"errors"
	"io"
	"net/http"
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
	// maxStreamWait is the same for a body that may never end, where a pause is usual.
	maxStreamWait = 20 * time.Millisecond
)

// A recording keeps a short body as attempts read it. Reading it all beforehand
// would hold the request back, beyond the reach of its context. A body of unknown
// length that proves too long goes on to one attempt, unrecorded.
type recording struct {
	body        io.Reader
	length      int  // 0 if unknown
	live        bool // it has no length and is not stored, so it may never end
	closeBody   func()
	whole       atomic.Bool // all of the body is kept
	failed      atomic.Bool // it never will be
	interrupted atomic.Bool // the body was closed during a Read

	lock  chan struct{} // guards what follows; unlike a mutex, it lets synctest see a blocked Read
	kept  []byte
	err   error // what followed kept
	extra int64 // the bytes that one reader has read past kept
}

func newRecording(body io.Reader, length int, live bool, closeBody func()) *recording {
	return &recording{body: body, length: length, live: live, closeBody: closeBody, lock: make(chan struct{}, 1)}
}

func (r *recording) open() io.Reader {
	return &recordingReader{recording: r, reading: make(chan struct{}, 1)}
}

// maxWait returns how long to wait for a body that has paused.
func (r *recording) maxWait() time.Duration {
	if r.live {
		return maxStreamWait
	}
	return maxBodyWait
}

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
	case <-time.After(r.maxWait()):
		r.failed.Store(true)
	}
	return !r.failed.Load()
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
	if r.length > 0 && (total > r.length || ended && total < r.length) || ended && r.interrupted.Load() {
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
	offset  int           // in kept
	past    int64         // its share of extra
	reading chan struct{} // held during a Read
	left    atomic.Bool
}

// leave ends the reader, and closes the body if a Read stays blocked. HTTP/2
// closes a request's body to end such a Read, and waits until it has.
func (r *recordingReader) leave() {
	r.left.Store(true)
	select {
	case r.reading <- struct{}{}:
		<-r.reading
		return
	default:
	}
	select {
	case r.reading <- struct{}{}:
		<-r.reading
	case <-time.After(r.maxWait()):
		r.failed.Store(true)
		r.interrupted.Store(true)
		r.closeBody()
	}
}

func (r *recordingReader) Read(p []byte) (n int, err error) {
	r.reading <- struct{}{}
	defer func() { <-r.reading }()
	if r.left.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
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
