package retryriver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry"
)

// committedKey is the key in a job's metadata that says that Commit completed it.
// Its value is the job's ID, so it says nothing of a job whose metadata is a copy.
const committedKey = "retryriver_committed"

// errCommittedBefore means that an earlier run of the job committed its effect.
var errCommittedBefore = errors.New("committed before")

// Commit completes job in tx and commits tx, so that what the handler wrote
// there happens once, however many attempts run. Call it last in a handler, with
// the handler's context and job, and return its error.
//
// tx is a transaction on the queue's own database, of the type that the client's
// driver uses: a *sql.Tx or a pgx.Tx.
//
// If the attempt no longer holds the job, Commit rolls back and returns
// [ErrStale], where [river.JobCompleteTx] would report success. It also rolls
// back on any other error. If the reply to the commit is lost, the job is
// retried only if the commit did not happen.
//
// If JobRetry has brought back a job that Commit completed, the effect is already
// there, so Commit rolls back and returns nil.
func Commit[Tx any, T river.JobArgs](ctx context.Context, tx Tx, job *river.Job[T]) error {
	var commit, rollback func() error
	switch tx := any(tx).(type) {
	case sqlTx:
		commit, rollback = tx.Commit, tx.Rollback
	case pgxTx:
		commit = func() error { return tx.Commit(ctx) }
		rollback = func() error { return tx.Rollback(ctx) }
	default:
		return fmt.Errorf("%w transaction for Commit: %T is neither a *sql.Tx nor a pgx.Tx", retry.ErrInvalid, tx)
	}
	if err := complete(ctx, tx, job); err != nil {
		_ = rollback() // if it fails the connection is dropped, which rolls back too
		if errors.Is(err, errCommittedBefore) {
			return nil
		}
		if errors.Is(err, ErrStale) && job.State == rivertype.JobStateRunning {
			job.State = stateStale
		}
		return err
	}
	if err := commit(); err != nil {
		return fmt.Errorf("retryriver: committing job %d: %w", job.ID, err)
	}
	job.State = rivertype.JobStateCompleted
	return nil
}

type sqlTx interface {
	Commit() error
	Rollback() error
}

type pgxTx interface {
	Commit(context.Context) error
	Rollback(context.Context) error
}

// complete marks job completed in tx, if this attempt holds it.
func complete[Tx any, T river.JobArgs](ctx context.Context, tx Tx, job *river.Job[T]) error {
	client, err := river.ClientFromContextSafely[Tx](ctx)
	if err != nil {
		return fmt.Errorf("%w use of Commit: the context has no River client whose transactions are %T", retry.ErrInvalid, tx)
	}
	// The first check stops an attempt that has already committed. The second
	// decides a race with a rescue, because by then tx has locked the row.
	current, err := client.JobGetTx(ctx, tx, job.ID)
	if err == nil && sameRun(current, job.JobRow, rivertype.JobStateRunning) {
		if committedBefore(current) {
			return errCommittedBefore
		}
		var completed *river.Job[T]
		completed, err = river.JobCompleteTx[riverdriver.Driver[Tx]](withMetadata(ctx, committedKey, job.ID), tx, job)
		if err == nil && sameRun(completed.JobRow, job.JobRow, rivertype.JobStateCompleted) {
			return nil
		}
	}
	if err == nil || errors.Is(err, rivertype.ErrNotFound) {
		return ErrStale
	}
	return fmt.Errorf("retryriver: completing job %d: %w", job.ID, err)
}

func committedBefore(row *rivertype.JobRow) bool {
	var id int64
	return json.Unmarshal(metadataValue(row.Metadata, committedKey), &id) == nil && id == row.ID
}
