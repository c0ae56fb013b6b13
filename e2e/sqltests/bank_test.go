package sqltests_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

const (
	accounts = 4
	opening  = 1000 // each account's first balance
	patience = time.Minute
	tick     = 2 * time.Millisecond
)

var serializable = &sql.TxOptions{Isolation: sql.LevelSerializable}

// A bank is a table of accounts, numbered from 0.
type bank struct {
	backend
	client client  // the pool under test
	db     *sql.DB // another, for setting up and checking
	plain  session // db
}

func newBank(tb testing.TB, backend backend) *bank {
	tb.Helper()
	db := backend.open(tb)
	b := &bank{backend, backend.connect(tb), db, sqlSession{db}}
	b.exec(tb, "CREATE TABLE accounts (id integer PRIMARY KEY, balance integer NOT NULL)")
	b.exec(tb, fmt.Sprintf("INSERT INTO accounts VALUES (0, %d), (1, %[1]d), (2, %[1]d), (3, %[1]d)", opening))
	return b
}

func (b *bank) exec(tb testing.TB, statements ...string) {
	tb.Helper()
	execAll(tb, b.db, statements...)
}

func execAll(tb testing.TB, db *sql.DB, statements ...string) {
	tb.Helper()
	for _, statement := range statements {
		_, err := db.ExecContext(tb.Context(), statement)
		require.NoError(tb, err, statement)
	}
}

// The statements hold their numbers as text, as the drivers' placeholders differ.

func balance(ctx context.Context, s session, id int) (n int, err error) {
	err = s.scan(ctx, fmt.Sprintf("SELECT balance FROM accounts WHERE id = %d", id), &n)
	return n, err
}

func credit(ctx context.Context, s session, id, amount int) error {
	return s.exec(ctx, fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", amount, id))
}

// adjust reads a balance and then writes it, so only isolation keeps it right.
func adjust(ctx context.Context, s session, id, amount int) error {
	n, err := balance(ctx, s, id)
	if err == nil {
		err = s.exec(ctx, fmt.Sprintf("UPDATE accounts SET balance = %d WHERE id = %d", n+amount, id))
	}
	return err
}

func transfer(ctx context.Context, s session, from, to, amount int) error {
	if err := adjust(ctx, s, from, -amount); err != nil {
		return err
	}
	return adjust(ctx, s, to, amount)
}

// requireChanges checks how far each balance is from the opening one. Those
// that want leaves out must be unchanged.
func (b *bank) requireChanges(tb testing.TB, want ...int) {
	tb.Helper()
	var wanted, got [accounts]int
	copy(wanted[:], want)
	for id := range got {
		n, err := viaTx(b.db)(tb.Context(), nil, func(ctx context.Context, tx txn) (int, error) {
			return balance(ctx, tx, id)
		})
		require.NoError(tb, err)
		got[id] = n - opening
	}
	require.Equal(tb, wanted, got)
}

// requireFreed checks that no connection is still taken and no row is locked.
// When a context ends during BEGIN, database/sql rolls back in the background.
func (b *bank) requireFreed(tb testing.TB) {
	tb.Helper()
	require.Eventually(tb, func() bool { return b.client.inUse() == 0 }, patience, tick)
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	_, err := b.db.ExecContext(ctx, "UPDATE accounts SET balance = balance")
	require.NoError(tb, err)
}

// A result is what one call came to.
type result struct {
	value    int // the number of the attempt that gave it
	err      error
	attempts int
	retried  []error
}

// call runs fn in a retried transaction, and tells fn how many times it has run, from 1.
func call(ctx context.Context, db transactor, txOpts *sql.TxOptions,
	fn func(ctx context.Context, tx txn, n int) error, opts ...retry.Option) (r result) {
	note := retry.OnRetry(func(_ context.Context, e retry.Event) { r.retried = append(r.retried, e.Err) })
	r.value, r.err = db.transact(ctx, txOpts, func(ctx context.Context, tx txn) (int, error) {
		r.attempts++
		return r.attempts, fn(ctx, tx, r.attempts)
	}, append(opts, note)...)
	return r
}

// pay moves 10 from account 0 to account 1.
func pay(ctx context.Context, tx txn, _ int) error { return transfer(ctx, tx, 0, 1, 10) }

// payThen returns a transaction that pays, and ends as then does.
func payThen(then func(ctx context.Context, tx txn, n int) error) func(context.Context, txn, int) error {
	return func(ctx context.Context, tx txn, n int) error {
		if err := pay(ctx, tx, n); err != nil {
			return err
		}
		return then(ctx, tx, n)
	}
}

// onRetry runs fn before each wait.
func onRetry(fn func()) retry.Option {
	return retry.OnRetry(func(context.Context, retry.Event) { fn() })
}

// requireRetried checks that the call succeeded after a failure that mentions cause.
func (r result) requireRetried(t *testing.T, cause string) {
	t.Helper()
	require.NoError(t, r.err)
	require.NotEmpty(t, r.retried)
	require.ErrorContains(t, r.retried[0], cause)
	require.Equal(t, r.attempts, r.value)
}

// requireRolledBack checks that the call failed for certain in its first attempt.
func (r result) requireRolledBack(t *testing.T) {
	t.Helper()
	require.Error(t, r.err)
	require.NotErrorIs(t, r.err, retrysql.ErrCommitUnknown)
	require.Equal(t, result{err: r.err, attempts: 1}, r)
}

// requireUnknown checks that the call stopped at an unknown first commit.
func (r result) requireUnknown(t *testing.T) {
	t.Helper()
	require.ErrorIs(t, r.err, retrysql.ErrCommitUnknown)
	require.True(t, retry.IsPermanent(r.err))
	require.False(t, retrysql.IsConflict(r.err))
	require.Equal(t, result{value: 1, err: r.err, attempts: 1}, r)
}
