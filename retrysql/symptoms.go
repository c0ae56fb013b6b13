package retrysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io/fs"
	"net"
	"reflect"

	"github.com/retry/retry"
)

// IsConflict reports whether err says that a transaction lost to another one,
// so that running all of it again may succeed:
//
//   - PostgreSQL: 40001 (serialization failure), 40P01 (deadlock) and 55P03
//     (lock not available)
//   - MySQL and MariaDB: 1213 (deadlock), 1205 and 3572 (lock not available) and
//     1020 (row changed since it was read)
//   - TiDB: those, and 9007, 8002, 8022 (write conflict) and 8028 (schema changed)
//   - SQL Server: 1205 (deadlock), 1222 (lock not available), and 3960, 41301,
//     41302, 41305 and 41325 (update conflict)
//   - SQLite: BUSY and LOCKED, with their extended codes
//
// It looks through %w, [errors.Join] and As methods. An error that matches
// [ErrCommitUnknown] is never a conflict.
func IsConflict(err error) bool { return symptomsOf(err).has(conflict) }

// symptoms is a set of things that an error says.
type symptoms uint16

const (
	conflict     symptoms = 1 << iota // the transaction lost to another
	refused                           // the database rejected the work, as for a constraint
	disconnected                      // some connection was lost, or could not be made
	denied                            // a login was refused, and will be again
	readOnly                          // the server or the transaction takes no writes
	interrupted                       // a statement or the transaction was ended from outside
	pastDeadline                      // some context's deadline passed
	txDone                            // Commit or Rollback had already been called
	connClosed                        // a *sql.Conn was closed before this use
	inDoubt                           // a COMMIT may have been applied, in whole or in part
)

func (s symptoms) has(anyOf symptoms) bool { return s&anyOf != 0 }

// symptomsOf returns what the errors in err's tree say.
func symptomsOf(err error) symptoms {
	w := walker{left: maxErrors}
	if w.walk(err); w.found.has(inDoubt) || w.left < 0 {
		return inDoubt
	}
	return w.found
}

// maxErrors ends the walk of an error that wraps itself.
const maxErrors = 100_000

// A walker collects symptoms. errors.As would need the drivers' types, and would
// stop at the first match.
type walker struct {
	found symptoms
	left  int
}

func (w *walker) walk(err error) {
	if w.left--; w.left < 0 || err == nil || isNilPointer(err) {
		return
	}
	own, inner := standardSymptoms(err)|driverSymptoms(err), causesOf(err)
	if own == 0 && len(inner) == 0 && retry.IsTransient(err) {
		own = disconnected
	}
	w.found |= own
	for _, cause := range inner {
		w.walk(cause)
	}
}

// causesOf returns the errors that err holds directly.
//
//nolint:errorlint // this is the unwrapping
func causesOf(err error) (causes []error) {
	var next error
	switch e := err.(type) {
	case *retry.Error: // not its Reason: a context's cause may be some other call's failure
		return []error{e.Last}
	case interface{ Unwrap() []error }:
		return e.Unwrap()
	case interface{ Errors() []error }:
		return e.Errors()
	case interface{ Unwrap() error }:
		if next = e.Unwrap(); next != nil {
			causes = append(causes, next)
		}
	}
	if list, ok := err.(interface{ As(any) bool }); ok {
		var first error // hashicorp/go-multierror shows it in no other way
		if list.As(&first) && reflect.TypeOf(first) != reflect.TypeOf(err) && reflect.TypeOf(first) != reflect.TypeOf(next) {
			causes = append(causes, first)
		}
	}
	return causes
}

// standardSymptoms knows this package's error, and those of the standard library
// that retry.IsTransient does not.
//
//nolint:errorlint // walk does the unwrapping
func standardSymptoms(err error) symptoms {
	switch err {
	case ErrCommitUnknown:
		return inDoubt
	case driver.ErrBadConn, net.ErrClosed:
		return disconnected
	case sql.ErrConnDone:
		return connClosed
	case sql.ErrTxDone:
		return txDone | interrupted
	case context.Canceled: // as from rows that a rollback closed
		return interrupted
	case context.DeadlineExceeded: // at BEGIN, the driver's own limit on connecting
		return pastDeadline | disconnected
	}
	if op, ok := err.(*net.OpError); ok && errors.Is(op.Err, fs.ErrNotExist) {
		return disconnected // a server takes its Unix socket away while it restarts
	}
	return 0
}
