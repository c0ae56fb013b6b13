package retry

// A tableGuard makes a decoder fail where it would skip a policy's table in silence.
//
// pelletier/go-toml and mapstructure, which viper uses, show a table to no method.
// They fill a struct's exported fields, and ignore the keys that have none. So a
// Policy embeds a field for each key, which takes no space and refuses any value.
type tableGuard struct {
	tableKeys `mapstructure:",squash"`
	sameKeys  // makes each name ambiguous, so that none is a field of Policy to Go code
}

type sameKeys tableKeys

type tableKeys struct {
	Retries, Backoff, Delay, Factor, Jitter, Pace, Name             refusedKey
	MaxRetries, MaxDelay, MaxElapsed, AttemptTimeout, MaxRetryAfter refusedKey

	HyphenRetries    refusedKey `toml:"max-retries" mapstructure:"max-retries"`
	HyphenDelay      refusedKey `toml:"max-delay" mapstructure:"max-delay"`
	HyphenElapsed    refusedKey `toml:"max-elapsed" mapstructure:"max-elapsed"`
	HyphenTimeout    refusedKey `toml:"attempt-timeout" mapstructure:"attempt-timeout"`
	HyphenRetryAfter refusedKey `toml:"max-retry-after" mapstructure:"max-retry-after"`

	SnakeRetries    refusedKey `toml:"max_retries" mapstructure:"max_retries"`
	SnakeDelay      refusedKey `toml:"max_delay" mapstructure:"max_delay"`
	SnakeElapsed    refusedKey `toml:"max_elapsed" mapstructure:"max_elapsed"`
	SnakeTimeout    refusedKey `toml:"attempt_timeout" mapstructure:"attempt_timeout"`
	SnakeRetryAfter refusedKey `toml:"max_retry_after" mapstructure:"max_retry_after"`
}

type refusedKey struct{}

func (*refusedKey) UnmarshalText([]byte) error {
	return invalidText("this decoder cannot give a table to a Policy: write one string, or pass the table to UnmarshalTOML")
}
