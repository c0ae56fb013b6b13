package retry

import (
	"slices"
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
//	retries          a number, or forever
//	backoff          exponential, linear or fixed
//	jitter           none, full, decorrelated, a fraction (0.5, 50%), or a duration to add
//	factor           a number
//	name             a word, or a string in quotes
//	delay, max-delay, max-elapsed, attempt-timeout, max-retry-after
//	                 durations, with a unit
//
// Each key acts as its option does, and leaves the other settings. A delay above
// a cap that the text does not name raises the cap, and the reverse lowers the
// delay.
//
// Letter case (but for a name's), _ for -, and spaces around = make no
// difference. Spaces, commas, semicolons or line ends go between pairs. An
// unknown or repeated key, a wrong value and text over 4 KiB give [ErrInvalid].
func ParsePolicy(text string) (*Policy, error) {
	p := new(Policy)
	if err := p.layText(text); err != nil {
		return nil, err
	}
	return p, nil
}

// String returns the settings that the policy names and that have a key, as
// text that [ParsePolicy] reads back. Conditions, hooks, [Logger], [Seed],
// [Backoff] and a [Budget] have none.
func (p *Policy) String() string {
	s := &p.resolved().numbers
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
	if name, ok := nameOf([]Option{p}); ok {
		words = append(words, "name="+pairs.Quote(name))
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

func (p *Policy) layText(text string) error {
	if err := checkTextSize(len(text)); err != nil {
		return err
	}
	list, err := pairs.Split(text)
	if err != nil {
		return invalidText("%w", err)
	}
	return p.lay(list)
}

// lay lays pairs over p, or leaves p as it was.
func (p *Policy) lay(list []pairs.Pair) error {
	if p == nil {
		return invalidNil("*Policy to decode into")
	}
	opts := []Option{p}
	var seen []string
	var schedule setting // backoff, delay and max-delay act together, in any order
	for _, pair := range list {
		name, option, err := parsePair(pair)
		if err != nil {
			return err
		}
		if slices.Contains(seen, name) {
			return invalidText("%s is given twice", name)
		}
		seen = append(seen, name)
		if part, ok := option.(*setting); ok && part.keys.has(keySchedule) {
			schedule = setting{keys: schedule.keys | part.keys, kind: schedule.kind | part.kind, n: schedule.n | part.n, m: schedule.m | part.m}
		} else {
			opts = append(opts, option)
		}
	}
	if err := p.checkSchedule(&schedule); err != nil {
		return err
	}
	laid, err := NewPolicy(append(opts, &schedule)...)
	if err != nil {
		return err
	}
	*p = *laid
	return nil
}

// checkSchedule refuses the schedule of some text if it contradicts itself, or
// would have no effect on p.
func (p *Policy) checkSchedule(o *setting) error {
	switch {
	case o.keys.has(keyDelay) && o.keys.has(keyMaxDelay) && o.m < o.n:
		return invalidText("max-delay=%v is below delay=%v", time.Duration(o.m), time.Duration(o.n))
	case o.keys != 0 && !o.keys.has(keyGrowth) && p.resolved().schedule.Growth == delay.Custom:
		return invalidText("delay and max-delay cannot change a Backoff function; name a backoff too")
	}
	return nil
}

// plainKey drops what people put between the words of a key.
var plainKey = strings.NewReplacer("-", "", "_", "", " ", "")

// parsePair returns the proper name of a pair's key, and its option.
func parsePair(pair pairs.Pair) (string, Option, error) {
	given := plainKey.Replace(strings.ToLower(pair.Key))
	if given == "name" {
		return given, Name(pair.Value), nil
	}
	for _, k := range textKeys {
		if plainKey.Replace(k.name) != given {
			continue
		}
		o, ok := k.parse(strings.ToLower(strings.TrimSpace(pair.Value))).(*setting)
		if !ok || o.keys.has(keyInvalid) {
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
