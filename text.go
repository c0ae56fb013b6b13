package retry

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/internal/delay"
	"github.com/retry/retry/internal/pairs"
)

// maxText is the most policy text that is read, in bytes.
const maxText = 4 << 10

// ParsePolicy returns the policy that text describes, such as
//
//	retries=8 backoff=exponential delay=200ms max-delay=10s jitter=full max-elapsed=2m
//
// The keys are:
//
//	retries          a number, or forever; also written max-retries
//	backoff          exponential, linear or fixed
//	jitter           none, full, decorrelated, a fraction (0.5, 50%), or a duration to add
//	pace             retries, all or none
//	factor           a number
//	name             a word, or a string in quotes
//	delay, max-delay, max-elapsed, attempt-timeout, max-retry-after
//	                 durations, with a unit
//
// Each key acts as its option does, and leaves the other settings. If the text
// names only one of delay and max-delay, the other is adjusted so that
// delay ≤ max-delay.
//
// Letter case (except in a name), _ for -, and spaces around = or before a unit
// make no difference. Spaces, commas, semicolons or line ends go between pairs.
// A comment runs from # or // to the end of the line, and so does a line that
// begins with a semicolon. An unknown or repeated key, a wrong value and text over
// 4 KiB give [ErrInvalid].
func ParsePolicy(text string) (*Policy, error) {
	p := new(Policy)
	if err := p.applyText(text); err != nil {
		return nil, err
	}
	return p, nil
}

// String returns the settings that the policy names and that have a key, as
// text that [ParsePolicy] reads back. Conditions, hooks, [Logger], [Seed],
// [Backoff], a [Budget] and a [Pacer] have none.
func (p *Policy) String() string {
	s := p.settings()
	named := s.named
	if s.schedule.Growth == delay.Custom {
		named &^= keySchedule
	}
	var words []string
	for _, k := range textKeys {
		if named.has(k.key) {
			words = append(words, k.name+"="+k.format(s))
		}
	}
	if named.has(keyName) {
		words = append(words, "name="+pairs.Quote(s.name()))
	}
	return strings.Join(words, " ")
}

func invalidText(format string, args ...any) error { return invalidf("policy text: "+format, args...) }

func checkTextSize(size int) error {
	if size > maxText {
		return invalidText("%d bytes, over the limit of 4 KiB", size)
	}
	return nil
}

func (p *Policy) applyText(text string) error {
	if err := checkTextSize(len(text)); err != nil {
		return err
	}
	list, err := pairs.Split(text)
	if err != nil {
		return invalidText("%w", err)
	}
	return p.apply(list)
}

// apply updates p from the pairs. After an error p is unchanged.
func (p *Policy) apply(list []pairs.Pair) error {
	if p == nil {
		return invalidNil("*Policy to decode into")
	}
	opts := []Option{p}
	var seen []string
	var schedule settings // backoff, delay and max-delay act together, in any order
	for _, pair := range list {
		name, option, err := parsePair(pair)
		if err != nil {
			return err
		}
		if slices.Contains(seen, name) {
			return invalidText("%s is given twice", name)
		}
		seen = append(seen, name)
		if part := settingsOf(option); part.named.has(keySchedule) {
			// Each part sets one field, and leaves the others zero.
			schedule.named |= part.named
			schedule.schedule.Growth += part.schedule.Growth
			schedule.schedule.Base += part.schedule.Base
			schedule.schedule.Max += part.schedule.Max
		} else {
			opts = append(opts, option)
		}
	}
	if err := p.checkSchedule(&schedule); err != nil {
		return err
	}
	updated, err := NewPolicy(append(opts, &schedule)...)
	if err != nil {
		return err
	}
	*p = *updated
	return nil
}

// checkSchedule refuses the schedule o, read from text, if it contradicts itself
// or would have no effect on p.
func (p *Policy) checkSchedule(o *settings) error {
	switch {
	case o.named.has(keyDelay) && o.named.has(keyMaxDelay) && o.schedule.Max < o.schedule.Base:
		return invalidText("max-delay=%v is below delay=%v", o.schedule.Max, o.schedule.Base)
	case o.named != 0 && !o.named.has(keyGrowth) && p.settings().schedule.Growth == delay.Custom:
		return invalidText("delay and max-delay cannot change a Backoff function; name a backoff too")
	}
	return nil
}

// plainKey drops what people put between the words of a key.
var plainKey = strings.NewReplacer("-", "", "_", "", " ", "")

// plainValue returns value in lower case, and without the spaces between numbers
// and their units. A space between two numbers stays, so that "1 5s" is not 15s.
func plainValue(value string) string {
	isNumeral := func(c byte) bool { return c == '.' || '0' <= c && c <= '9' }
	plain := ""
	for word := range strings.FieldsSeq(strings.ToLower(value)) {
		if plain != "" && isNumeral(plain[len(plain)-1]) == isNumeral(word[0]) {
			plain += " "
		}
		plain += word
	}
	return plain
}

// parsePair returns the proper name of a pair's key, and its option.
func parsePair(pair pairs.Pair) (string, Option, error) {
	given := plainKey.Replace(strings.ToLower(pair.Key))
	if given == "maxretries" { // the option's name
		given = "retries"
	}
	if given == "name" {
		return given, Name(pair.Value), nil
	}
	for _, k := range textKeys {
		if plainKey.Replace(k.name) != given {
			continue
		}
		o := k.parse(plainValue(pair.Value))
		if o == nil || settingsOf(o).invalid != nil {
			return "", nil, invalidText("%s=%.24q: want %s", k.name, pair.Value, k.accepts)
		}
		return k.name, o, nil
	}
	var names []string
	for _, k := range textKeys {
		names = append(names, k.name)
	}
	return "", nil, invalidText("unknown key %.24q: want %s or name", pair.Key, strings.Join(names, ", "))
}

// A textKey is one key of policy text.
type textKey struct {
	name    string
	accepts string
	key     key
	// parse returns the option for a plain value, or nil. The option
	// itself knows whether the value is in range.
	parse  func(value string) Option
	format func(s *settings) string
}

const acceptsDuration = "a duration with a unit, such as 200ms or 2m"

// textKeys are in the order that String writes them. The key "name" is not among
// them, because it takes any value and keeps its letter case.
var textKeys = [...]textKey{
	{"retries", "a whole number from 0, or forever", keyRetries, parseRetries, formatRetries},
	{"backoff", "exponential, linear or fixed", keyGrowth, parseGrowth,
		func(s *settings) string { return growthNames[s.schedule.Growth] }},
	{"delay", acceptsDuration + ", not negative", keyDelay, durationFor(delayOption),
		func(s *settings) string { return s.schedule.Base.String() }},
	{"max-delay", acceptsDuration + ", above zero", keyMaxDelay, durationFor(maxDelayOption),
		func(s *settings) string { return s.schedule.Max.String() }},
	{"factor", "a number from 1, such as 1.5", keyFactor, parseFactor,
		func(s *settings) string { return formatFloat(s.schedule.Factor) }},
	{"jitter", "none, full, decorrelated, a fraction such as 0.5 or 50%, or a duration with a unit", keyJitter, parseJitter, formatJitter},
	{"max-elapsed", acceptsDuration, keyMaxElapsed, durationFor(MaxElapsed),
		func(s *settings) string { return s.maxElapsed.String() }},
	{"attempt-timeout", acceptsDuration + ", not negative", keyAttemptTimeout, durationFor(AttemptTimeout),
		func(s *settings) string { return s.attemptTimeout.String() }},
	{"max-retry-after", acceptsDuration + ", not negative", keyMaxRetryAfter, durationFor(MaxRetryAfter),
		func(s *settings) string { return s.maxRetryAfter.String() }},
	{"pace", "retries, all or none", keyPace, parsePace, func(s *settings) string { return paceNames[s.pace] }},
}

var (
	growthNames = []string{delay.Exponential: "exponential", delay.Linear: "linear", delay.Fixed: "fixed"}
	paceNames   = []string{paceRetries: "retries", paceNone: "none", paceAll: "all"}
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

func formatRetries(s *settings) string {
	if s.forever {
		return "forever"
	}
	return strconv.Itoa(s.retries)
}

func parseGrowth(value string) Option {
	if i := slices.Index(growthNames, value); i >= 0 {
		return &settings{named: keyGrowth, schedule: delay.Schedule{Growth: delay.Growth(i)}}
	}
	return nil
}

func parsePace(value string) Option {
	return map[string]Option{"retries": &settings{named: keyPace}, "none": NoPacing(), "all": PaceAll()}[value]
}

func delayOption(d time.Duration) Option {
	if d < 0 {
		return nil
	}
	return &settings{named: keyDelay, schedule: delay.Schedule{Base: d}}
}

func maxDelayOption(d time.Duration) Option {
	if d <= 0 {
		return nil
	}
	return &settings{named: keyMaxDelay, schedule: delay.Schedule{Max: d}}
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
		return jitterOption(delay.Spread(i))
	}
	number, percent := strings.CutSuffix(value, "%")
	f, err := strconv.ParseFloat(number, 64)
	switch {
	case err != nil:
		return durationFor(AddedJitter)(value)
	case percent:
		return Jitter(f / 100)
	default:
		return Jitter(f)
	}
}

func formatJitter(s *settings) string {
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
