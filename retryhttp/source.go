package retryhttp

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
)

// A source is a way to read a body that has no GetBody.
type source interface {
	// open returns a reader from the body's start.
	open() io.Reader
	// rewind is upload.rewind.
	rewind(answered bool) bool
}

// A file is a body that can be read at any offset.
type file struct {
	at         io.ReaderAt
	start, end int64
	again      bool
}

// asFile returns body as a file, or nil.
func asFile(body io.Reader) *file {
	body = unwrapNopCloser(body)
	f, ok := body.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	if f, ok := body.(fs.File); ok {
		if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
			return nil
		}
	}
	start, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	end, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil
	}
	_, _ = f.Seek(start, io.SeekStart) // for the caller's sake: ReadAt does not need it
	return &file{at: f, start: start, end: end}
}

var nopClosers = [...]reflect.Type{
	reflect.TypeOf(io.NopCloser(nil)),
	reflect.TypeOf(io.NopCloser(http.NoBody)), // of an io.WriterTo
}

// unwrapNopCloser undoes what http.NewRequest does to a reader with no Close,
// such as an io.SectionReader.
func unwrapNopCloser(r io.Reader) io.Reader {
	if t := reflect.TypeOf(r); t == nopClosers[0] || t == nopClosers[1] {
		r, _ = reflect.TypeAssert[io.Reader](reflect.ValueOf(r).Field(0))
	}
	return r
}

// open does not hold the first attempt to the size, which some files (those of
// /proc and /sys) misstate.
func (f *file) open() io.Reader {
	r := &fileReader{section: *io.NewSectionReader(f.at, f.start, math.MaxInt64-f.start)}
	if f.again {
		r.owed = f.end - f.start
	}
	return r
}

func (f *file) rewind(bool) bool {
	f.again = true
	return true
}

// A fileReader fails if its file has shrunk. Sent in chunks, the short body
// would pass for a whole one.
type fileReader struct {
	section io.SectionReader
	owed    int64
}

func (r *fileReader) Read(p []byte) (int, error) {
	n, err := r.section.Read(p)
	if r.owed -= int64(n); errors.Is(err, io.EOF) && r.owed > 0 {
		err = errLength
	}
	return n, err
}

// maxRecording is the longest body that is kept in memory.
const maxRecording = 1 << 20

// A recording keeps a short body as attempts read it. Reading it all beforehand
// would hold the request back, beyond the reach of its context.
type recording struct {
	body   io.Reader
	length int
	failed atomic.Bool

	mu   sync.Mutex
	kept []byte
	err  error // what followed kept
}

func (r *recording) open() io.Reader  { return &recordingReader{recording: r} }
func (r *recording) rewind(bool) bool { return !r.failed.Load() }

type recordingReader struct {
	*recording
	offset int
}

func (r *recordingReader) Read(p []byte) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.offset == len(r.kept) && r.err == nil {
		r.record()
	}
	n = copy(p, r.kept[r.offset:])
	if r.offset += n; r.offset == len(r.kept) {
		err = r.err
	}
	return n, err
}

// record reads more of the body. It asks for all that is left, so that a body
// that is too long shows before its start goes out as the whole.
func (r *recording) record() {
	if r.kept == nil {
		r.kept = make([]byte, 0, r.length+1) // the extra byte finds a body that is too long
	}
	var n int
	n, r.err = r.body.Read(r.kept[len(r.kept):cap(r.kept)])
	if total := len(r.kept) + n; total > r.length || errors.Is(r.err, io.EOF) && total < r.length {
		r.err = errLength
	} else {
		r.kept = r.kept[:total]
	}
	r.failed.Store(r.err != nil && !errors.Is(r.err, io.EOF))
}

// A stream is a body that can be read once. It passes from attempt to attempt
// until one of them reads it.
type stream struct {
	body  io.Reader
	close func()
	turn  atomic.Int64 // of the reader that may take the body; negated once it has
}

func newStream(body io.Reader, closeBody func()) *stream {
	s := &stream{body: body, close: closeBody}
	s.turn.Store(1)
	return s
}

func (s *stream) open() io.Reader { return &streamReader{s, s.turn.Load()} }

// rewind refuses after a response, whether or not the transport has got round
// to reading, so that the result does not depend on a race.
func (s *stream) rewind(answered bool) bool {
	for !answered {
		turn := s.turn.Load()
		if turn < 0 {
			break
		}
		if s.turn.CompareAndSwap(turn, turn+1) {
			return true
		}
	}
	return false
}

type streamReader struct {
	*stream
	mine int64
}

func (r *streamReader) Read(p []byte) (int, error) {
	if r.turn.Load() != -r.mine && !r.turn.CompareAndSwap(r.mine, -r.mine) {
		return 0, http.ErrBodyReadAfterClose
	}
	return r.body.Read(p)
}

// leave gives up the reader's turn. If it has taken the body, the body is
// closed at once: HTTP/2 counts on that to end a blocked Read.
func (r *streamReader) leave() {
	if !r.turn.CompareAndSwap(r.mine, r.mine+1) && r.turn.Load() == -r.mine {
		r.close()
	}
}
