package avast4

import "example.com/fixtures/world"

var Programs = map[string]world.Program{
	"searchesWrappedErrors":      {Run: searchesWrappedErrors},
	"defaults":                   {Run: defaults, Jitter: true, ErrorList: true},
	"fixedDelay":                 {Run: fixedDelay},
	"countFromVariable":          {Run: countFromVariable, ErrorList: true},
	"doubling":                   {Run: doubling},
	"capBelowDelay":              {Run: capBelowDelay},
	"searchesEveryAttempt":       {Run: searchesEveryAttempt},
	"searchesInCheck":            {Run: searchesInCheck},
	"callerSearches":             {Run: callerSearches},
	"reusesErrorVariable":        {Run: reusesErrorVariable},
	"noCount":                    {Run: noCount},
	"hookRunsAfterLastAttempt":   {Run: hookRunsAfterLastAttempt},
	"nilCallbacks":               {Run: nilCallbacks, ErrorList: true},
	"mark":                       {Run: mark},
	"conditionThatKeepsMarks":    {Run: conditionThatKeepsMarks},
	"countForOneError":           {Run: countForOneError},
	"randomDelay":                {Run: randomDelay, Jitter: true},
	"fixedAndRandom":             {Run: fixedAndRandom, Jitter: true},
	"sharedOptions":              {Run: sharedOptions},
	"returnedValueIsZeroOnError": {Run: returnedValueIsZeroOnError},
	"assignedValueIsZeroOnError": {Run: assignedValueIsZeroOnError},
	"valueIsUnusedOnError":       {Run: valueIsUnusedOnError},
	"optionsFromHelper":          {Run: optionsFromHelper},
	"nestedCalls":                {Run: nestedCalls},
}
