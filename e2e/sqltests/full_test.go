package sqltests_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/e2e/internal/servers"
)

// occupy takes connections until the server refuses one.
func (b backend) occupy(t *testing.T) (release func()) {
	db := b.limited(0).open(t)
	var closers []func() error
	for conn, err := db.Conn(t.Context()); err == nil; conn, err = db.Conn(t.Context()) {
		closers = append(closers, conn.Close)
	}
	release = sync.OnceFunc(func() {
		for _, closeConn := range closers {
			require.NoError(t, closeConn())
		}
		require.NoError(t, db.Close())
	})
	t.Cleanup(release)
	return release
}

// requireWaitsForRoom checks that a call through limited is refused with cause,
// and succeeds once there is room.
func (b *bank) requireWaitsForRoom(t *testing.T, limited backend, cause string) {
	release := limited.occupy(t)
	r := call(t.Context(), limited.connect(t), nil, pay, onRetry(release))
	r.requireRetried(t, cause)
	require.Equal(t, 1, r.attempts)
	b.requireChanges(t, -10, 10)
}

// A role's limit gives the same code as the server's, 53300.
func TestAFullPostgresIsRetried(t *testing.T) {
	cases{"at a role's limit": func(t *testing.T, b *bank) {
		b.exec(t, "CREATE ROLE "+b.schema+" LOGIN CONNECTION LIMIT 1",
			"GRANT USAGE ON SCHEMA "+b.schema+" TO "+b.schema, "GRANT ALL ON accounts TO "+b.schema)
		limited := b.backend
		limited.source = strings.Replace(b.source, "postgres@", b.schema+"@", 1)
		b.requireWaitsForRoom(t, limited, "53300")
	}}.run(t, onPostgres...)
}

func TestMariaDBRefusesAConnection(t *testing.T) {
	t.Parallel()
	server := servers.MariaDBWithAccounts(t)
	// as makes an account with the bank's name, and returns its backend.
	as := func(t *testing.T, b *bank, options string) backend {
		b.exec(t, "CREATE USER "+b.schema+" "+options, "GRANT SELECT, UPDATE ON *.* TO "+b.schema)
		account := b.backend
		account.source = strings.Replace(b.source, "root@", b.schema+"@", 1)
		return account
	}
	cases{
		"a full server is retried": func(t *testing.T, b *bank) {
			account := as(t, b, "")
			b.exec(t, "SET GLOBAL max_connections = 10")
			defer b.exec(t, "SET GLOBAL max_connections = DEFAULT")
			b.requireWaitsForRoom(t, account, "1040")
		},
		"an account's limit is retried": func(t *testing.T, b *bank) {
			b.requireWaitsForRoom(t, as(t, b, "WITH MAX_USER_CONNECTIONS 1"), "1226")
		},
		"a wrong password is not": func(t *testing.T, b *bank) {
			r := call(t.Context(), as(t, b, "IDENTIFIED BY 'secret'").connect(t), nil, pay)
			require.ErrorContains(t, r.err, "1045")
			require.Equal(t, result{err: r.err}, r)
		},
	}.runOn(t, func(tb testing.TB) backend { return sqlMySQL.mariaDB(tb, server) })
}
