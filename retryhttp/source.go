package retryhttp

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
)

// A source is a way to read a body that has no GetBody.
type source interface {
	// open returns a reader from the body's start.
	open() io.Reader
	// rewind reports whether another attempt can have the whole body. answered
	// says that the latest one got a response.
	rewind(answered bool) bool
}

// A file is a body that can be read at any offset.
type file struct {
	at         io.ReaderAt
	start, end int64
	again      atomic.Bool // an earlier attempt has had the body
}

// asFile returns body as a file, or nil. It takes only the standard library's
// own types: one that embeds a file may change its bytes in Read, as a cipher does.
func asFile(body io.Reader) *file {
	switch body.(type) {
	case *os.File, *io.SectionReader, *bytes.Reader, *strings.Reader:
	default:
		if reflect.TypeOf(body).PkgPath() != "mime/multipart" {
			return nil
		}
	}
	f, ok := body.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok || !stored(body) {
		return nil
	}
	start, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	end, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil
	}
	_, _ = f.Seek(start, io.SeekStart) // restore the caller's offset; ReadAt does not use it
	return &file{at: f, start: start, end: end}
}

// stored reports whether body reads from something like a file, not from a writer.
func stored(body io.Reader) bool {
	if f, ok := body.(fs.File); ok {
		info, err := f.Stat()
		return err == nil && info.Mode().IsRegular()
	}
	_, ok := body.(io.Seeker)
	return ok
}

var nopClosers = [...]reflect.Type{
	reflect.TypeOf(io.NopCloser(nil)),
	reflect.TypeOf(io.NopCloser(http.NoBody)), // of an io.WriterTo
}

func isNopCloser(r io.Reader) bool {
	t := reflect.TypeOf(r)
	return t == nopClosers[0] || t == nopClosers[1]
}

// unwrapNopCloser undoes what http.NewRequest does to a reader with no Close,
// such as an io.SectionReader.
func unwrapNopCloser(r io.Reader) io.Reader {
	if isNopCloser(r) {
		r, _ = reflect.TypeAssert[io.Reader](reflect.ValueOf(r).Field(0))
	}
	return r
}

// open returns a reader that fails if the file has shrunk. It does not check that
// on the first attempt, since the files of /proc and /sys misstate their size.
func (f *file) open() io.Reader {
	r := &fileReader{section: *io.NewSectionReader(f.at, f.start, math.MaxInt64-f.start)}
	if f.again.Load() {
		r.missing = f.end - f.start
	}
	return r
}

func (f *file) rewind(bool) bool {
	f.again.Store(true)
	return true
}

// A fileReader fails if its file ends early. Sent in chunks, the short body
// would look whole to the server.
type fileReader struct {
	section io.SectionReader
	missing int64
}

func (r *fileReader) Read(p []byte) (int, error) {
	n, err := r.section.Read(p)
	if r.missing -= int64(n); errors.Is(err, io.EOF) && r.missing > 0 {
		err = errLength
	}
	return n, err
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

// rewind refuses after a response, whether or not the transport has begun
// to read, so that the result does not depend on a race.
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
// closed at once: HTTP/2 relies on that to end a blocked Read.
func (r *streamReader) leave() {
	if !r.turn.CompareAndSwap(r.mine, r.mine+1) && r.turn.Load() == -r.mine {
		r.close()
	}
}
