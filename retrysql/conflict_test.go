package retrysql_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

// Errors that only resemble a driver's.
type (
	codedError    int
	numberedError struct{ Number uint16 }
	embedding     struct{ *mysqlError }
	sqliteWrapper struct{ error }
	listError     []string // not comparable
	cyclicError   struct{}
)

func (e codedError) Code() int        { return int(e) }
func (codedError) Error() string      { return "coded" }
func (numberedError) Error() string   { return "numbered" }
func (embedding) Error() string       { return "embedding" }
func (w sqliteWrapper) Unwrap() error { return w.error }
func (listError) Error() string       { return "list" }
func (*cyclicError) Error() string    { return "cyclic" }
func (e *cyclicError) Unwrap() error  { return e }

func TestIsConflictKnowsEachDriversConflicts(t *testing.T) {
	for _, err := range []error{
		pg("40001"), pg("40P01"), pg("55P03"),
		&mysqlError{Number: 1213}, &mysqlError{Number: 1205}, &mysqlError{Number: 1020}, &mysqlError{Number: 3572},
		&sqliteError{5}, &sqliteError{6}, &sqliteError{517}, &sqliteError{262},
		sqliteCgoError{5}, &sqliteCgoError{6},
		&MySQLError{1213}, &oldPqError{"40001"},
	} {
		for _, form := range []error{
			err,
			fmt.Errorf("paying: %w", err),
			errors.Join(pg("23505"), err),
			sqliteWrapper{err},
			retry.Permanent(err),
			&retry.Error{Reason: retry.ErrMaxRetries, Last: err},
		} {
			assert.True(t, retrysql.IsConflict(form), "%T: %[1]v", form)
		}
		assert.False(t, retrysql.IsConflict(errors.Join(err, retrysql.ErrCommitUnknown)), err)
		assert.False(t, retrysql.IsConflict(&retry.Error{Reason: err}), "the cause of a context: %v", err)
	}
}

func TestIsConflictRejectsAllElse(t *testing.T) {
	for _, err := range []error{
		nil, io.EOF, errors.New("deadlock detected (SQLSTATE 40P01)"), retrysql.ErrCommitUnknown,
		pg("40000"), pg("40002"), pg("40003"), pg("23505"), pg("25P02"), pg("57014"), pg(""), pg("4"),
		&mysqlError{Number: 1062}, &mysqlError{Number: 5},
		&sqliteError{19}, &sqliteError{5<<8 | 10}, sqliteCgoError{1},
		codedError(5), numberedError{1213}, embedding{}, listError{}, &cyclicError{}, &oldPqError{"23505"},
		(*postgresError)(nil), (*mysqlError)(nil), (*sqliteError)(nil), (*retry.Error)(nil),
	} {
		assert.False(t, retrysql.IsConflict(err), "%#v", err)
	}
}
