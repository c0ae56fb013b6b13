package retrysql

import (
	"time"

	"github.com/retry/retry"
)

// A conflict is over as soon as its winner commits, so waits start short. But
// a transaction that has waited meets fresh rivals, and can lose many times in
// a row, so the count is high. Together they also outlast a server's restart.
var (
	defaultWaits  = retry.MustPolicy(retry.Exponential(10*time.Millisecond, time.Second))
	defaultPolicy = retry.MustPolicy(defaultWaits, retry.MaxRetries(100))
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
