// Package retry runs a function again when it fails.
//
// An attempt is one run of the function, a retry is any attempt but the first,
// a call is all of them, and a hint is a server's request to wait.
//
// # Calls
//
// [Do] retries a function, and [Retry] one with a result. [Until] polls for a
// value, [Wrap] decorates a function, and [Seq] resumes a list or a feed. [Hedge]
// and [HedgeOpen] overlap attempts to cut a slow tail. A [Loop] needs no closure,
// and can leave the waiting to you.
//
// By default every error is retried 5 times, after waits that are random up to
// 100 ms, 200 ms, 400 ms and so on: about 1.5 s in all. To wait for something
// to come up, set [MaxElapsed].
//
// # Options
//
//   - Limits: [MaxRetries], [Forever], [MaxElapsed], [AttemptTimeout],
//     [MaxRetriesIf], [MaxRetryAfter].
//   - Shared by the calls to one dependency: a [Pacer], which holds retries while
//     that is down or, under [PaceAll], finds its rate limit; and a [Budget].
//   - Schedules: [Exponential] and [Factor], [Linear], [Fixed], [Backoff].
//   - Jitter: [FullJitter], [Jitter], [AddedJitter], [DecorrelatedJitter],
//     [NoJitter], and [Seed] for tests.
//   - Conditions: [If], with [Is], [IsType], [IsTransient], [Not] and [Any].
//   - Hooks: [OnRetry], [OnDone], [Logger], and a [Name] for them to report.
//
// A [Policy] holds options for reuse, and is itself an option. [ParsePolicy]
// reads one from text, and it decodes from flags, JSON, YAML and TOML.
//
// # Errors
//
// The function can mark its error: [Stop] ends the call, [Permanent] ends outer
// calls too, [After] gives a hint, [Progress] restarts the count and the schedule,
// and [Transient] lifts a Permanent. An error that ends the call in this way, or
// that If rejects, comes back as it is. Every other stop is a *[Error], in which
// [errors.Is] finds both the reason and the last failure.
//
// # Rules of every call
//
//   - Success is success, even if the context ended meanwhile.
//   - A failure is judged in this order: Permanent or Stop, context ended, If,
//     count, MaxRetryAfter, MaxElapsed, deadline, budget.
//   - No attempt starts once the context has ended, and a wait ends with it.
//   - A wait that would reach the context's deadline is not begun, and nothing
//     sleeps after the last attempt.
//   - A hint is a floor on the wait, and may exceed the schedule's cap. Up to a
//     tenth is added at random, unless NoJitter is set.
//   - A wait is counted from the failure.
//   - A panic passes through, and leaves no timer or context behind.
//
// # Cost
//
// Seq, hedging and AttemptTimeout aside, a call that succeeds at once allocates
// nothing, and a call that waits makes one timer and no goroutine.
package retry
