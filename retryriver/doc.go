// Package retryriver runs a retry policy on the River job queue, so that a call
// outlives the process that accepted it.
//
// A job is one call. [NewWorker] makes a River worker that runs one attempt each
// time the job is picked up, and keeps what the call has used up on the job's
// row. The policy's count is the job's retry limit, and its MaxElapsed is the
// job's validity: how long it is worth retrying.
//
// Delivery is at least once, so a handler must be idempotent. Three functions
// help:
//
//   - [Keyed] enqueues a job under your key, and drops duplicates.
//   - [IdempotencyKey] is the same in all of a job's attempts, for a server that
//     drops duplicates itself.
//   - [Commit] commits an effect in the queue's own database together with the
//     job's completion, so that it happens once.
package retryriver
