package sqltests_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-multierror"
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
		"inside a multierror, under an outer retry": func(t *testing.T, b *bank) {
			db := b.faulty(t, fault{matches: isCommit})
			err := retry.Do(t.Context(), func(ctx context.Context) error {
				return multierror.Append(io.EOF, call(ctx, db, serializable, pay).err, io.ErrUnexpectedEOF)
			})
			require.ErrorIs(t, err, retrysql.ErrCommitUnknown)
			require.False(t, retrysql.IsConflict(err))
			b.requireChanges(t, -10, 10)
		},
	}.run(t, onServers...)
}

func TestAGeneralRetryPaysTwiceAfterALostCommit(t *testing.T) {
	cases{"around a transaction by hand": func(t *testing.T, b *bank) {
		db := b.through(b.faultyAddr(t, fault{matches: isCommit})).open(t)
		require.NoError(t, retry.Do(t.Context(), func(ctx context.Context) error {
			return byHand(ctx, db, func(tx *sql.Tx) error { return pay(ctx, newSQLTxn(tx), 0) })
		}))
		b.requireChanges(t, -20, 20)
	}}.run(t, sqlPgx, sqlPq, sqlMySQL)
}

func TestAContextThatEndsDuringCommitLeavesItUnknown(t *testing.T) {
	cases{"cancelled": func(t *testing.T, b *bank) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r := call(ctx, b.faulty(t, fault{matches: isCommit, stall: cancel}), nil, pay)
		r.requireUnknown(t)
		require.ErrorIs(t, r.err, context.Canceled)
		b.requireChanges(t, -10, 10)
	}}.run(t, onServers...)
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
			call(t.Context(), b.client, nil, payThen(func(ctx context.Context, tx txn, n int) (err error) {
				if n == 1 {
					err = tx.exec(ctx, quit)
				}
				return err
			})).requireRetried(t, "")
			b.requireChanges(t, -10, 10)
		},
	}.run(t, onServers...)
}

func TestATransactionThatPostgresEndsForIdlingIsRetried(t *testing.T) {
	cases{"between statements": func(t *testing.T, b *bank) {
		call(t.Context(), b.client, nil, func(ctx context.Context, tx txn, n int) error {
			if n == 1 {
				var pid int
				require.NoError(t, tx.scan(ctx, "SELECT pg_backend_pid()", &pid))
				require.NoError(t, tx.exec(ctx, "SET idle_in_transaction_session_timeout = 1"))
				b.awaitExit(t, pid)
			}
			return pay(ctx, tx, n)
		}).requireRetried(t, "")
		b.requireChanges(t, -10, 10)
	}}.run(t, onPostgres...)
}

// awaitExit waits until a session of PostgreSQL has ended.
func (b *bank) awaitExit(t *testing.T, pid int) {
	require.Eventually(t, func() bool {
		var n int
		return b.plain.scan(t.Context(), fmt.Sprint("SELECT count(*) FROM pg_stat_activity WHERE pid = ", pid), &n) == nil && n == 0
	}, patience, tick)
}

func TestARestartIsRetried(t *testing.T) {
	t.Parallel()
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		s := servers.Postgres(t)
		for _, stack := range onPostgres {
			t.Run(stack.name, func(t *testing.T) {
				restarts(s.Restart).runOn(t, func(tb testing.TB) backend { return stack.postgres(tb, s) })
			})
		}
	})
	t.Run("MariaDB", func(t *testing.T) {
		t.Parallel()
		s := servers.MariaDB(t)
		restarts(s.Restart).runOn(t, func(tb testing.TB) backend { return sqlMySQL.mariaDB(tb, s) })
	})
}

func restarts(restart func()) cases {
	return cases{
		"a restart in mid-transaction": func(t *testing.T, b *bank) {
			call(t.Context(), b.client, nil, payThen(func(ctx context.Context, tx txn, n int) error {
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
					results[id] = call(t.Context(), b.client, nil, func(ctx context.Context, tx txn, n int) error {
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
			r := call(t.Context(), b.client, nil, payThen(func(context.Context, txn, int) error { return io.EOF }))
			r.requireRolledBack(t)
			require.Same(t, io.EOF, r.err)
			b.requireChanges(t)
		},
		"the loss of another connection to the database": func(t *testing.T, b *bank) {
			other := b.faulty(t, fault{matches: mentions("UPDATE"), early: true}).single(t)
			var err error
			r := call(t.Context(), b.client, nil, payThen(func(ctx context.Context, _ txn, _ int) error {
				err = credit(ctx, other, 2, 1)
				return err
			}))
			r.requireRolledBack(t)
			require.Same(t, err, r.err)
			b.requireChanges(t)
		},
		"the loss of a single connection": func(t *testing.T, b *bank) {
			conn := b.faulty(t, fault{matches: mentions("UPDATE")}).single(t)
			var lost error
			r := call(t.Context(), conn, nil, func(ctx context.Context, tx txn, n int) error {
				lost = pay(ctx, tx, n)
				return lost
			})
			require.Same(t, lost, r.err)
			require.Equal(t, 1, r.attempts)

			again := call(t.Context(), conn, nil, pay)
			require.Error(t, again.err)
			require.Empty(t, again.retried)
			b.requireChanges(t)
		},
		"a statement's own deadline": func(t *testing.T, b *bank) {
			call(t.Context(), b.client, nil, payThen(func(ctx context.Context, tx txn, _ int) error {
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
		r := call(t.Context(), missing.connect(t), nil, pay)
		require.ErrorContains(t, r.err, "missing")
		require.Equal(t, result{err: r.err}, r)
	}}.run(t, onServers...)
}
