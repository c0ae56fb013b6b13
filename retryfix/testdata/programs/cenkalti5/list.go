package cenkalti5

import "example.com/fixtures/world"

var Programs = map[string]world.Program{
	"defaults":                {Run: defaults, Jitter: true},
	"triesFromVariable":       {Run: triesFromVariable},
	"zeroTriesIsNoLimit":      {Run: zeroTriesIsNoLimit},
	"timeLimit":               {Run: timeLimit, Timed: true},
	"negativeTimeIsNoLimit":   {Run: negativeTimeIsNoLimit},
	"literalWithNoCap":        {Run: literalWithNoCap},
	"literalWithNoMultiplier": {Run: literalWithNoMultiplier},
	"listOfOptions":           {Run: listOfOptions},
	"scheduleFromHelper":      {Run: scheduleFromHelper},
}
