package httptests

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// A kind is what an operation asks of the server.
type kind string

const (
	post           kind = "POST"
	keyedPost      kind = "POST with the caller's key"
	generatedKey   kind = "POST with a generated key"
	put            kind = "PUT"
	conditionalPut kind = "conditional PUT"
	download       kind = "download"
)

var kinds = []kind{post, post, keyedPost, generatedKey, put, conditionalPut, download, download, download}

// A source is where an upload comes from.
type source string

const (
	noBody     source = ""
	fromMemory source = "bytes"
	fromFile   source = "a file"
	encrypted  source = "a wrapper that embeds a file"
	piped      source = "a pipe"
)

var sources = []source{noBody, fromMemory, fromMemory, fromFile, encrypted, piped}

// secret is in the query of every URL.
const secret = "signature=hunter2"

// A result is what the caller has at the end of an operation.
type result struct {
	status  int
	body    []byte
	err     error
	reading bool // err came from the body
	took    time.Duration
}

// perform runs op as a program would, with the default policies.
func (op *operation) perform(client *http.Client, outer bool, dir string) (got result) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), operationKey{}, op), op.Deadline)
	defer cancel()
	if op.AttemptTimeout > 0 {
		ctx = retryhttp.WithOptions(ctx, retry.AttemptTimeout(op.AttemptTimeout))
	}
	if outer {
		got.err = retry.Do(ctx, func(ctx context.Context) error {
			if got = op.exchange(ctx, client, dir); got.err != nil && op.Multierror {
				return multiError{got.err}
			}
			return got.err
		}, retry.Logger(slog.New(slog.NewTextHandler(op, nil))))
	} else {
		got = op.exchange(ctx, client, dir)
	}
	got.took = time.Since(start)
	return got
}

// Write takes the outer call's log.
func (op *operation) Write(record []byte) (int, error) {
	if bytes.Contains(record, []byte(secret)) {
		op.violated("a URL's query was logged")
	}
	return len(record), nil
}

// A multiError shows its error only through Is and As, as go-multierror does.
type multiError struct{ error }

func (e multiError) Is(target error) bool { return errors.Is(e.error, target) }
func (e multiError) As(target any) bool   { return errors.As(e.error, target) }

// exchange sends op's request and reads the response.
func (op *operation) exchange(ctx context.Context, client *http.Client, dir string) result {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	req, err := op.request(ctx, dir)
	if err != nil {
		op.violated("no request: " + err.Error())
		return result{err: err}
	}
	resp, err := client.Do(req)
	if err != nil {
		return result{err: err}
	}
	defer resp.Body.Close()
	got := result{status: resp.StatusCode}
	if got.err = retryhttp.CheckStatus(resp); got.err != nil {
		return got
	}
	if op.CancelsRead {
		defer time.AfterFunc(5*time.Second, cancel).Stop()
	}
	got.body, got.err = io.ReadAll(resp.Body)
	got.reading = got.err != nil
	return got
}

func (op *operation) request(ctx context.Context, dir string) (*http.Request, error) {
	body, err := op.openBody(dir)
	if err != nil {
		return nil, err
	}
	method := cmp.Or(map[kind]string{download: "GET", put: "PUT", conditionalPut: "PUT"}[op.Kind], "POST")
	req, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("http://%s/%d?%s", apiHost, op.ID, secret), body)
	if err != nil {
		return nil, err
	}
	if !op.Chunked {
		req.ContentLength = int64(len(op.upload))
	}
	req.Header.Set("Authorization", "token")
	switch op.Kind {
	case keyedPost:
		req.Header.Set("Idempotency-Key", fmt.Sprint("order-", op.ID))
	case conditionalPut:
		req.Header.Set([]string{"If-Match", "If-None-Match"}[op.ID%2], "*")
	}
	return req, nil
}

func (op *operation) openBody(dir string) (io.Reader, error) {
	switch op.Source {
	case noBody:
		return nil, nil
	case fromMemory:
		return bytes.NewReader(op.upload), nil
	case piped:
		r, w := io.Pipe()
		go func() {
			half := len(op.upload) / 2
			_, _ = w.Write(op.upload[:half])
			time.Sleep(op.WriterPause)
			_, _ = w.Write(op.upload[half:])
			_ = w.Close()
		}()
		return &countedBody{r, count(&op.openUploads, r)}, nil
	}

	stored := bytes.Clone(op.upload)
	if op.Source == encrypted {
		new(cipherFile).apply(stored)
	}
	path := filepath.Join(dir, fmt.Sprint(op.ID))
	if len(op.files) == 0 {
		if err := os.WriteFile(path, stored, 0o600); err != nil {
			return nil, err
		}
	}
	file, err := os.Open(path)
	if op.files = append(op.files, file); op.Source == encrypted {
		return &cipherFile{File: file}, err
	}
	return file, err
}

// A cipherFile changes what it reads, and keeps state as a stream cipher does.
type cipherFile struct {
	*os.File
	position byte
}

func (c *cipherFile) Read(p []byte) (int, error) {
	n, err := c.File.Read(p)
	c.apply(p[:n])
	return n, err
}

func (c *cipherFile) apply(p []byte) {
	for i := range p {
		c.position = (c.position + 1) % 251
		p[i] ^= c.position
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
