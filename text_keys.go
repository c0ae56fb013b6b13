package retry

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/internal/delay"
)

// A textKey is one key of policy text.
type textKey struct {
	name    string
	accepts string
	key     key
	// parse returns the option for a value in lower case, or nil. The option
	// itself knows whether the value is in range.
	parse  func(value string) Option
	format func(s *numbers) string
}

const acceptsDuration = "a duration with a unit, such as 200ms or 2m"

// textKeys are in the order that String writes them. The key "name" is apart:
// it takes any value, in its own case.
var textKeys = [...]textKey{
	{"retries", "a whole number from 0, or forever", keyRetries, parseRetries, formatRetries},
	{"backoff", "exponential, linear or fixed", keyGrowth, parseGrowth,
		func(s *numbers) string { return growthNames[s.schedule.Growth] }},
	{"delay", acceptsDuration + ", not negative", keyDelay, durationFor(delayOption),
		func(s *numbers) string { return s.schedule.Base.String() }},
	{"max-delay", acceptsDuration + ", above zero", keyMaxDelay, durationFor(maxDelayOption),
		func(s *numbers) string { return s.schedule.Max.String() }},
	{"factor", "a number from 1, such as 1.5", keyFactor, parseFactor,
		func(s *numbers) string { return formatFloat(s.schedule.Factor) }},
	{"jitter", "none, full, decorrelated, a fraction such as 0.5 or 50%, or a duration with a unit", keyJitter, parseJitter, formatJitter},
	{"max-elapsed", acceptsDuration, keyMaxElapsed, durationFor(MaxElapsed),
		func(s *numbers) string { return s.maxElapsed.String() }},
	{"attempt-timeout", acceptsDuration + ", not negative", keyAttemptTimeout, durationFor(AttemptTimeout),
		func(s *numbers) string { return s.attemptTimeout.String() }},
	{"max-retry-after", acceptsDuration + ", not negative", keyMaxRetryAfter, durationFor(MaxRetryAfter),
		func(s *numbers) string { return s.maxRetryAfter.String() }},
}

var (
	growthNames = []string{delay.Exponential: "exponential", delay.Linear: "linear", delay.Fixed: "fixed"}
	spreadNames = []string{delay.None: "none", delay.Full: "full", delay.Decorrelated: "decorrelated"}
)

func parseRetries(value string) Option {
	if value == "forever" {
		return Forever()
	}
	if n, err := strconv.Atoi(strings.TrimSuffix(value, ".0")); err == nil { // some JSON writers have only floats
		return MaxRetries(n)
	}
	return nil
}

func formatRetries(s *numbers) string {
	if s.forever {
		return "forever"
	}
	return strconv.Itoa(s.retries)
}

func parseGrowth(value string) Option {
	if i := slices.Index(growthNames, value); i >= 0 {
		return &setting{keys: keyGrowth, kind: uint8(i)}
	}
	return nil
}

func delayOption(d time.Duration) Option {
	return &setting{keys: keyDelay.validIf(d >= 0), n: int64(d)}
}

func maxDelayOption(d time.Duration) Option {
	return &setting{keys: keyMaxDelay.validIf(d > 0), m: int64(d)}
}

func durationFor(option func(time.Duration) Option) func(string) Option {
	return func(value string) Option {
		if d, err := time.ParseDuration(value); err == nil {
			return option(d)
		}
		return nil
	}
}

func parseFactor(value string) Option {
	if f, err := strconv.ParseFloat(value, 64); err == nil {
		return Factor(f)
	}
	return nil
}

func parseJitter(value string) Option {
	if i := slices.Index(spreadNames, value); i > 0 && value != "" {
		return &setting{keys: keyJitter, kind: uint8(i)}
	}
	number, percent := strings.CutSuffix(value, "%")
	f, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err != nil:
		return durationFor(AddedJitter)(value)
	case percent:
		return Jitter(f / 100)
	default:
		return Jitter(f)
	}
}

func formatJitter(s *numbers) string {
	switch s.jitter.Spread {
	case delay.Fraction:
		return formatFloat(s.jitter.Fraction)
	case delay.Added:
		return s.jitter.Added.String()
	default:
		return spreadNames[s.jitter.Spread]
	}
}

func formatFloat(f float64) string { return strconv.FormatFloat(f, 'g', -1, 64) }
