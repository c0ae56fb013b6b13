package faults

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/bench/internal/report"
)

// A finding is what a trial saw.
type finding struct {
	fault bool
	saw   string
}

func found(fault bool, format string, args ...any) finding {
	return finding{fault, fmt.Sprintf(format, args...)}
}

// A trial is one way to set up one library, and whether it then has the fault.
type trial[S any] struct {
	lib     string
	with    string // what was changed from the plain setup, if anything
	subject S
	fault   bool
}

func sound[S any](lib, with string, subject S) trial[S]  { return trial[S]{lib, with, subject, false} }
func faulty[S any](lib, with string, subject S) trial[S] { return trial[S]{lib, with, subject, true} }

// newTable returns a table with a column for each library, which is published
// under name when the test ends.
func newTable(t *testing.T, name string, libs ...string) *report.Table {
	table := &report.Table{append([]string{"trial"}, libs...)}
	t.Cleanup(func() {
		t.Log("\n" + table.Markdown())
		require.NoError(t, report.Save(name, *table))
	})
	return table
}

// row runs each trial through observe, and adds the findings to the table.
func row[S any](t *testing.T, table *report.Table, title string, observe func(*testing.T, S) finding, trials ...trial[S]) {
	head := (*table)[0]
	cells := make([]string, len(head))
	cells[0] = title
	for _, trial := range trials {
		t.Run(title+"/"+trial.lib+"/"+trial.with, func(t *testing.T) {
			f := observe(t, trial.subject)
			require.Equal(t, trial.fault, f.fault, "whether it has the fault; it saw: %s", f.saw)
			if f.fault {
				f.saw = "**" + f.saw + "**"
			}
			if trial.with != "" {
				f.saw = trial.with + ": " + f.saw
			}
			cell := &cells[slices.Index(head, trial.lib)]
			if *cell != "" {
				*cell += "<br>"
			}
			*cell += f.saw
		})
	}
	table.Add(cells...)
}
