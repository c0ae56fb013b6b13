package sqltests_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/e2e/internal/servers"
)

// behindPgBouncer starts a PgBouncer for the bank, and returns the backend that
// goes through it. addr is where PgBouncer finds the server.
func (b *bank) behindPgBouncer(t *testing.T, addr string, settings ...string) backend {
	bouncer := servers.PgBouncer(t, addr, b.schema, settings...)
	bounced := b.backend
	bounced.source, bounced.addr = bouncer.URL, bouncer.Addr
	if b.driver == "pgx" {
		bounced.source += "&default_query_exec_mode=simple_protocol" // PgBouncer 1.18 keeps no prepared statements
	}
	return bounced
}

func TestBehindPgBouncer(t *testing.T) {
	cases{
		"a server that is lost before COMMIT is retried": func(t *testing.T, b *bank) {
			addr := b.faultyAddr(t, fault{matches: mentions("1010 WHERE ID = 1")})
			call(t.Context(), b.behindPgBouncer(t, addr).connect(t), nil, pay).requireRetried(t, "")
			b.requireChanges(t, -10, 10)
		},
		"a server that is lost at BEGIN is retried": func(t *testing.T, b *bank) {
			addr := b.faultyAddr(t, fault{matches: mentions("BEGIN")})
			require.NoError(t, call(t.Context(), b.behindPgBouncer(t, addr).connect(t), nil, pay).err)
			b.requireChanges(t, -10, 10)
		},
		"a server that is lost at COMMIT leaves it unknown": func(t *testing.T, b *bank) {
			addr := b.faultyAddr(t, fault{matches: isCommit})
			call(t.Context(), b.behindPgBouncer(t, addr).connect(t), nil, pay).requireUnknown(t)
			b.requireChanges(t, -10, 10)
		},
		"a session that the server ends is retried": func(t *testing.T, b *bank) {
			call(t.Context(), b.behindPgBouncer(t, b.addr).connect(t), nil, payThen(func(ctx context.Context, tx txn, n int) error {
				if n == 1 {
					var pid int
					require.NoError(t, tx.scan(ctx, "SELECT pg_backend_pid()", &pid))
					b.exec(t, fmt.Sprintf("SELECT pg_terminate_backend(%d)", pid))
					b.awaitExit(t, pid)
				}
				return credit(ctx, tx, 2, 1)
			})).requireRetried(t, "")
			b.requireChanges(t, -10, 10, 1)
		},
		"a full PgBouncer is retried": func(t *testing.T, b *bank) {
			b.requireWaitsForRoom(t, b.behindPgBouncer(t, b.addr, "max_client_conn = 2"), "max_client_conn")
		},
		"a timeout in its queue is retried": func(t *testing.T, b *bank) {
			bounced := b.behindPgBouncer(t, b.addr, "default_pool_size = 1", "query_wait_timeout = 0.1")
			holder := &bank{backend: bounced, db: bounced.open(t)}
			require.Eventually(t, func() bool { return holder.db.Ping() == nil }, patience, tick) // the first login may time out too
			release := holder.hold(t, "SELECT 1")
			call(t.Context(), bounced.connect(t), nil, pay, onRetry(release)).requireRetried(t, "")
			b.requireChanges(t, -10, 10)
		},
		"a refused login is not retried": func(t *testing.T, b *bank) {
			bounced := b.behindPgBouncer(t, b.addr)
			for right, wrong := range map[string]string{":secret@": ":wrong@", "//postgres:": "//nobody:", "/postgres?": "/missing?"} {
				refused := bounced
				refused.source = strings.Replace(bounced.source, right, wrong, 1)
				r := call(t.Context(), refused.connect(t), nil, pay, retry.MaxRetries(1))
				require.ErrorContains(t, r.err, "08P01")
				require.Equal(t, result{err: r.err}, r)
			}
		},
	}.run(t, onPostgres...)
}
