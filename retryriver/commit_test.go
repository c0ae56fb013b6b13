//go:build !(386 || arm || mips || mipsle)

package retryriver_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryriver"
)

func TestCommitLeavesNoEffectUnlessItCompletesTheJob(t *testing.T) {
	const rescue = "UPDATE river_job SET state = 'retryable', finalized_at = NULL"
	for name, tt := range map[string]struct{ meanwhile, want string }{
		"rescued":            {rescue, retryriver.ErrStale.Error()},
		"picked up again":    {"UPDATE river_job SET attempted_at = '2001-01-01 00:00:00'", retryriver.ErrStale.Error()},
		"deleted":            {"DELETE FROM river_job", retryriver.ErrStale.Error()},
		"rescued in a race":  {"CREATE TRIGGER race BEFORE UPDATE ON river_job WHEN NEW.state = 'completed' BEGIN " + rescue + "; SELECT RAISE(IGNORE); END", retryriver.ErrStale.Error()},
		"a failed statement": {"CREATE TRIGGER broken BEFORE UPDATE ON river_job BEGIN SELECT RAISE(ABORT, 'no'); END", "completing job 1"},
		"a failed commit": {"PRAGMA foreign_keys = ON; DROP TABLE ledger; CREATE TABLE prices (cents integer PRIMARY KEY);" +
			"CREATE TABLE ledger (cents integer REFERENCES prices DEFERRABLE INITIALLY DEFERRED)", "committing job 1"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.pickUp()
				must(r.db.Exec(tt.meanwhile))
				tx := must(r.db.Begin())
				must(tx.Exec("INSERT INTO ledger VALUES (1)"))
				require.ErrorContains(r, retryriver.Commit(r.workContext(), tx, &job{JobRow: r.row}), tt.want)
				require.ErrorIs(r, tx.Commit(), sql.ErrTxDone)
				var effects int
				require.NoError(r, r.db.QueryRow("SELECT count(*) FROM ledger").Scan(&effects))
				require.Zero(r, effects)
			})
		})
	}
}

func TestAHandlerThatIgnoresErrStaleDoesNotCompleteTheJob(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pickUp()
		must(r.db.Exec("UPDATE river_job SET attempted_at = '2001-01-01 00:00:00'"))
		worker := must(retryriver.NewWorker(func(ctx context.Context, j *job) error {
			_ = retryriver.Commit(ctx, must(r.db.Begin()), j)
			return nil
		}))
		require.ErrorIs(r, worker.Work(r.workContext(), &job{JobRow: r.row}), retryriver.ErrStale)
	})
}

// otherTx has the methods of a pgx.Tx that Commit uses.
type otherTx struct{ rolledBack bool }

func (*otherTx) Commit(context.Context) error      { panic("committed") }
func (tx *otherTx) Rollback(context.Context) error { tx.rolledBack = true; return nil }

func TestCommitRefusesATransactionThatIsNotTheClients(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pickUp()
		require.ErrorIs(r, retryriver.Commit(r.workContext(), r.db, &job{JobRow: r.row}), retry.ErrInvalid)
		tx := new(otherTx)
		require.ErrorIs(r, retryriver.Commit(r.workContext(), tx, &job{JobRow: r.row}), retry.ErrInvalid)
		require.True(r, tx.rolledBack)
	})
}
