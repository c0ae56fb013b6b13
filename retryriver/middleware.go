package retryriver

import (
	"context"
	"fmt"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// Middleware gives River the part of the worker that runs outside all other
// middleware. It applies the policy to an error that appears after the handler has
// returned nil, such as that of a [river.ResumableStep], and keeps the queries and
// passwords of URLs out of every error that River stores.
//
// A type that embeds a Worker and has middleware of its own should append to this.
func (*Worker[T]) Middleware(*rivertype.JobRow) []rivertype.WorkerMiddleware {
	return []rivertype.WorkerMiddleware{river.WorkerMiddlewareFunc(outermost)}
}

// unfinishedKey is the context key of a **run, where Work leaves a run for
// outermost to finish.
type unfinishedKey struct{ row *rivertype.JobRow }

func outermost(ctx context.Context, row *rivertype.JobRow, inner func(context.Context) error) error {
	defer cleanPanic()
	var unfinished *run
	err := inner(context.WithValue(ctx, unfinishedKey{row}, &unfinished))
	if unfinished != nil {
		err = unfinished.finish(ctx, err)
	}
	if stale := find[noResult](err); stale.error != nil {
		return stale // River knows it only unwrapped
	}
	return forRiver(err)
}

// leaveToMiddleware has outermost finish r, and reports whether it will.
func leaveToMiddleware(ctx context.Context, r *run) bool {
	unfinished, ok := ctx.Value(unfinishedKey{r.row}).(**run)
	if ok {
		*unfinished = r
	}
	return ok
}

// cleanPanic passes on a panic from middleware or a hook, with a value that is fit
// for the job's row.
func cleanPanic() {
	value := recover()
	if value == nil {
		return
	}
	if text := fmt.Sprint(value); clean(text) != text {
		value = clean(text)
	}
	panic(value)
}
