// Package report carries what the tests of sim and faults saw to the command
// that writes docs/benchmarks.md.
package report

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// DirVariable is the environment variable that names a folder for results. With
// it set, simulations also run at their full size.
const DirVariable = "RETRY_BENCH_REPORT"

// Wanted reports whether this run's results are to be published.
func Wanted() bool { return os.Getenv(DirVariable) != "" }

// Save stores a result under a name, if it is wanted.
func Save[T Table | []Timeline](name string, result T) error {
	if !Wanted() {
		return nil
	}
	data, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(os.Getenv(DirVariable), name+".json"), data, 0o600)
}

// Load reads the result that Save stored in dir.
func Load[T Table | []Timeline](dir, name string) (result T, err error) {
	data, err := os.ReadFile(filepath.Join(dir, name+".json"))
	if err != nil {
		return result, err
	}
	err = json.Unmarshal(data, &result)
	return result, err
}

// A Timeline is what a server saw in each second of an outage and around it.
type Timeline struct {
	Name, Note          string
	Capacity            int // attempts a second
	Down, Up            int // the seconds at which the outage began and ended
	Attempts, Successes []int
}

// A Table is rows of Markdown cells. The first row is its head.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// Markdown renders the table, which must have a head.
func (t Table) Markdown() string {
	var b strings.Builder
	for i, row := range t {
		for _, cell := range row {
			b.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		b.WriteString("|\n")
		if i == 0 {
			b.WriteString(strings.Repeat("| --- ", len(row)) + "|\n")
		}
	}
	return b.String()
}

// Count writes a whole number with commas between its thousands.
func Count[N int | int64 | float64](n N) string {
	digits := strconv.FormatFloat(float64(n), 'f', 0, 64)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
