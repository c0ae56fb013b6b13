// Package bench measures what a call costs, in retry and in its peers. It has
// only benchmarks. Each one's sub-benchmarks do the same work and are named
// lib=<library>, so that benchstat -col /lib sets them side by side.
//
// Beside it, package sim runs simulations in virtual time, package faults tries
// each library for known faults, and package migrating runs both sides of the
// migration guide. To remake docs/benchmarks.md and its plots:
//
//	go -C bench run ./cmd/figures
package bench
