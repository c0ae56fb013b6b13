package faults

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	eapache "github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/bench/internal/caller"
	"github.com/retry/retry/bench/internal/report"
	"github.com/retry/retry/retrysql"
)

// A ledger is a database of one row, under serializable isolation: a
// transaction commits only if no other has since it began. Unlike a real one it
// runs in virtual time, and can lose a reply at will.
type ledger struct {
	commits   atomic.Int64
	loseReply atomic.Bool // to the next COMMIT, after it took effect
}

type conflictError struct{}

func (conflictError) Error() string    { return "could not serialize access" }
func (conflictError) SQLState() string { return "40001" }

func (l *ledger) Connect(context.Context) (driver.Conn, error) { return &session{ledger: l}, nil }
func (l *ledger) Open(string) (driver.Conn, error)             { return &session{ledger: l}, nil }
func (l *ledger) Driver() driver.Driver                        { return l }

type session struct {
	*ledger
	snapshot int64
}

func roundTrip() { time.Sleep(500*time.Microsecond + rand.N(time.Millisecond)) }

func (s *session) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (s *session) Close() error                        { return nil }
func (s *session) Rollback() error                     { return nil }

func (s *session) Begin() (driver.Tx, error) {
	roundTrip()
	s.snapshot = s.commits.Load()
	return s, nil
}

func (s *session) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	roundTrip()
	return driver.RowsAffected(1), nil
}

func (s *session) Commit() error {
	roundTrip()
	switch {
	case !s.commits.CompareAndSwap(s.snapshot, s.snapshot+1):
		return conflictError{}
	case s.loseReply.Swap(false):
		return io.ErrUnexpectedEOF
	}
	return nil
}

func pay(ctx context.Context, tx *sql.Tx) (sql.Result, error) {
	return tx.ExecContext(ctx, "UPDATE account SET balance = balance - 100")
}

// A payer makes one payment in a transaction.
type payer func(context.Context, *sql.DB) error

var payByRetry payer = func(ctx context.Context, db *sql.DB) error {
	_, err := retrysql.Tx(ctx, db, nil, pay)
	return err
}

// payThrough is the transaction that one writes for a library with no SQL
// adapter.
func payThrough(call caller.Func) payer {
	return func(ctx context.Context, db *sql.DB) error {
		return call(ctx, func(ctx context.Context) error {
			tx, err := db.BeginTx(ctx, nil)
			if err != nil {
				return err
			}
			if _, err := pay(ctx, tx); err != nil {
				return errors.Join(err, tx.Rollback())
			}
			return tx.Commit()
		})
	}
}

// peersByDefault are the peers with their defaults or, where they have none,
// their README's first example.
func peersByDefault() map[string]payer {
	return map[string]payer{
		"cenkalti":  payThrough(caller.Cenkalti()),
		"avast":     payThrough(caller.Avast()),
		"sethvargo": payThrough(caller.Sethvargo(fibonacci)),
		"eapache":   payThrough(caller.Eapache(eapache.New(threeWaits, nil))),
		"failsafe":  payThrough(caller.Failsafe(retrypolicy.NewBuilder[any]())),
	}
}

var threeWaits = eapache.ConstantBackoff(3, 100*time.Millisecond)

func fibonacci() sethvargo.Backoff { return sethvargo.NewFibonacci(time.Second) }

func TestSQL(t *testing.T) {
	table := newTable(t, "faults-sql", callers...)
	lostCommitReply(t, table)
	contendedTransfers(t, table)
}

func lostCommitReply(t *testing.T, table *report.Table) {
	const only = "conflicts only"
	conflict := conflictError{}
	trials := []trial[payer]{sound("retry", "", payByRetry)}
	for _, lib := range callers[1:] {
		trials = append(trials, faulty(lib, "", peersByDefault()[lib]))
	}
	row(t, table, "The reply to `COMMIT` is lost. Payments made",
		virtually(func(t *testing.T, pay payer) finding {
			var l ledger
			l.loseReply.Store(true)
			db := sql.OpenDB(&l)
			defer db.Close()
			err := pay(t.Context(), db)
			payments := l.commits.Load()
			if payments == 1 {
				require.ErrorIs(t, err, io.ErrUnexpectedEOF, "the caller must learn of the doubt")
			}
			return found(payments != 1, "%d", payments)
		}),
		append(trials,
			sound("cenkalti", only, payThrough(stopping(caller.Cenkalti(), func(err error) error {
				if !errors.Is(err, conflict) {
					return cenkalti.Permanent(err)
				}
				return err
			}))),
			sound("avast", only, payThrough(caller.Avast(avast.RetryIf(retrysql.IsConflict)))),
			sound("sethvargo", only, payThrough(func(ctx context.Context, fn func(context.Context) error) error {
				return sethvargo.Do(ctx, fibonacci(), func(ctx context.Context) error {
					err := fn(ctx)
					if errors.Is(err, conflict) {
						return sethvargo.RetryableError(err)
					}
					return err
				})
			})),
			sound("eapache", only, payThrough(caller.Eapache(eapache.New(threeWaits, eapache.WhitelistClassifier{conflict})))),
			sound("failsafe", only, payThrough(caller.Failsafe(retrypolicy.NewBuilder[any]().HandleErrors(conflict)))),
		)...)
}

func contendedTransfers(t *testing.T, table *report.Table) {
	const workers, each = 16, 10
	peers := peersByDefault()
	patient := caller.Fixed{Retries: workers * each, Wait: 10 * time.Millisecond}
	row(t, table, "16 workers make 160 serializable transfers on one row. Transfers that fail, and the time for all",
		virtually(func(t *testing.T, pay payer) finding {
			var l ledger
			db := sql.OpenDB(&l)
			defer db.Close()
			var failed atomic.Int64
			var running sync.WaitGroup
			start := time.Now()
			for range workers {
				running.Go(func() {
					for range each {
						if pay(t.Context(), db) != nil {
							failed.Add(1)
						}
					}
				})
			}
			running.Wait()
			require.EqualValues(t, workers*each, l.commits.Load()+failed.Load())
			return found(failed.Load() > 0, "%d in %.1f s", failed.Load(), time.Since(start).Seconds())
		}),
		sound("retry", "", payByRetry),
		sound("cenkalti", "", peers["cenkalti"]),
		sound("avast", "", peers["avast"]),
		sound("sethvargo", "", peers["sethvargo"]),
		faulty("eapache", "", peers["eapache"]),
		sound("eapache", "a higher count", payThrough(caller.Eapache(patient.Retrier()))),
		faulty("failsafe", "", peers["failsafe"]),
		sound("failsafe", "a higher count", payThrough(caller.Failsafe(patient.Builder()))),
	)
}
