package retrysql

import (
	"context"
	"errors"
	"fmt"

	"github.com/retry/retry"
)

// ErrCommitUnknown is matched by the error of a transaction that may or may not
// have been committed, as when the connection is lost or the context ends during
// COMMIT. The error also matches its cause, so test for this one first. It is
// permanent, so outer retries stop too, and is never a conflict.
var ErrCommitUnknown = retry.Permanent(commitUnknownError{})

type commitUnknownError struct{}

func (commitUnknownError) Error() string { return "retrysql: commit outcome unknown" }

// ErrorType names the error in metrics, so that operators can alert on it.
func (commitUnknownError) ErrorType() string { return "commit_unknown" }

// An outcome is how one attempt ended.
type outcome struct {
	kind outcomeKind
	err  error
}

type outcomeKind uint8

const (
	committed     outcomeKind = iota
	unknown                   // it may have been committed
	failed                    // rolled back, with an error that is no reason for a retry
	conflicted                // rolled back because of another transaction
	cutOff                    // rolled back by a lost connection or a timeout
	unreachable               // not begun, for the same reasons
	onStandby                 // refused a write
	closedForGood             // not begun, because the source is one connection, and that is closed
)

// abilities say what a source can do about a bad connection.
type abilities struct {
	reconnect bool // get another
	evict     bool // take one that leads to a standby out of the pool
}

// afterBegin classifies an error from BEGIN.
func afterBegin(ctx context.Context, err error, can abilities) outcome {
	if symptomsOf(err).has(connClosed) {
		return outcome{closedForGood, err}
	}
	o := uncommitted(ctx, err, true, can)
	if o.kind == cutOff {
		o.kind = unreachable
	}
	return o
}

// afterRollback classifies an error from fn, given what Rollback then returned.
func afterRollback(ctx context.Context, err, rollbackErr error, w watcher, can abilities) outcome {
	if endedByFn(rollbackErr, w) {
		return unknownAfterFn(err)
	}
	// A connection error can be from any connection that fn used: only a failed
	// Rollback shows that it was this one. Drivers also close the connection when
	// a statement's own deadline passes, but that is a limit that fn chose.
	lost := rollbackErr != nil && !symptomsOf(err).has(pastDeadline)
	return uncommitted(ctx, err, lost, can)
}

// afterCommit classifies an error from Commit. Only a clear refusal proves that
// nothing was committed: drivers report driver.ErrBadConn after COMMIT was sent,
// too.
func afterCommit(ctx context.Context, err error, w watcher, can abilities) outcome {
	switch s := symptomsOf(err); {
	case endedByFn(err, w):
		return unknownAfterFn(err)
	case s.has(txDone): // the context ended just before, and nothing was sent
		return uncommitted(ctx, ctx.Err(), true, can)
	case s == conflict:
		return outcome{conflicted, err}
	case s == refused:
		return outcome{failed, err}
	default:
		return outcome{unknown, fmt.Errorf("%w: %w", ErrCommitUnknown, withContextError(ctx, err))}
	}
}

// uncommitted classifies the error of a transaction that never reached COMMIT.
// ownConn says whether a connection error is about the transaction's own.
func uncommitted(ctx context.Context, err error, ownConn bool, can abilities) outcome {
	o := outcome{failed, err}
	switch s := symptomsOf(err); {
	case s.has(readOnly) && can.evict:
		o.kind = onStandby
	case retry.IsPermanent(err) || s.has(denied):
	case s.has(conflict|interrupted|disconnected) && ctx.Err() != nil:
		// A single connection is no use after a timeout either: some drivers close it.
		if o.err = withContextError(ctx, err); can.reconnect {
			o.kind = cutOff
		}
	case s.has(conflict):
		o.kind = conflicted
	case s.has(disconnected) && ownConn && can.reconnect:
		o.kind = cutOff
	}
	return o
}

// withContextError makes err match the error of ctx, if that has ended. Each
// driver has its own way to say so.
func withContextError(ctx context.Context, err error) error {
	if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
		return fmt.Errorf("%w: %w", ended, err)
	}
	return err
}

// endedByFn reports whether err, from Commit or Rollback, shows that fn had
// already called one of them. No library tells which.
func endedByFn(err error, w watcher) bool {
	return symptomsOf(err).has(txDone) && (w == nil || !w.rolledBack())
}

// unknownAfterFn is the outcome of a transaction that fn may have committed.
func unknownAfterFn(err error) outcome {
	return outcome{unknown, fmt.Errorf("%w: the function called Commit or Rollback itself: %w", ErrCommitUnknown, err)}
}
