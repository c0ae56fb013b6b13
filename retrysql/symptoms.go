package retrysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io/fs"
	"net"

	"github.com/retry/retry"
)

// IsConflict reports whether err says that a transaction lost to another one,
// so that running all of it again may succeed:
//
//   - PostgreSQL: 40001 (serialization failure), 40P01 (deadlock) and 55P03
//     (lock not available)
//   - MySQL and MariaDB: 1213 (deadlock), 1205 and 3572 (lock not available) and
//     1020 (row changed since it was read)
//   - SQLite: BUSY and LOCKED, with their extended codes
//
// It looks through %w and [errors.Join]. An error that matches
// [ErrCommitUnknown] is never a conflict.
func IsConflict(err error) bool { return symptomsOf(err).has(conflict) }

// symptoms is a set of things that an error says.
type symptoms uint8

const (
	conflict     symptoms = 1 << iota // the transaction lost to another
	refused                           // the database turned the work down for what it is
	disconnected                      // some connection was lost, or could not be made
	interrupted                       // a statement or the transaction was ended from outside
)

func (s symptoms) has(anyOf symptoms) bool { return s&anyOf != 0 }

// symptomsOf returns what the errors in err's tree say.
func symptomsOf(err error) symptoms {
	if errors.Is(err, ErrCommitUnknown) {
		return 0
	}
	s := walk(err)
	if retry.IsTransient(err) {
		s |= disconnected
	}
	if errors.Is(err, context.Canceled) { // as from rows that a rollback closed
		s |= interrupted
	}
	return s
}

//nolint:errorlint // errors.As needs the drivers' types, and would stop at the first match
func walk(err error) symptoms {
	if err == nil || isNilPointer(err) {
		return 0
	}
	s := standardSymptoms(err) | driverSymptoms(err)
	switch e := err.(type) {
	case *retry.Error: // not its Reason: a context's cause may be some other call's failure
		s |= walk(e.Last)
	case interface{ Unwrap() error }:
		s |= walk(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, branch := range e.Unwrap() {
			s |= walk(branch)
		}
	}
	return s
}

// standardSymptoms knows the standard library's errors that retry.IsTransient
// does not.
//
//nolint:errorlint // walk does the unwrapping
func standardSymptoms(err error) symptoms {
	switch err {
	case driver.ErrBadConn, net.ErrClosed:
		return disconnected
	case sql.ErrTxDone:
		return interrupted
	}
	if op, ok := err.(*net.OpError); ok && errors.Is(op.Err, fs.ErrNotExist) {
		return disconnected // a server takes its Unix socket away while it restarts
	}
	return 0
}
