package retrysql

import (
	"errors"
	"reflect"
	"strings"
)

// driverSymptoms returns what one error, not its tree, says if it is a driver's.
// No driver is imported, so their errors are known by their shape.
func driverSymptoms(err error) symptoms {
	v := reflect.Indirect(reflect.ValueOf(err))
	if v.Type() == plainError || v.Type().Name() == "connLockError" { // pgx's, which older releases do not unwrap
		return sentinels[strings.ToLower(err.Error())]
	}
	if e, ok := asPostgres(err, v); ok {
		return e.symptoms()
	}
	if e, ok := err.(interface{ SQLErrorNumber() int32 }); ok {
		return sqlServerSymptoms(e.SQLErrorNumber())
	}
	// go-sql-driver/mysql has had the field SQLState since 1.7.
	if number := field(v, "Number"); number.Kind() == reflect.Uint16 &&
		(field(v, "SQLState").IsValid() || v.Type().Name() == "MySQLError") {
		return mysqlSymptoms(number.Uint(), stringField(v, "Message"))
	}
	// All sorts of errors have a code, so the type must bear SQLite's name too.
	if strings.Contains(v.Type().String(), "sqlite") {
		return sqliteSymptoms(sqliteCode(err, v))
	}
	return 0
}

// plainError is the type behind errors.New.
var plainError = reflect.TypeOf(errors.New("")).Elem()

// sentinels are the drivers' errors that have nothing but their text.
var sentinels = map[string]symptoms{
	"conn closed":        disconnected, // pgconn.ErrConnClosed
	"tx is closed":       txDone,       // pgx.ErrTxClosed
	"invalid connection": disconnected, // mysql.ErrInvalidConn

	// Rows were left open, so pgx did not send COMMIT, and closed the connection.
	"conn busy": refused,

	// A statement had failed, so PostgreSQL rolled back in place of COMMIT.
	"commit unexpectedly resulted in rollback":                 refused, // pgx.ErrTxCommitRollback
	"pq: could not complete operation in a failed transaction": refused, // pq.ErrInFailedTransaction
}

func mysqlSymptoms(number uint64, message string) symptoms {
	switch number {
	case 1020, 1205, 1213, 3572, 8002, 8022, 8028, 9007: // the last four are TiDB's
		return conflict
	case 1053, 1927, 4031: // the server is stopping, or ended the session
		return disconnected
	case 1040, 1203: // too many connections
		return disconnected
	case 1226: // an account's limit, which may also be one for the hour
		if strings.Contains(message, "max_user_connections") {
			return disconnected
		}
	case 1290: // some option of the server forbids the statement, and the message names it
		if !strings.Contains(message, "--") || strings.Contains(message, "read") {
			return readOnly
		}
	case 1836:
		return readOnly
	}
	return 0
}

func sqlServerSymptoms(number int32) symptoms {
	switch number {
	case 1205, 1222, 3960, 41301, 41302, 41305, 41325:
		return conflict
	default:
		return 0
	}
}

// sqliteCode returns the result code in an error of an SQLite driver, or 0.
func sqliteCode(err error, v reflect.Value) int64 {
	for _, code := range [...]reflect.Value{
		reflect.ValueOf(resultOf(reflect.ValueOf(err).MethodByName("Code"))), // modernc.org/sqlite, ncruces/go-sqlite3
		field(v, "Code"), // mattn/go-sqlite3
		v,                // a bare code, as ncruces/go-sqlite3 also returns
	} {
		if code.CanInt() {
			return code.Int()
		}
		if code.CanUint() {
			return int64(code.Uint())
		}
	}
	return 0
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
