package retrysql

import (
	"reflect"
	"slices"
	"strings"
)

// A postgresError holds the fields of a server's error that matter here.
type postgresError struct {
	code    string
	message string
	where   string // what the server was running
	routine string // the server's function that reported it
}

// asPostgres reads the error of a PostgreSQL driver. v is what err points to.
//
//nolint:errorlint // walk does the unwrapping
func asPostgres(err error, v reflect.Value) (postgresError, bool) {
	var get func(byte) string // by the protocol's letter for a field
	switch e := err.(type) {
	case interface{ SQLState() string }: // pgx, lib/pq
		return postgresError{e.SQLState(), stringField(v, "Message"), stringField(v, "Where"), stringField(v, "Routine")}, true
	case interface{ Get(byte) string }: // lib/pq before it had SQLState
		get = e.Get
	case interface{ Field(byte) string }: // bun's pgdriver
		get = e.Field
	default:
		return postgresError{}, false
	}
	return postgresError{get('C'), get('M'), get('W'), get('R')}, true
}

func (e postgresError) symptoms() symptoms {
	// postgres_fdw commits on one server after another, so this may not be the first.
	if strings.Contains(e.where, "remote SQL command: COMMIT") {
		return inDoubt
	}
	switch e.code {
	case "40001", "40P01", "55P03":
		return conflict
	case "57P01", "57P02", "57P03", "57P05", "25P03": // the server is stopping or starting, or ended the session
		return disconnected
	case "53300": // too many connections
		return disconnected
	case "08P01":
		return e.pgBouncerSymptoms()
	case "57014":
		return interrupted
	case "25006":
		return readOnly
	case "40003": // completion unknown
		return 0
	case "0A000":
		if e.routine == "check_transaction_read_only" || strings.Contains(e.message, "read-write mode during recovery") {
			return readOnly // a standby refuses BEGIN READ WRITE, which lib/pq sends
		}
	}
	return e.classSymptoms()
}

// classSymptoms goes by the first two characters of the code.
func (e postgresError) classSymptoms() symptoms {
	if len(e.code) != 5 {
		return 0
	}
	raised := e.routine == "exec_stmt_raise" // by RAISE in a function, such as a deferred trigger
	switch e.code[:2] {
	case "08":
		return disconnected
	case "53", "57", "58", "XX", "HY": // faults of the server or, for HY, of a driver
		return 0
	case "0A", "21", "22", "23", "27", "2F", "40", "42", "44", "P0": // of deferred constraints and triggers
		return refused
	case "28", "3D": // a wrong password, a missing database
		if !raised {
			return denied
		}
	case "00", "01", "02", "03", "09", "0B", "0F", "0L", "0P", "0Z", "10", "20", "24", "25", "26", "2B", "2D",
		"34", "38", "39", "3B", "3F", "54", "55", "72", "F0", "HV": // the rest of PostgreSQL's own
		if !raised {
			return 0
		}
	}
	return refused // with a code that the application chose
}

// pgBouncerSymptoms reads 08P01, which is PgBouncer's code for everything: a
// lost server, a full queue, and a refused login. PostgreSQL uses it for a bad
// message, after which ROLLBACK works, so that is not taken for a lost connection.
func (e postgresError) pgBouncerSymptoms() symptoms {
	message := strings.ToLower(e.message)
	if slices.ContainsFunc(loginRefusals, func(refusal string) bool { return strings.Contains(message, refusal) }) {
		return denied
	}
	return disconnected
}

// loginRefusals are parts of PgBouncer's messages for a login that no retry fixes.
var loginRefusals = []string{
	"authentication failed", "auth failed", "password", "login rejected", "not allowed", "no such user",
	"no such database", "unsupported", " required", "config error",
}
