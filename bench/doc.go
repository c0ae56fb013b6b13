// Package bench measures what a call costs, in retry and in its peers. It has
// only benchmarks. Each one's sub-benchmarks do the same work and are named
// lib=<library>, so that benchstat -col /lib sets them side by side.
//
// Functions have the peer's own signature, and are made before the timing starts.
// Each peer is spared what it can be:
//
//   - cenkalti (cenkalti/backoff/v7): its options are built once, and its limit on
//     elapsed time is off.
//   - avast (avast/retry-go/v5): it keeps only the last error, does not look for
//     Unrecoverable, and has its context bound once.
//   - sethvargo (sethvargo/go-retry): the error is marked once, and only its count
//     is made for each call.
//   - eapache (eapache/go-resiliency): RunFn is called directly, and the function
//     stores its own result.
//   - failsafe (failsafe-go/failsafe-go): its executor is built once, with its
//     context bound.
//
// The adapters stand beside retryablehttp (hashicorp/go-retryablehttp), hedgedhttp
// (cristalhq/hedgedhttp) and middleware (grpc-ecosystem/go-grpc-middleware/v2).
//
// Beside this package, package sim runs simulations in virtual time, package faults tries
// each library for known faults, and package migrating runs both sides of the
// migration guide. To remake docs/benchmarks.md and its plots:
//
//	go -C bench run ./cmd/figures
package bench
