package servers_test

import (
	"database/sql"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/e2e/internal/servers"
)

func TestPostgresKeepsItsDataOverARestart(t *testing.T) {
	server := servers.Postgres(t)
	requireDataKept(t, "pgx", server.URL, server.Restart)
}

func TestMariaDBKeepsItsDataOverARestart(t *testing.T) {
	server := servers.MariaDB(t)
	requireDataKept(t, "mysql", server.DSN, server.Restart)
}

func requireDataKept(t *testing.T, driver, source string, restart func()) {
	db, err := sql.Open(driver, source)
	require.NoError(t, err)
	defer db.Close()
	db.SetMaxIdleConns(0)
	_, err = db.Exec("CREATE TABLE kept AS SELECT 7 AS n")
	require.NoError(t, err)
	old, err := db.Conn(t.Context())
	require.NoError(t, err)
	defer old.Close()

	restart()

	require.Error(t, old.PingContext(t.Context()))
	var n int
	require.NoError(t, db.QueryRow("SELECT n FROM kept").Scan(&n))
	require.Equal(t, 7, n)
}
