//go:build !(386 || arm || mips || mipsle)

package retryriver_test

import (
	"context"
	"crypto/sha256"
	"strings"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryriver"
)

type list []int

func (list) Kind() string { return "list" }

type unencodable struct{ C chan int }

func (unencodable) Kind() string { return "unencodable" }

// invoice has all that River reads from args.
type invoice struct {
	Number int64 `json:"number" river:"unique"`
	calls  *[]string
}

func (invoice) Kind() string { return "invoice" }

func (invoice) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: "mail", UniqueOpts: river.UniqueOpts{ByPeriod: time.Hour}}
}

func (i invoice) note(what string) river.HookInsertBeginFunc {
	return func(context.Context, *rivertype.JobInsertParams) error {
		*i.calls = append(*i.calls, what)
		return nil
	}
}

func (i invoice) Hooks() []rivertype.Hook     { return []rivertype.Hook{i.note("hook")} }
func (i invoice) Plugins() []rivertype.Plugin { return []rivertype.Plugin{i.note("plugin")} }

func TestKeyedRefusesWhatItCannotStore(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, args := range []river.JobArgs{
			retryriver.Keyed("", Payment{}),
			retryriver.Keyed(strings.Repeat("k", 256), Payment{}),
			retryriver.Keyed("a\x00", Payment{}),
			retryriver.Keyed("a\xff", Payment{}),
			retryriver.Keyed("k", list{1}),
			retryriver.Keyed("k", nil),
		} {
			_, err := r.client.Insert(r.Context(), args, nil)
			require.ErrorIs(r, err, retry.ErrInvalid)
			require.Less(r, len(err.Error()), 250)
		}
		_, err := r.client.Insert(r.Context(), retryriver.Keyed("k", unencodable{}), nil)
		require.ErrorContains(r, err, "chan int")
		require.Empty(r, retryriver.Keyed("k", nil).Kind())
	})
}

func TestKeyedKeepsWhatTheArgsSayButTheirUniqueness(t *testing.T) {
	withRig(t, func(r *rig) {
		var calls []string
		args := invoice{Number: 1<<62 + 1, calls: &calls}
		row := must(r.client.Insert(r.Context(), retryriver.Keyed("k", args), nil)).Job
		require.Equal(r, "mail", row.Queue)
		require.Equal(r, `{"number":4611686018427387905,"retryriver_key":"k"}`, string(row.EncodedArgs))
		require.ElementsMatch(r, []string{"hook", "plugin"}, calls)
		// Were this to change, duplicates would get past the rows of an older release.
		unique := sha256.Sum256([]byte(`&kind=invoice&args={"retryriver_key":"k"}`))
		require.Equal(r, unique[:], row.UniqueKey)

		for _, other := range []river.JobArgs{
			retryriver.Keyed("K", args),
			retryriver.Keyed(strings.Repeat("k", 255), args),
			retryriver.Keyed("k", Payment{}),
		} {
			require.False(r, must(r.client.Insert(r.Context(), other, nil)).UniqueSkippedAsDuplicate)
		}
	})
}

func TestAJobWithoutAKeyHasAnIdempotencyKeyOfItsOwn(t *testing.T) {
	key := func(id, created int64) string {
		return retryriver.IdempotencyKey(&job{JobRow: &rivertype.JobRow{ID: id, Kind: "payment", CreatedAt: time.Unix(created, 0), EncodedArgs: []byte("{}")}})
	}
	require.Equal(t, "6ec71a17-6d45-82e2-90e9-aaece79384bd", key(1, 1)) // a job in flight must keep its key across releases
	require.NotEqual(t, key(1, 1), key(2, 1))
	require.NotEqual(t, key(1, 1), key(1, 2))
}
