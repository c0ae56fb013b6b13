// Package sqltests tests retrysql against real databases: PostgreSQL through
// pgx and lib/pq, MariaDB through go-sql-driver/mysql, and SQLite through
// modernc.org/sqlite.
package sqltests
