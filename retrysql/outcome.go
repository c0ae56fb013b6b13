package retrysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/retry/retry"
)

// ErrCommitUnknown is matched by the error of a transaction that may or may not
// have been committed, as when the connection is lost or the context ends during
// COMMIT. The error also matches its cause, so test for this one first. It is
// permanent, so outer retries stop too, and is never a conflict.
var ErrCommitUnknown = retry.Permanent(errors.New("retrysql: commit outcome unknown"))

// An outcome is how one attempt ended.
type outcome struct {
	fate fate
	err  error
}

// A fate is what became of a transaction.
type fate uint8

const (
	committed  fate = iota
	unknown         // it may have been committed
	failed          // with an error that is no reason for a retry
	conflicted      // rolled back because of another transaction
	cutOff          // rolled back, and its connection is lost or in doubt
)

// allowsRetry reports whether another attempt on db is safe, and may end better.
//
// A lone connection is no use after a timeout either: some drivers close it.
func (o outcome) allowsRetry(db Beginner) bool {
	_, pooled := db.(pool)
	return o.fate == conflicted || o.fate == cutOff && pooled
}

// afterBegin judges an error from BeginTx.
func afterBegin(ctx context.Context, err error) outcome { return uncommitted(ctx, err, true) }

// afterRollback judges an error from fn, given what Rollback then returned.
func afterRollback(ctx context.Context, err, rollbackErr error) outcome {
	// A connection error can be from any connection that fn used: only a failed
	// Rollback shows that it was this one. Drivers also close the connection when
	// a statement's own deadline passes, but that is a limit that fn chose.
	lost := rollbackErr != nil && !errors.Is(err, context.DeadlineExceeded)
	return uncommitted(ctx, err, lost)
}

// afterCommit judges what Commit returned. Only a clear refusal proves that
// nothing was committed: drivers report driver.ErrBadConn after COMMIT was sent,
// too.
func afterCommit(ctx context.Context, err error) outcome {
	switch {
	case err == nil:
		return outcome{committed, nil}
	case errors.Is(err, sql.ErrTxDone): // the context ended just before, and nothing was sent
		return outcome{cutOff, ctx.Err()}
	}
	switch symptomsOf(err) {
	case conflict:
		return outcome{conflicted, err}
	case refused:
		return outcome{failed, err}
	default:
		return outcome{unknown, fmt.Errorf("%w: %w", ErrCommitUnknown, err)}
	}
}

// uncommitted judges the error of a transaction that never reached COMMIT.
// ownConn says whether a connection error is about the transaction's own.
func uncommitted(ctx context.Context, err error, ownConn bool) outcome {
	switch s := symptomsOf(err); {
	case retry.IsPermanent(err):
		return outcome{failed, err}
	case s.has(conflict|interrupted|disconnected) && ctx.Err() != nil:
		if !errors.Is(err, ctx.Err()) { // each driver has its own way to say so
			err = fmt.Errorf("%w: %w", ctx.Err(), err)
		}
		return outcome{cutOff, err}
	case s.has(conflict):
		return outcome{conflicted, err}
	case s.has(disconnected) && ownConn:
		return outcome{cutOff, err}
	default:
		return outcome{failed, err}
	}
}

// endedEarly is the outcome of a transaction that fn may have committed.
func endedEarly(err error) outcome {
	return outcome{unknown, fmt.Errorf("%w: the function called Commit or Rollback itself: %w", ErrCommitUnknown, err)}
}
