package retryriver

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry"
)

const maxKey = 255

// Keyed returns args under a key, to pass to River's Insert, InsertTx or
// InsertMany. While a job of the same kind and key has a row, in any state, the
// insert adds nothing and its result has UniqueSkippedAsDuplicate set. River
// keeps a row until 24 hours after the job ended, by default.
//
// A key is 1 to 255 bytes of UTF-8 with no NUL, and is compared exactly. Any other
// makes the insert fail with [retry.ErrInvalid], as do args that are not a JSON
// object. UniqueOpts given to the insert itself take the key's place.
func Keyed(key string, args river.JobArgs) river.JobArgs {
	return keyed{key, args}
}

// keyed adds a field to a job's args, which are the only place from which River
// takes a unique key.
type keyed struct {
	Key  string `json:"retryriver_key" river:"unique"`
	args river.JobArgs
}

func (k keyed) Kind() string {
	if k.args == nil {
		return ""
	}
	return k.args.Kind()
}

func (k keyed) MarshalJSON() ([]byte, error) {
	if k.Key == "" || len(k.Key) > maxKey || !utf8.ValidString(k.Key) || strings.Contains(k.Key, "\x00") {
		return nil, fmt.Errorf("%w key %.40q: it must be 1 to %d bytes of UTF-8 with no NUL", retry.ErrInvalid, k.Key, maxKey)
	}
	encoded, err := json.Marshal(k.args)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if !bytes.HasPrefix(encoded, []byte("{")) || json.Unmarshal(encoded, &fields) != nil {
		return nil, fmt.Errorf("%w args for Keyed: %T must encode as a JSON object", retry.ErrInvalid, k.args)
	}
	fields["retryriver_key"], _ = json.Marshal(k.Key) // a string always encodes
	return json.Marshal(fields)
}

func (k keyed) InsertOpts() (opts river.InsertOpts) {
	if args, ok := k.args.(river.JobArgsWithInsertOpts); ok {
		opts = args.InsertOpts()
	}
	// River's default leaves out cancelled jobs, so a late duplicate would start
	// a call that had given up all over again.
	opts.UniqueOpts = river.UniqueOpts{ByArgs: true, ByState: rivertype.JobStates()}
	return opts
}

func (k keyed) Hooks() []rivertype.Hook {
	if args, ok := k.args.(river.JobArgsWithHooks); ok {
		return args.Hooks()
	}
	return nil
}

func (k keyed) Plugins() []rivertype.Plugin {
	if args, ok := k.args.(river.JobArgsWithPlugins); ok {
		return args.Plugins()
	}
	return nil
}

// IdempotencyKey returns a UUID that is the same in all of a job's attempts, and
// when the job is run again, for a header such as Idempotency-Key.
//
// For a job from [Keyed] it depends only on the kind and the key, so a duplicate
// enqueued after the first job's row has gone has the same one.
func IdempotencyKey[T river.JobArgs](job *river.Job[T]) string {
	var args keyed
	_ = json.Unmarshal(job.EncodedArgs, &args) // args that are no object have no key
	name := fmt.Appendf(nil, "%s\x00%s", job.Kind, args.Key)
	if args.Key == "" {
		name = fmt.Appendf(name, "\x00%d\x00%d", job.ID, job.CreatedAt.UnixMicro())
	}
	sum := sha256.Sum256(name)
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80 // version 8 of RFC 9562
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}
