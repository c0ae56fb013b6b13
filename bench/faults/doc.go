// Package faults tries retry and its peers for the faults that retry libraries
// are known to have. Each test is a row of a table in docs/benchmarks.md, and
// fails if a library does better or worse than the table says.
package faults
