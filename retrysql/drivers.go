package retrysql

import (
	"errors"
	"reflect"
	"strings"
)

// driverSymptoms returns what one error, not its tree, says if it is a driver's.
// No driver is imported, so their errors are known by their shape.
func driverSymptoms(err error) symptoms {
	if e, ok := err.(interface{ SQLState() string }); ok {
		return postgresSymptoms(e.SQLState())
	}
	v := reflect.Indirect(reflect.ValueOf(err))
	if v.Type() == plainError {
		return sentinels[err.Error()]
	}
	if number := field(v, "Number"); number.Kind() == reflect.Uint16 && field(v, "SQLState").IsValid() {
		return mysqlSymptoms(number.Uint())
	}
	// All sorts of errors have a code, so the type must bear SQLite's name too.
	if strings.Contains(v.Type().String(), "sqlite") {
		if e, ok := err.(interface{ Code() int }); ok {
			return sqliteSymptoms(int64(e.Code()))
		}
		if code := field(v, "Code"); code.CanInt() {
			return sqliteSymptoms(code.Int())
		}
	}
	return 0
}

// plainError is the type behind errors.New.
var plainError = reflect.TypeOf(errors.New("")).Elem()

// sentinels are the drivers' errors that have nothing but their text.
var sentinels = map[string]symptoms{
	"conn closed":        disconnected, // pgconn.ErrConnClosed
	"invalid connection": disconnected, // mysql.ErrInvalidConn

	// A statement had failed, so PostgreSQL rolled back in place of COMMIT.
	"commit unexpectedly resulted in rollback":                 refused, // pgx.ErrTxCommitRollback
	"pq: could not complete operation in a failed transaction": refused, // pq.ErrInFailedTransaction
}

func postgresSymptoms(state string) symptoms {
	switch state {
	case "40001", "40P01", "55P03":
		return conflict
	case "57P01", "57P02", "57P03", "57P05": // the server is stopping or starting, or ended the session
		return disconnected
	case "57014":
		return interrupted
	case "40003", "08P01": // unlike their classes: completion unknown, protocol violation
		return 0
	}
	switch state[:min(2, len(state))] {
	case "08":
		return disconnected
	case "0A", "21", "22", "23", "27", "2F", "40", "42", "44", "P0": // from deferred constraints and triggers
		return refused
	default:
		return 0
	}
}

func mysqlSymptoms(number uint64) symptoms {
	switch number {
	case 1020, 1205, 1213, 3572:
		return conflict
	case 1053, 1927, 4031: // the server is stopping, or ended the session
		return disconnected
	default:
		return 0
	}
}

func sqliteSymptoms(code int64) symptoms {
	switch code & 0xff { // the higher bits extend a code
	case 5, 6: // BUSY, LOCKED
		return conflict
	case 9: // INTERRUPT
		return interrupted
	case 19: // CONSTRAINT
		return refused
	default:
		return 0
	}
}

// field returns the named field of v, or the zero Value if it has none.
func field(v reflect.Value, name string) (found reflect.Value) {
	if v.Kind() == reflect.Struct {
		if f, ok := v.Type().FieldByName(name); ok {
			found, _ = v.FieldByIndexErr(f.Index) // zero behind a nil embedded pointer
		}
	}
	return found
}

func isNilPointer(err error) bool {
	v := reflect.ValueOf(err)
	return v.Kind() == reflect.Pointer && v.IsNil()
}
