package httptests

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"time"
)

// The hosts of a random run. Only the first honours idempotency keys.
const apiHost, otherHost = "api.invalid", "other.invalid"

// A fault is what the server does in place of a proper answer.
type fault string

// With these, the request has no effect.
const (
	noFault       fault = ""
	rateLimited   fault = "429"
	earlyRefusal  fault = "429 before the body is read"
	unavailable   fault = "503"
	droppedUnread fault = "connection closed before the request is read"
)

// These follow the request's effect.
const (
	timedOut       fault = "408 while the handler runs on"
	gatewayTimeout fault = "504"
	dropped        fault = "connection closed"
	reset          fault = "stream reset"
	protocolError  fault = "stream reset with PROTOCOL_ERROR"
	slowHeaders    fault = "headers after ten minutes"
	silence        fault = "connection silent"
	redirectLoop   fault = "redirect loop"
	badLocation    fault = "bad Location"
	bodyCut        fault = "body cut"
	bodyPaused     fault = "body paused for ten minutes"
	bodyStalled    fault = "body stalled"
	bodySilence    fault = "connection silent in the body"
)

func (f fault) inBody() bool {
	return f == bodyCut || f == bodyPaused || f == bodyStalled || f == bodySilence
}

var (
	// passingFaults never keep a download from finishing.
	passingFaults = []fault{
		rateLimited, unavailable, droppedUnread, timedOut, gatewayTimeout, dropped, reset, protocolError, slowHeaders,
		bodyCut, bodyPaused, bodyStalled, bodySilence,
	}
	allFaults = append([]fault{earlyRefusal, silence, redirectLoop, badLocation}, passingFaults...)
)

func (op *operation) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Host != apiHost && r.Header.Get("Authorization") != "" {
		op.violated("credentials reached another host")
	}
	if r.URL.Query().Has("loop") {
		http.Redirect(w, r, r.URL.RequestURI(), http.StatusFound)
		return
	}
	if op.Redirected && r.Host == apiHost {
		http.Redirect(w, r, fmt.Sprintf("http://%s%s?ticket=%d", otherHost, r.URL.Path, op.ticket.Load()), http.StatusTemporaryRedirect)
		return
	}

	n, f := op.arrive()
	switch f {
	case earlyRefusal:
		w.WriteHeader(http.StatusTooManyRequests)
		return
	case droppedUnread:
		_ = connOf(r).Close()
		panic(http.ErrAbortHandler)
	}
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil:
		panic(http.ErrAbortHandler)
	case !bytes.Equal(body, op.upload):
		op.violated("the server got wrong bytes")
	}
	switch {
	case f == rateLimited:
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	case f == unavailable:
		w.WriteHeader(http.StatusServiceUnavailable)
	case op.Kind == download:
		op.answer(w, r, f, op.file(r, n))
	default:
		op.answer(w, r, f, op.apply(r))
	}
}

// arrive counts a request, and returns its number and its fault.
func (op *operation) arrive() (n int, f fault) {
	op.mu.Lock()
	defer op.mu.Unlock()
	// A storm takes no virtual time, so the server has to end it.
	if op.arrivals++; op.arrivals <= len(op.Faults) || op.Lasting && op.arrivals <= storm {
		f = op.Faults[min(op.arrivals, len(op.Faults))-1]
		op.met = append(op.met, f)
	}
	return op.arrivals, f
}

// receipt is the body of the answer to a write.
var receipt = noise(1, 2000)

// apply gives a write its effect, and returns the proper answer.
func (op *operation) apply(r *http.Request) http.HandlerFunc {
	op.mu.Lock()
	defer op.mu.Unlock()
	status, key := http.StatusCreated, r.Header.Get("Idempotency-Key")
	switch {
	case op.Kind == conditionalPut && op.applied > 0:
		status = http.StatusPreconditionFailed
	case op.Kind == put:
		op.applied = 1
	case key == "" || r.Host != apiHost || !op.keys[key]:
		op.keys[key] = true
		op.applied++
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write(receipt)
	}
}

// A validator is how the server names a version of a file.
type validator string

const (
	contentHash validator = "a hash of the contents"
	unquoted    validator = "the same without quotes"
	dateAndSize validator = "date and size, as in nginx"
	dateHash    validator = "a hash of the date"
	dateAlone   validator = "Last-Modified"
	weak        validator = "a weak ETag"
)

var validators = []validator{contentHash, unquoted, dateAndSize, dateAndSize, dateHash, dateAlone, weak}

// file returns the proper answer to request n of a download.
func (op *operation) file(r *http.Request, n int) http.HandlerFunc {
	op.mu.Lock()
	defer op.mu.Unlock()
	if n == op.ExpiresAt {
		op.ticket.Add(1)
	}
	if op.Redirected && r.URL.Query().Get("ticket") != fmt.Sprint(op.ticket.Load()) {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }
	}
	if n == op.ReplacedAt {
		// The first and last bytes change, so that a splice matches neither version.
		next := bytes.Clone(op.versions[0])
		next[0]++
		next[len(next)-1]++
		op.versions, op.written = append(op.versions, next), time.Now()
	}
	content, written := op.versions[len(op.versions)-1], op.written
	etag := map[validator]string{
		contentHash: fmt.Sprintf(`"%x"`, sha256.Sum256(content)),
		unquoted:    fmt.Sprintf(`%x`, sha256.Sum256(content)),
		dateAndSize: fmt.Sprintf(`"%x-%x"`, written.Unix(), len(content)),
		dateHash:    fmt.Sprintf(`"%x"`, sha256.Sum256(fmt.Append(nil, written.Unix()))),
		weak:        `W/"file"`,
	}[op.Validator]
	return func(w http.ResponseWriter, r *http.Request) {
		if etag != "" {
			w.Header().Set("Etag", etag)
		}
		http.ServeContent(w, r, "file.bin", written, bytes.NewReader(content))
	}
}

// answer gives the proper answer, as far as f allows.
func (op *operation) answer(w http.ResponseWriter, r *http.Request, f fault, proper http.HandlerFunc) {
	switch {
	case f == noFault:
		proper(w, r)
	case f == timedOut:
		w.WriteHeader(http.StatusRequestTimeout)
	case f == gatewayTimeout:
		w.WriteHeader(http.StatusGatewayTimeout)
	case f == redirectLoop:
		http.Redirect(w, r, r.URL.Path+"?loop", http.StatusSeeOther)
	case f == badLocation:
		w.Header().Set("Location", "http://%zz")
		w.WriteHeader(http.StatusSeeOther)
	case f.inBody():
		proper(&interrupted{w, op.BodyFaultAt, func() { op.interrupt(r, f) }}, r)
	default:
		op.interrupt(r, f)
		proper(w, r)
	}
}

// interrupt returns only from a fault that passes by itself.
func (op *operation) interrupt(r *http.Request, f fault) {
	switch f {
	case slowHeaders, bodyPaused:
		if sleep(r.Context(), 10*time.Minute) {
			return
		}
	case dropped:
		_ = connOf(r).Close()
	case protocolError:
		connOf(r).protocolError.Store(true)
	case silence, bodySilence:
		connOf(r).silent.Store(true)
		<-op.over
		_ = connOf(r).Close() // as TCP would find out in the end
	case bodyStalled:
		<-r.Context().Done()
	}
	panic(http.ErrAbortHandler)
}

// An interrupted response calls then, once, after so many bytes of its body.
type interrupted struct {
	http.ResponseWriter
	left int
	then func()
}

func (w *interrupted) Write(p []byte) (int, error) {
	if w.then == nil || len(p) <= w.left {
		w.left -= len(p)
		return w.ResponseWriter.Write(p)
	}
	n, _ := w.ResponseWriter.Write(p[:w.left])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	time.Sleep(time.Millisecond) // until the client has it
	w.then()
	w.then = nil
	rest, err := w.ResponseWriter.Write(p[n:])
	return n + rest, err
}
