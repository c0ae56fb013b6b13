// Package sim shows what a server sees when many clients retry. Its tests are
// the simulations: they drive the real libraries in the virtual time of
// testing/synctest, and assert what docs/benchmarks.md says about them.
package sim
