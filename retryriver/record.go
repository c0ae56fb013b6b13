package retryriver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/retry/retry"
)

const (
	metadataKey = "retryriver"
	// version changes only if an older worker would misread a record. A new
	// field alone does not change it.
	version = 1
	// duePrecision is how much later than the end of its wait a record's Due may be.
	// Taken as exact, a wait that ends with the validity could seem to pass it.
	duePrecision = 250 * time.Millisecond
	// newerVersionWait is how long a job waits for a worker that can read its record.
	newerVersionWait = time.Minute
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
	Due      time.Time     `json:"due,omitzero"`
	Ended    string        `json:"ended,omitempty"`
	failure

	// River's columns when this was written. Comparing them with the row as it is
	// now shows the crashes and reruns since, which no worker could record.
	RiverAttempt     int `json:"river_attempt"`
	RiverMaxAttempts int `json:"river_max_attempts"`
	RiverRuns        int `json:"river_runs"` // the length of AttemptedBy
}

func recordOf(state retry.State, latest failure) record {
	return record{
		Version:  version,
		Attempts: state.Attempts,
		Retries:  state.Retries,
		Kinds:    state.Kinds,
		Start:    state.Start.UTC(),
		Since:    state.Since.UTC(),
		Wait:     state.Wait,
		Due:      state.Due.UTC(),
		failure:  latest.cleaned(),
	}
}

func (rec record) state() retry.State {
	state := retry.State{
		Attempts: rec.Attempts, Retries: rec.Retries, Kinds: rec.Kinds,
		Start: rec.Start, Since: rec.Since, Wait: rec.Wait,
	}
	if !rec.Due.IsZero() {
		since := cmp.Or(rec.Since, rec.Start)
		state.Due = since.Add(rec.Due.Sub(since).Truncate(duePrecision))
	}
	if rec.Error != "" {
		state.Last = errors.New(rec.Error)
	}
	return state
}

// readRecord returns the record in a job's metadata. One that is missing or
// damaged is the zero record. One from a newer release gives a snooze.
func readRecord(metadata []byte) (record, error) {
	stored := metadataValue(metadata, metadataKey)
	if stored == nil {
		return record{}, nil
	}
	var header struct{ Version int }
	if json.Unmarshal(stored, &header) == nil && header.Version > version {
		return record{}, fmt.Errorf("retryriver: the job's data has version %d, and this worker reads %d: %w", header.Version, version, river.JobSnooze(newerVersionWait))
	}
	var rec record
	if json.Unmarshal(stored, &rec) != nil || !rec.valid() {
		return record{}, nil
	}
	return rec, nil
}

// metadataValue returns the value of a key in a job's metadata, or nil.
func metadataValue(metadata []byte, key string) json.RawMessage {
	if !bytes.Contains(metadata, []byte(key)) {
		return nil // most jobs, which never fail, need no decoding
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(metadata, &fields) // metadata that is no object has no keys
	return fields[key]
}

func (rec record) valid() bool {
	counts := append([]int{rec.Attempts, rec.Retries}, rec.Kinds...)
	return rec.Version == version && slices.Min(counts) >= 0 && rec.Wait >= 0 && !rec.Start.IsZero() &&
		rec.RiverAttempt > 0 && rec.RiverMaxAttempts > 0
}

// reasonOf returns the word for why a call stopped, given its error and its last
// failure.
func reasonOf(stop, last error) string {
	switch gaveUp := ownError(stop, last); {
	case retry.IsType[*river.JobCancelError](stop):
		return "cancelled"
	case retry.IsPermanent(stop):
		return "permanent"
	case gaveUp == nil:
		return "rejected"
	case errors.Is(gaveUp.Reason, retry.ErrMaxRetries):
		return "max_retries"
	case errors.Is(gaveUp.Reason, retry.ErrMaxRetryAfter):
		return "max_retry_after"
	default:
		return "max_elapsed"
	}
}

// ownError returns stop if it says that the job's call gave up. It returns nil for
// any other error, such as one from a call inside the handler.
func ownError(stop, last error) *retry.Error {
	gaveUp, _ := stop.(*retry.Error) //nolint:errorlint // a wrapped one is from the handler
	if gaveUp == nil || retry.Is(gaveUp)(last) {
		return nil
	}
	return gaveUp
}
