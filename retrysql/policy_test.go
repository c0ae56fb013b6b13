package retrysql_test

import (
	"context"
	"database/sql"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

func TestOptionsAreLaidOverTheDefaults(t *testing.T) {
	const conflictsInARow = 200
	type options = []retry.Option
	second := retry.Fixed(time.Second)
	for name, c := range map[string]struct {
		opts     options
		fault    error
		attempts int
		waited   time.Duration
		reason   error
	}{
		"the default":                {options{retry.NoJitter()}, errConflict, 101, 460110 * time.Millisecond, retry.ErrMaxRetries},
		"a schedule keeps the count": {options{second}, errConflict, 101, 100 * time.Second, retry.ErrMaxRetries},
		"a count keeps the schedule": {options{retry.MaxRetries(2), retry.NoJitter()}, errConflict, 3, 30 * time.Millisecond, retry.ErrMaxRetries},
		"MaxElapsed lifts the count": {options{second, retry.MaxElapsed(2 * time.Minute)}, errConflict, 121, 2 * time.Minute, retry.ErrMaxElapsed},
		"so it does in a policy":     {options{retry.MustPolicy(second, retry.MaxElapsed(2*time.Minute))}, errConflict, 121, 2 * time.Minute, retry.ErrMaxElapsed},
		"MaxElapsed(0) does not":     {options{second, retry.MaxElapsed(0)}, errConflict, 101, 100 * time.Second, retry.ErrMaxRetries},
		"Forever lifts the count":    {options{second, retry.Forever()}, errConflict, conflictsInARow + 1, conflictsInARow * time.Second, nil},
		"a hint sets the wait":       {options{retry.MaxRetries(2), retry.NoJitter()}, retry.After(errConflict, time.Minute), 3, 2 * time.Minute, retry.ErrMaxRetries},
		"If narrows":                 {options{retry.If(retry.Is(errOwn))}, errConflict, 1, 0, errConflict},
		"a budget applies":           {options{second, retry.NewBudget(0, 2)}, errConflict, 3, 2 * time.Second, retry.ErrBudget},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, slices.Repeat([]faults{{exec: c.fault}}, conflictsInARow), func(t *testing.T, db *sql.DB, f *fake) {
				start := time.Now()
				value, err := retrysql.Tx(t.Context(), db, nil, work, c.opts...)
				require.ErrorIs(t, err, c.reason)
				require.Equal(t, c.attempts, f.begins)
				require.Equal(t, c.waited, time.Since(start))
				if err != nil {
					require.True(t, retrysql.IsConflict(err))
					require.Zero(t, value)
				}
			})
		})
	}
}

func TestAServerThatStaysDownGetsFewerRetriesUnlessALimitIsNamed(t *testing.T) {
	for attempts, limit := range map[int]retry.Option{21: nil, 31: retry.MaxRetries(30)} {
		bubble(t, slices.Repeat(losses[:1], 200), func(t *testing.T, db *sql.DB, f *fake) {
			_, err := retrysql.Tx(t.Context(), db, nil, work, limit)
			require.ErrorIs(t, err, retry.ErrMaxRetries)
			require.Equal(t, attempts, f.begins)
		})
	}
}

func TestHooksSeeTheNameAndTheErrorAsItIs(t *testing.T) {
	each(t, slices.Concat(conflicts, losses), func(t *testing.T, db *sql.DB, _ *fake, fault error) {
		var events []retry.Event
		note := func(_ context.Context, e retry.Event) { events = append(events, e) }
		_, err := retrysql.Tx(t.Context(), db, nil, work, retry.Name("pay"), retry.Fixed(time.Second), retry.OnRetry(note), retry.OnDone(note))
		require.NoError(t, err)
		require.Equal(t, []retry.Event{
			{Name: "pay", Attempt: 1, Err: fault, Delay: time.Second},
			{Name: "pay", Attempt: 2, Elapsed: time.Second},
		}, events)
	})
}
