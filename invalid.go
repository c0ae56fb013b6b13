package retry

import (
	"context"
	"fmt"
	"time"

	"github.com/retry/retry/internal/delay"
)

// invalidf returns an error that matches ErrInvalid.
func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w %w", ErrInvalid, fmt.Errorf(format, args...))
}

func invalidNil(what string) error { return invalidf("%s: it must not be nil", what) }

// invalidCall is the error for a call that lacks its context or a function.
func invalidCall(ctx context.Context) error {
	if ctx == nil {
		return invalidNil("context")
	}
	return invalidNil("function")
}

// invalidOption says what is wrong with a senseless option.
func invalidOption(o Option) error {
	switch o := o.(type) {
	case *setting:
		return o.invalid()
	case *callback:
		return o.invalid()
	case *function:
		if o.keys.has(keyLogger) {
			return invalidNil("Logger(nil)")
		}
		return invalidNil("Backoff(nil)")
	case *Budget:
		if o.window == nil {
			return invalidf("Budget: it must come from NewBudget")
		}
		return invalidf("NewBudget(%v, %d): both must be finite and not negative", o.window().Ratio, o.window().Reserve)
	default:
		return invalidf("Option: pass the option itself, not a struct that embeds it")
	}
}

func (o *setting) invalid() error {
	const negative = "%s(%v): it must not be negative"
	d := time.Duration(o.n)
	switch o.keys &^ keyInvalid {
	case keyRetries:
		return invalidf(negative, "MaxRetries", o.n)
	case keyAttemptTimeout:
		return invalidf(negative, "AttemptTimeout", d)
	case keyMaxRetryAfter:
		return invalidf(negative, "MaxRetryAfter", d)
	case keyFactor:
		return invalidf("Factor(%v): it must be finite and at least 1", o.f)
	case keyJitter:
		if delay.Spread(o.kind) == delay.Added {
			return invalidf(negative, "AddedJitter", d)
		}
		return invalidf("Jitter(%v): it must be from 0 to 1", o.f)
	case keySchedule:
		if delay.Growth(o.kind) == delay.Linear {
			return invalidf("Linear(%v, %v): step must be above zero and at most max", d, time.Duration(o.m))
		}
		return invalidf("Exponential(%v, %v): base must be above zero and at most max", d, time.Duration(o.m))
	default:
		return invalidf(negative, "Fixed", d)
	}
}

func (o *callback) invalid() error {
	switch {
	case o.keys.has(keyIf):
		return invalidNil("If(nil)")
	case o.keys.has(keyOnRetry):
		return invalidNil("OnRetry(nil)")
	case o.keys.has(keyOnDone):
		return invalidNil("OnDone(nil)")
	case o.cond == nil:
		return invalidf("MaxRetriesIf(%d, nil): the condition must not be nil", o.limit)
	default:
		return invalidf("MaxRetriesIf(%d, cond): the count must not be negative", o.limit)
	}
}
