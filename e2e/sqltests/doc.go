// Package sqltests tests retrysql against PostgreSQL, PgBouncer, MariaDB and
// SQLite, through database/sql, pgx, sqlx and GORM.
package sqltests
