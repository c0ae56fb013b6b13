package migrate

import (
	"fmt"
	"go/ast"
	"go/types"

	"github.com/retry/retry/retryfix/internal/known"
)

// A key names one setting of a call. It is also the name of the variable that
// holds the setting, where one is needed.
type key string

const (
	keyContext    key = "retryCtx"
	keyRetries    key = "maxRetries"  // 0 is one attempt
	keyAttempts   key = "maxAttempts" // 0 is no limit
	keyElapsed    key = "maxElapsed"
	keyDelay      key = "delay"
	keyMaxDelay   key = "maxDelay"
	keyFactor     key = "factor"
	keySpread     key = "jitter" // cenkalti's RandomizationFactor
	keyMaxJitter  key = "maxJitter"
	keyHook       key = "onRetry"
	keyCondition  key = "retryIf"
	keyOperation  key = "operation"
	keyErrorCount key = "errorAttempts"
	keyError      key = "countedErr"
)

// A shape is a kind of schedule.
type shape uint8

const (
	exponential shape = 1 << iota
	constant
	random     // avast's RandomDelay; it adds to either of the above
	fullJitter // avast's FullJitterBackoffDelay
	never      // cenkalti's StopBackOff
)

// A part is a place where settings are gathered, and where options will stand:
// a call, or the return statement of a helper that makes settings for calls.
type part struct {
	*planner
	lib    known.Library
	anchor ast.Node
	reason string // why it is left as it is

	settings      map[key]*value
	shape         shape
	shapeExpr     ast.Expr    // the DelayType or the literal that chooses the shape, if one does
	perError      [][2]*value // avast's AttemptsForError: the count and the error
	lastErrorOnly bool
	hasStop       bool // a literal ExponentialBackOff sets Stop to backoff.Stop

	helper     *part         // makes some of the settings
	helperCall *ast.CallExpr // the call of that helper
	decl       *ast.FuncDecl // set if this part is a helper
	wholeList  bool          // this helper returns all the options, and not only a schedule

	read      map[ast.Node]bool // the names and calls that were understood
	owned     []ast.Node        // the statements and declarations that the options replace
	variables []types.Object    // that hold its settings
	globals   []*ast.ValueSpec  // the private package-level ones, whose comments go with their settings
}

func (p *planner) newPart(lib known.Library, anchor ast.Node) *part {
	return &part{planner: p, lib: lib, anchor: anchor, settings: map[key]*value{}, read: map[ast.Node]bool{}}
}

// leave notes why the part is not rewritten. The first reason stands.
func (p *part) leave(format string, args ...any) {
	if p.reason == "" {
		p.reason = fmt.Sprintf(format, args...)
	}
}

// why returns the reason to leave the part or its helper, or "".
func (p *part) why() string {
	if p.reason == "" && p.helper != nil {
		return p.helper.reason
	}
	return p.reason
}

// parts returns the part, and its helper if it has one.
func (p *part) parts() []*part {
	if p.helper != nil {
		return []*part{p, p.helper}
	}
	return []*part{p}
}

// options returns the part that holds the list of options.
func (p *part) options() *part {
	if p.helper != nil && p.helper.wholeList {
		return p.helper
	}
	return p
}

// set records that e gives a setting.
func (p *part) set(k key, e ast.Expr) { p.settings[k] = p.valueOf(k, e) }
