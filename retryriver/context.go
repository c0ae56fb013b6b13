package retryriver

import (
	"context"
	"errors"
	"maps"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// The keys of two values that River puts in a job's context. River exports neither.
var (
	clientKey          = keyReadBy(func(ctx context.Context) { _, _ = river.ClientFromContextSafely[struct{}](ctx) })
	metadataUpdatesKey = keyReadBy(func(ctx context.Context) { _ = river.MetadataSet(ctx, metadataKey, nil) })
)

// keyReadBy returns the key that read looks up in its context.
func keyReadBy(read func(context.Context)) any {
	recorder := keyRecorder{Context: context.Background()}
	read(&recorder)
	return recorder.key
}

type keyRecorder struct {
	context.Context
	key any
}

func (r *keyRecorder) Value(key any) any {
	r.key = key
	return nil
}

type jobGetter interface {
	JobGet(ctx context.Context, id int64) (*rivertype.JobRow, error)
}

// clientIn returns the client that runs a job. River's own function for this needs
// the client's transaction type, which a Worker does not know.
func clientIn(ctx context.Context) (jobGetter, bool) {
	client, ok := ctx.Value(clientKey).(jobGetter)
	return client, ok
}

// withMetadata returns a context in which river.JobCompleteTx also stores a value
// in the job's metadata. With river.MetadataSet, River would store the value after
// the run even if the transaction had rolled back.
func withMetadata(ctx context.Context, key string, value any) context.Context {
	updates := map[string]any{key: value}
	pending, _ := ctx.Value(metadataUpdatesKey).(map[string]any)
	maps.Copy(updates, pending)
	return context.WithValue(ctx, metadataUpdatesKey, updates)
}

// shuttingDown reports whether the job's context ended because its client is
// stopping.
func shuttingDown(ctx context.Context) bool {
	return errors.Is(ctx.Err(), context.Canceled) && !cancelledRemotely(ctx)
}

func cancelledRemotely(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), river.ErrJobCancelledRemotely)
}
