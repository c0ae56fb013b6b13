package retrysql

import (
	"time"

	"github.com/retry/retry"
)

// A conflict is over as soon as the other transaction commits, so waits start
// short. A retry can meet new conflicts many times in a row, so the count is high.
// The longest wait is well above PostgreSQL's deadlock timeout of 1 s: otherwise
// every waiting call would be back before a deadlock had cleared, and cause the
// next one. The 20 retries for other failures last about as long as a restart.
var (
	defaultWaits  = retry.MustPolicy(retry.Exponential(10*time.Millisecond, 5*time.Second))
	defaultPolicy = retry.MustPolicy(defaultWaits, retry.MaxRetries(100), retry.MaxRetriesIf(20, retry.Not(IsConflict)))
)

// defaultsFor returns the defaults for the caller's policy. The default count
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
