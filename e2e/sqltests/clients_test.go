package sqltests_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

// The same tests run through database/sql, pgx, sqlx and GORM. This file gives
// the four one shape.

// A session runs statements.
type session interface {
	exec(ctx context.Context, statement string) error
	scan(ctx context.Context, query string, n *int) error
}

// A txn is a transaction of any of the libraries.
type txn interface {
	session
	commit(context.Context) error
	rollback(context.Context) error
}

type txFunc func(context.Context, txn) (int, error)

// A transactor runs a function through Tx, Run or RunPgx.
type transactor interface {
	transact(context.Context, *sql.TxOptions, txFunc, ...retry.Option) (int, error)
}

// A client is a pool of one of the libraries.
type client interface {
	transactor
	inUse() int
	// single takes one connection for the rest of the test.
	single(testing.TB) connection
}

type connection struct {
	transactor
	session
}

type transactFunc func(context.Context, *sql.TxOptions, txFunc, ...retry.Option) (int, error)

func (f transactFunc) transact(ctx context.Context, txOpts *sql.TxOptions, fn txFunc, opts ...retry.Option) (int, error) {
	return f(ctx, txOpts, fn, opts...)
}

// database/sql

type sqlRunner interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

type sqlSession struct{ sqlRunner }

func (s sqlSession) exec(ctx context.Context, statement string) error {
	_, err := s.ExecContext(ctx, statement)
	return err
}

func (s sqlSession) scan(ctx context.Context, query string, n *int) error {
	return s.QueryRowContext(ctx, query).Scan(n)
}

type sqlTxn struct {
	sqlSession
	tx *sql.Tx
}

func newSQLTxn(tx *sql.Tx) txn                  { return sqlTxn{sqlSession{tx}, tx} }
func (t sqlTxn) commit(context.Context) error   { return t.tx.Commit() }
func (t sqlTxn) rollback(context.Context) error { return t.tx.Rollback() }

func viaTx(db retrysql.Beginner) transactFunc {
	return func(ctx context.Context, txOpts *sql.TxOptions, fn txFunc, opts ...retry.Option) (int, error) {
		return retrysql.Tx(ctx, db, txOpts, func(ctx context.Context, tx *sql.Tx) (int, error) { return fn(ctx, newSQLTxn(tx)) }, opts...)
	}
}

// An sqlClient is a library on top of a *sql.DB.
type sqlClient struct {
	transactor
	db     *sql.DB
	onConn func(testing.TB) (transactor, *sql.Conn)
}

func (c sqlClient) inUse() int { return c.db.Stats().InUse }

func (c sqlClient) single(tb testing.TB) connection {
	transactor, conn := c.onConn(tb)
	tb.Cleanup(func() { conn.Close() })
	return connection{transactor, sqlSession{conn}}
}

func openSQL(tb testing.TB, b backend) client {
	db := b.open(tb)
	return sqlClient{viaTx(db), db, func(tb testing.TB) (transactor, *sql.Conn) {
		conn, err := db.Conn(tb.Context())
		require.NoError(tb, err)
		return viaTx(conn), conn
	}}
}

// sqlx

func viaSqlx(begin func(context.Context, *sql.TxOptions) (*sqlx.Tx, error)) transactFunc {
	return func(ctx context.Context, txOpts *sql.TxOptions, fn txFunc, opts ...retry.Option) (int, error) {
		return retrysql.Run(ctx, begin, txOpts, func(ctx context.Context, tx *sqlx.Tx) (int, error) { return fn(ctx, newSQLTxn(tx.Tx)) }, opts...)
	}
}

func openSqlx(tb testing.TB, b backend) client {
	db := sqlx.NewDb(b.open(tb), b.driver)
	return sqlClient{viaSqlx(db.BeginTxx), db.DB, func(tb testing.TB) (transactor, *sql.Conn) {
		conn, err := db.Connx(tb.Context())
		require.NoError(tb, err)
		return viaSqlx(conn.BeginTxx), conn.Conn
	}}
}

// GORM

// A gormTx is the shortest way to give Run a transaction of GORM. Its methods
// write to the *gorm.DB, so the race detector shows if they run beside the function.
type gormTx struct{ db *gorm.DB }

func (t gormTx) Commit() error                  { return t.db.Commit().Error }
func (t gormTx) Rollback() error                { return t.db.Rollback().Error }
func (t gormTx) commit(context.Context) error   { return t.Commit() }
func (t gormTx) rollback(context.Context) error { return t.Rollback() }

func (t gormTx) exec(ctx context.Context, statement string) error {
	return t.db.WithContext(ctx).Exec(statement).Error
}

func (t gormTx) scan(ctx context.Context, query string, n *int) error {
	return t.db.WithContext(ctx).Raw(query).Take(n).Error
}

func newGorm(tb testing.TB, conn gorm.ConnPool) *gorm.DB {
	db, err := gorm.Open(gormpostgres.New(gormpostgres.Config{Conn: conn}), &gorm.Config{Logger: logger.Discard, DisableAutomaticPing: true})
	require.NoError(tb, err)
	return db
}

func viaGorm(db *gorm.DB) transactFunc {
	begin := func(ctx context.Context, txOpts *sql.TxOptions) (gormTx, error) {
		tx := db.WithContext(ctx).Begin(txOpts)
		return gormTx{tx}, tx.Error
	}
	return func(ctx context.Context, txOpts *sql.TxOptions, fn txFunc, opts ...retry.Option) (int, error) {
		return retrysql.Run(ctx, begin, txOpts, func(ctx context.Context, tx gormTx) (int, error) { return fn(ctx, tx) }, opts...)
	}
}

func openGorm(tb testing.TB, b backend) client {
	db := b.open(tb)
	return sqlClient{viaGorm(newGorm(tb, db)), db, func(tb testing.TB) (transactor, *sql.Conn) {
		conn, err := db.Conn(tb.Context())
		require.NoError(tb, err)
		return viaGorm(newGorm(tb, conn)), conn
	}}
}

// pgx

type pgxSession struct{ conn *pgx.Conn }

func (s pgxSession) exec(ctx context.Context, statement string) error {
	_, err := s.conn.Exec(ctx, statement)
	return err
}

func (s pgxSession) scan(ctx context.Context, query string, n *int) error {
	return s.conn.QueryRow(ctx, query).Scan(n)
}

type pgxTxn struct {
	pgxSession
	tx pgx.Tx
}

func (t pgxTxn) commit(ctx context.Context) error   { return t.tx.Commit(ctx) }
func (t pgxTxn) rollback(ctx context.Context) error { return t.tx.Rollback(ctx) }

func viaPgx(begin func(context.Context, pgx.TxOptions) (pgx.Tx, error)) transactFunc {
	return func(ctx context.Context, txOpts *sql.TxOptions, fn txFunc, opts ...retry.Option) (int, error) {
		var pgxOpts pgx.TxOptions
		if txOpts != nil && txOpts.Isolation == sql.LevelSerializable {
			pgxOpts.IsoLevel = pgx.Serializable
		}
		if txOpts != nil && txOpts.ReadOnly {
			pgxOpts.AccessMode = pgx.ReadOnly
		}
		return retrysql.RunPgx(ctx, begin, pgxOpts, func(ctx context.Context, tx pgx.Tx) (int, error) {
			return fn(ctx, pgxTxn{pgxSession{tx.Conn()}, tx})
		}, opts...)
	}
}

type pgxClient struct {
	transactor
	pool *pgxpool.Pool
}

func (c pgxClient) inUse() int { return int(c.pool.Stat().AcquiredConns()) }

func (c pgxClient) single(tb testing.TB) connection {
	conn, err := c.pool.Acquire(tb.Context())
	require.NoError(tb, err)
	tb.Cleanup(conn.Release)
	return connection{viaPgx(conn.BeginTx), pgxSession{conn.Conn()}}
}

func (b backend) openPgxpool(tb testing.TB) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(b.source)
	require.NoError(tb, err)
	config.MaxConns = int32(b.maxConns)
	pool, err := pgxpool.NewWithConfig(tb.Context(), config)
	require.NoError(tb, err)
	tb.Cleanup(pool.Close)
	return pool
}

func openPgx(tb testing.TB, b backend) client {
	pool := b.openPgxpool(tb)
	return pgxClient{viaPgx(pool.BeginTx), pool}
}
