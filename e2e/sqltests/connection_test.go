package sqltests_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/e2e/internal/servers"
	"github.com/retry/retry/retrysql"
)

func TestALostCommitIsUnknownAndNeverRepeated(t *testing.T) {
	cases{
		"the reply is lost": func(t *testing.T, b *bank) {
			call(t.Context(), b.faulty(t, fault{matches: isCommit}), serializable, pay).requireUnknown(t)
			b.requireChanges(t, -10, 10)
		},
		"the request is lost": func(t *testing.T, b *bank) {
			call(t.Context(), b.faulty(t, fault{matches: isCommit, early: true}), serializable, pay).requireUnknown(t)
			b.requireChanges(t)
		},
		"inside an outer retry": func(t *testing.T, b *bank) {
			db := b.faulty(t, fault{matches: isCommit})
			err := retry.Do(t.Context(), func(ctx context.Context) error {
				if r := call(ctx, db, serializable, pay); r.err != nil {
					return fmt.Errorf("paying: %w", r.err)
				}
				return nil
			})
			require.ErrorIs(t, err, retrysql.ErrCommitUnknown)
			b.requireChanges(t, -10, 10)
		},
		"where a general retry pays twice": func(t *testing.T, b *bank) {
			db := b.faulty(t, fault{matches: isCommit})
			require.NoError(t, retry.Do(t.Context(), func(ctx context.Context) error {
				return byHand(ctx, db, func(tx *sql.Tx) error { return pay(ctx, tx, 0) })
			}))
			b.requireChanges(t, -20, 20)
		},
	}.run(t, onServers...)
}

// Of the servers' drivers, only pgx stops waiting for the reply to COMMIT when the context ends.
func TestAContextThatEndsDuringCommitLeavesItUnknown(t *testing.T) {
	cases{"cancelled": func(t *testing.T, b *bank) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r := call(ctx, b.faulty(t, fault{matches: isCommit, stall: cancel}), nil, pay)
		r.requireUnknown(t)
		require.ErrorIs(t, r.err, context.Canceled)
		b.requireChanges(t, -10, 10)
	}}.run(t, "pgx")
}

func TestAConnectionLostBeforeCommitIsRetried(t *testing.T) {
	lostAt := func(words ...string) func(*testing.T, *bank) {
		return func(t *testing.T, b *bank) {
			require.NoError(t, call(t.Context(), b.faulty(t, fault{matches: mentions(words...)}), nil, pay).err)
			b.requireChanges(t, -10, 10)
		}
	}
	cases{
		"at BEGIN":   lostAt("BEGIN", "START TRANSACTION"),
		"at a read":  lostAt("SELECT BALANCE FROM ACCOUNTS WHERE ID = 1"),
		"at a write": lostAt("1010 WHERE ID = 1"),
		"ended by the server": func(t *testing.T, b *bank) {
			quit := "SELECT pg_terminate_backend(pg_backend_pid())"
			if b.driver == "mysql" {
				quit = "KILL CONNECTION_ID()"
			}
			call(t.Context(), b.db, nil, payThen(func(ctx context.Context, tx *sql.Tx, n int) (err error) {
				if n == 1 {
					_, err = tx.ExecContext(ctx, quit)
				}
				return err
			})).requireRetried(t, "")
			b.requireChanges(t, -10, 10)
		},
	}.run(t, onServers...)
}

func TestARestartIsRetried(t *testing.T) {
	t.Parallel()
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		s := servers.Postgres(t)
		for _, driver := range []string{"pgx", "postgres"} {
			t.Run(driver, func(t *testing.T) {
				restarts(s.Restart).runOn(t, func(tb testing.TB) backend { return postgres(tb, s, driver) })
			})
		}
	})
	t.Run("MariaDB", func(t *testing.T) {
		t.Parallel()
		s := servers.MariaDB(t)
		restarts(s.Restart).runOn(t, func(tb testing.TB) backend { return mariaDB(tb, s) })
	})
}

func restarts(restart func()) cases {
	return cases{
		"a restart in mid-transaction": func(t *testing.T, b *bank) {
			call(t.Context(), b.db, nil, payThen(func(ctx context.Context, tx *sql.Tx, n int) error {
				if n == 1 {
					restart()
				}
				return credit(ctx, tx, 2, 1)
			})).requireRetried(t, "")
			b.requireChanges(t, -10, 10, 1)
		},
		"a restart under load": func(t *testing.T, b *bank) {
			// The transactions stay open until the restart cuts them, so that none is
			// caught at COMMIT. Their retries meet a server that stops, is down, and starts.
			var open, done sync.WaitGroup
			open.Add(accounts)
			var results [accounts]result
			for id := range results {
				done.Go(func() {
					results[id] = call(t.Context(), b.db, nil, func(ctx context.Context, tx *sql.Tx, n int) error {
						err := credit(ctx, tx, id, 1)
						if n == 1 {
							for open.Done(); err == nil; {
								_, err = balance(ctx, tx, id)
							}
						}
						return err
					}, retry.MaxElapsed(patience))
				})
			}
			open.Wait()
			restart()
			done.Wait()
			for _, r := range results {
				r.requireRetried(t, "")
			}
			b.requireChanges(t, 1, 1, 1, 1)
		},
	}
}

func TestOtherConnectionErrorsComeBackAsTheyAre(t *testing.T) {
	cases{
		"an EOF from elsewhere": func(t *testing.T, b *bank) {
			r := call(t.Context(), b.db, nil, payThen(func(context.Context, *sql.Tx, int) error { return io.EOF }))
			r.requireRolledBack(t)
			require.Same(t, io.EOF, r.err)
			b.requireChanges(t)
		},
		"the loss of another connection to the database": func(t *testing.T, b *bank) {
			other, err := b.faulty(t, fault{matches: mentions("UPDATE"), early: true}).BeginTx(t.Context(), nil)
			require.NoError(t, err)
			r := call(t.Context(), b.db, nil, payThen(func(ctx context.Context, _ *sql.Tx, _ int) error {
				err = credit(ctx, other, 2, 1)
				return err
			}))
			r.requireRolledBack(t)
			require.Same(t, err, r.err)
			b.requireChanges(t)
		},
		"the loss of a lone connection": func(t *testing.T, b *bank) {
			conn, err := b.faulty(t, fault{matches: mentions("UPDATE")}).Conn(t.Context())
			require.NoError(t, err)
			defer conn.Close()
			call(t.Context(), conn, nil, pay).requireRolledBack(t)
			b.requireChanges(t)
		},
		"a statement's own deadline": func(t *testing.T, b *bank) {
			call(t.Context(), b.db, nil, payThen(func(ctx context.Context, tx *sql.Tx, _ int) error {
				ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
				defer cancel()
				return b.hang(ctx, tx)
			})).requireRolledBack(t)
		},
	}.run(t, onServers...)
}

func TestAMissingDatabaseIsNotRetried(t *testing.T) {
	cases{"at BEGIN": func(t *testing.T, b *bank) {
		missing := b.backend
		missing.source = strings.NewReplacer("/postgres?", "/missing?", ")/test", ")/missing").Replace(b.source)
		r := call(t.Context(), missing.open(t), nil, pay)
		require.ErrorContains(t, r.err, "missing")
		require.Equal(t, result{err: r.err}, r)
	}}.run(t, onServers...)
}
