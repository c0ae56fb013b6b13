package retryriver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/retry/retry"
)

const (
	metadataKey = "retryriver"
	// version changes only if an older worker would misread a record. A new
	// field alone does not change it.
	version = 1
	// maxText is the most bytes kept of a message or a stack.
	maxText = 2048
	// leaveFor is how long a job waits for a worker that can read its record.
	leaveFor = time.Minute
)

// A record is what a job's metadata holds under metadataKey. It is a stored
// format: rows written by any release must stay readable.
type record struct {
	Version  int           `json:"version"`
	Attempts int           `json:"attempts"`
	Retries  int           `json:"retries"`
	Kinds    []int         `json:"retries_if,omitempty"`
	Start    time.Time     `json:"start"`
	Since    time.Time     `json:"since,omitzero"`
	Wait     time.Duration `json:"wait_ns"`
	Error    string        `json:"error,omitempty"`
	Stack    string        `json:"stack,omitempty"`
	Due      time.Time     `json:"due,omitzero"`
	Ended    string        `json:"ended,omitempty"`

	// The row's own columns in the run that wrote this. What has changed since
	// shows the crashes and reruns that no worker saw.
	RiverAttempt     int `json:"river_attempt"`
	RiverMaxAttempts int `json:"river_max_attempts"`
	RiverRuns        int `json:"river_runs"` // the length of AttemptedBy
}

func recordOf(state retry.State) record {
	rec := record{
		Version:  version,
		Attempts: state.Attempts,
		Retries:  state.Retries,
		Kinds:    state.Kinds,
		Start:    state.Start.UTC(),
		Since:    state.Since.UTC(),
		Wait:     state.Wait,
	}
	if state.Last != nil {
		rec.Error = clean(fmt.Sprint(state.Last))
	}
	if panicked, ok := errors.AsType[*PanicError](state.Last); ok {
		rec.Stack = clean(panicked.Stack)
	} else if stored, ok := errors.AsType[*storedError](state.Last); ok {
		rec.Stack = clean(stored.stack)
	}
	return rec
}

func (rec record) state() retry.State {
	state := retry.State{Attempts: rec.Attempts, Retries: rec.Retries, Kinds: rec.Kinds, Start: rec.Start, Since: rec.Since, Wait: rec.Wait}
	if rec.Error != "" {
		state.Last = &storedError{text: rec.Error, stack: rec.Stack}
	}
	return state
}

// readRecord returns the record in a job's metadata. One that is missing or
// damaged is the zero record. One from a newer release gives a snooze.
func readRecord(metadata []byte) (record, error) {
	if !bytes.Contains(metadata, []byte(metadataKey)) {
		return record{}, nil // most jobs, which never fail, need no decoding
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(metadata, &fields) != nil {
		return record{}, nil
	}
	var header struct{ Version int }
	if json.Unmarshal(fields[metadataKey], &header) == nil && header.Version > version {
		return record{}, fmt.Errorf("retryriver: the job's data has version %d, and this worker reads %d: %w", header.Version, version, river.JobSnooze(leaveFor))
	}
	var rec record
	if json.Unmarshal(fields[metadataKey], &rec) != nil || !rec.sound() {
		return record{}, nil
	}
	return rec, nil
}

func (rec record) sound() bool {
	counts := append([]int{rec.Attempts, rec.Retries}, rec.Kinds...)
	return rec.Version == version && slices.Min(counts) >= 0 && rec.Wait >= 0 && !rec.Start.IsZero() &&
		rec.RiverAttempt > 0 && rec.RiverMaxAttempts > 0
}

// reasonOf returns the word for why a call stopped, given its error and its last
// failure.
func reasonOf(stop, last error) string {
	gaveUp, _ := errors.AsType[*retry.Error](stop)
	switch {
	case retry.IsType[*river.JobCancelError](stop):
		return "cancelled"
	case retry.IsPermanent(stop):
		return "permanent"
	case gaveUp == nil || errors.Is(last, gaveUp): // the latter is from a call inside the handler
		return "rejected"
	case errors.Is(gaveUp.Reason, retry.ErrMaxRetries):
		return "max_retries"
	case errors.Is(gaveUp.Reason, retry.ErrMaxRetryAfter):
		return "max_retry_after"
	default:
		return "max_elapsed"
	}
}

// A storedError is a failure with the message that a job's row has for it.
type storedError struct {
	text, stack string
	cause       error // nil if it was read from the row
}

func (e *storedError) Error() string { return e.text }
func (e *storedError) Unwrap() error { return e.cause }

// storable gives err a message that River can store, and nil for nil.
func storable(err error) error {
	if err == nil {
		return nil
	}
	return &storedError{text: clean(fmt.Sprint(err)), cause: err}
}

// clean makes text short and safe for jsonb. PostgreSQL refuses a NUL there, and
// River would then fail to save the whole batch of results that held it.
func clean(text string) string {
	const replacement, more = "\uFFFD", "…"
	text = text[:min(len(text), maxText+1)]
	text = strings.ReplaceAll(strings.ToValidUTF8(text, replacement), "\x00", replacement)
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText-len(more)], "") + more
	}
	return text
}
