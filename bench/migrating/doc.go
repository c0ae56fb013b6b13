// Package migrating runs both sides of each example in docs/migrating.md, and
// compares their attempts, waits and results.
package migrating
