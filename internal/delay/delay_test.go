package delay_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/internal/delay"
)

// The root package tests the formulas. These tests choose the random word, to
// reach the very ends of each range.

func TestTheExtremeRandomWordsGiveTheEndsOfEachRange(t *testing.T) {
	growing := &delay.Schedule{Base: 10, Max: 100, Factor: 2}
	uncapped := &delay.Schedule{Base: 10, Max: delay.Longest, Factor: 2}
	fixed := &delay.Schedule{Growth: delay.Fixed}
	for name, c := range map[string]struct {
		jitter                   delay.Jitter
		schedule                 *delay.Schedule
		d, previous, least, most time.Duration
	}{
		"full":                     {delay.Jitter{Spread: delay.Full}, growing, 40, 0, 0, 40},
		"full, longest":            {delay.Jitter{Spread: delay.Full}, fixed, delay.Longest, 0, 0, delay.Longest},
		"fraction":                 {delay.Jitter{Spread: delay.Fraction, Fraction: 0.25}, growing, 40, 0, 30, 40},
		"fraction, longest":        {delay.Jitter{Spread: delay.Fraction, Fraction: 1}, fixed, delay.Longest, 0, 0, delay.Longest},
		"added":                    {delay.Jitter{Spread: delay.Added, Added: 5}, growing, 40, 0, 40, 44},
		"nothing added":            {delay.Jitter{Spread: delay.Added}, growing, 100, 0, 100, 100},
		"added at the cap":         {delay.Jitter{Spread: delay.Added, Added: 5}, growing, 100, 0, 95, 99},
		"added, no cap":            {delay.Jitter{Spread: delay.Added, Added: 5}, fixed, 40, 0, 40, 44},
		"added, longest":           {delay.Jitter{Spread: delay.Added, Added: 5}, fixed, delay.Longest - 1, 0, delay.Longest - 1, delay.Longest},
		"decorrelated":             {delay.Jitter{Spread: delay.Decorrelated}, growing, 80, 20, 10, 60},
		"decorrelated, below base": {delay.Jitter{Spread: delay.Decorrelated}, growing, 80, 1, 10, 30},
		"decorrelated, longest":    {delay.Jitter{Spread: delay.Decorrelated}, uncapped, 80, delay.Longest / 2, 10, delay.Longest},
	} {
		ends := []time.Duration{
			c.jitter.Apply(c.schedule, c.d, c.previous, 0),
			c.jitter.Apply(c.schedule, c.d, c.previous, math.MaxUint64),
		}
		assert.ElementsMatch(t, []time.Duration{c.least, c.most}, ends, name)
	}
}

func TestAHintGrowsByATenthAtMostAndSaturates(t *testing.T) {
	var jitter delay.Jitter
	assert.EqualValues(t, 100, jitter.Hint(100, 0))
	assert.EqualValues(t, 110, jitter.Hint(100, math.MaxUint64))
	assert.Equal(t, delay.Longest, jitter.Hint(delay.Longest-1, math.MaxUint64))
}

func TestAFactorOfOneKeepsADelayThatNoFloatHolds(t *testing.T) {
	for _, base := range []time.Duration{1<<62 - 1, 1<<62 + 1} {
		schedule := delay.Schedule{Base: base, Max: delay.Longest, Factor: 1}
		assert.Equal(t, base, schedule.After(9))
		schedule.Factor = 1.5
		assert.Equal(t, base, schedule.After(1))
	}
}
