package retrysql

import (
	"time"

	"github.com/retry/retry"
)

// A conflict is over as soon as its winner commits, so waits start short. But
// a transaction that has waited meets fresh rivals, and can lose many times in
// a row, so the count is high. The cap is well above PostgreSQL's deadlock
// timeout, or all who wait would be back before a deadlock had cleared, and
// start the next. A server that is down gets the time that a restart takes.
var (
	defaultWaits  = retry.MustPolicy(retry.Exponential(10*time.Millisecond, 5*time.Second))
	defaultPolicy = retry.MustPolicy(defaultWaits, retry.MaxRetries(100), retry.MaxRetriesIf(20, retry.Not(IsConflict)))
)

// defaultsFor returns what lies beneath the caller's policy. The default count
// must not cut the caller's MaxElapsed short.
func defaultsFor(policy *retry.Policy) *retry.Policy {
	if policy.NamesLimit() {
		return defaultWaits
	}
	return defaultPolicy
}

// policyOf returns opts as one policy, which may be nil.
func policyOf(opts []retry.Option) (*retry.Policy, error) {
	if len(opts) == 0 {
		return nil, nil
	}
	if policy, ok := opts[0].(*retry.Policy); ok && len(opts) == 1 {
		return policy, nil
	}
	return retry.NewPolicy(opts...)
}
