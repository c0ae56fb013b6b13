package retrysql_test

import (
	"database/sql"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

func TestAWriteToAReplicaFailsWithinASecond(t *testing.T) {
	for _, refusal := range []error{
		pg("25006"), &mysqlError{Number: 1836},
		&mysqlError{Number: 1290, Message: "running with the --super-read-only option"},
	} {
		for _, limit := range []retry.Option{nil, retry.Forever(), retry.MaxElapsed(time.Hour)} {
			bubble(t, slices.Repeat([]faults{{exec: refusal}}, 100), func(t *testing.T, db *sql.DB, f *fake) {
				start := time.Now()
				_, err := retrysql.Tx(t.Context(), db, nil, work, limit, retry.NoJitter())
				requireAsItIs(t, refusal, err)
				require.Equal(t, 6, f.begins)
				require.Equal(t, 310*time.Millisecond, time.Since(start))
				require.Zero(t, db.Stats().OpenConnections)
			})
		}
	}
}

func TestAStandbysConnectionIsClosedEvenIfItsErrorIsPermanent(t *testing.T) {
	refusal := retry.Permanent(pg("25006"))
	bubble(t, []faults{{exec: refusal}}, func(t *testing.T, db *sql.DB, _ *fake) {
		_, err := retrysql.Tx(t.Context(), db, nil, work)
		requireAsItIs(t, refusal, err)
		require.Zero(t, db.Stats().OpenConnections)
	})
}

func TestASlowScheduleGivesAStandbyTwoRetries(t *testing.T) {
	bubble(t, slices.Repeat([]faults{{exec: pg("25006")}}, 100), func(t *testing.T, db *sql.DB, f *fake) {
		_, err := retrysql.Tx(t.Context(), db, nil, work, retry.Fixed(time.Second))
		require.Error(t, err)
		require.Equal(t, 3, f.begins)
	})
}

func TestOneRefusalClosesOneConnectionAndTwoCloseAllThatAreIdle(t *testing.T) {
	for refusals, left := range map[int]int{1: 7, 2: 1} {
		bubble(t, slices.Repeat([]faults{{exec: pg("25006")}}, refusals), func(t *testing.T, db *sql.DB, _ *fake) {
			db.SetMaxIdleConns(8)
			var conns [8]*sql.Conn
			for i := range conns {
				conns[i], _ = db.Conn(t.Context())
			}
			for _, conn := range conns {
				require.NoError(t, conn.Close())
			}
			_, err := retrysql.Tx(t.Context(), db, nil, work)
			require.NoError(t, err)
			require.Equal(t, left, db.Stats().OpenConnections)
		})
	}
}
