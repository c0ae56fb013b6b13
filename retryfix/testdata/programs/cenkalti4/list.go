package cenkalti4

import "example.com/fixtures/world"

var Programs = map[string]world.Program{
	"defaults":                 {Run: defaults, Jitter: true},
	"constant":                 {Run: constant},
	"contextInsideCount":       {Run: contextInsideCount},
	"negativeCountIsNoLimit":   {Run: negativeCountIsNoLimit},
	"noRetries":                {Run: noRetries},
	"attemptReadsSetting":      {Run: attemptReadsSetting},
	"stopAtOnce":               {Run: stopAtOnce},
	"severalStatements":        {Run: severalStatements, Timed: true},
	"constructorOptions":       {Run: constructorOptions},
	"capBelowDelay":            {Run: capBelowDelay},
	"unknownCap":               {Run: unknownCap, CapsFirstWait: true},
	"jitterFromVariables":      {Run: jitterFromVariables, Jitter: true, LowerHalf: true},
	"narrowJitter":             {Run: narrowJitter, Jitter: true},
	"wrappedStepByStep":        {Run: wrappedStepByStep},
	"settingsUnderConditions":  {Run: settingsUnderConditions},
	"settingChangesAfterwards": {Run: settingChangesAfterwards},
	"settingIsComputedOnce":    {Run: settingIsComputedOnce},
	"markBehindInterface":      {Run: markBehindInterface},
	"wrappedMark":              {Run: wrappedMark},
	"comparesMarkedError":      {Run: comparesMarkedError},
	"nestedCalls":              {Run: nestedCalls},
	"throughWrapper":           {Run: throughWrapper},
	"scheduleFromHelper":       {Run: scheduleFromHelper, Timed: true},
	"helperAndCount":           {Run: helperAndCount, Timed: true},
	"operationIsComputedOnce":  {Run: operationIsComputedOnce},
	"hookChangesItsParameter":  {Run: hookChangesItsParameter},
}
