package migrate

import (
	"go/ast"
	goconstant "go/constant"
	"math"
	"time"

	"golang.org/x/mod/semver"

	"github.com/retry/retry/retryfix/internal/known"
)

const (
	avastAttempts = 10
	avastDelay    = float64(100 * time.Millisecond) // and the jitter
)

var (
	avastNumbers = map[string]key{"Attempts": keyAttempts, "Delay": keyDelay, "MaxDelay": keyMaxDelay, "MaxJitter": keyMaxJitter, "Context": keyContext}
	avastShapes  = map[string]shape{"BackOffDelay": exponential, "FixedDelay": constant, "RandomDelay": random, "FullJitterBackoffDelay": fullJitter}
)

func (p *part) readAvast(name string, args []ast.Expr) {
	switch k, isNumber := avastNumbers[name]; {
	case isNumber:
		p.set(k, args[0])
	case name == "UntilSucceeded":
		p.settings[keyAttempts] = fixedValue(keyAttempts, 0)
	case name == "AttemptsForError":
		p.perError = append(p.perError, [2]*value{p.valueOf(keyErrorCount, args[0]), p.valueOf(keyError, args[1])})
	case name == "OnRetry":
		p.setFunc(keyHook, args[0])
	case name == "RetryIf" && known.Of(p.Object(args[0])) == p.lib: // IsRecoverable, the default
		p.read[ast.Unparen(args[0])] = true
		delete(p.settings, keyCondition)
	case name == "RetryIf":
		p.setFunc(keyCondition, args[0])
	case name == "DelayType":
		if !p.IsNil(args[0]) {
			p.shape, p.shapeExpr = p.avastShape(args[0]), args[0]
		}
	case name == "LastErrorOnly":
		given := p.Info.Types[args[0]].Value
		p.lastErrorOnly = given != nil && goconstant.BoolVal(given)
	case name == "WrapContextErrorWithLastError": // ours always does
	case name == "WithTimer":
		p.leave("it has a timer of its own; testing/synctest takes the place of one")
	default:
		p.leave("retryfix does not know its option %s", name)
	}
}

func (p *part) avastShape(e ast.Expr) (s shape) {
	if obj := p.Object(e); known.Of(obj) == p.lib {
		return avastShapes[obj.Name()]
	}
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && known.Calls(p.Info, call, p.lib, "CombineDelay") {
		p.read[call] = true
		for _, arg := range call.Args {
			s |= p.avastShape(arg)
		}
		if len(call.Args) == 1 || len(call.Args) == 2 && (s == exponential|random || s == constant|random) {
			return s
		}
	}
	p.leave("it has a schedule of its own, in DelayType; retry.Backoff takes a function for that, and retry.After a server's hint")
	return s
}

// attempts returns what is known of the count of an avast call.
func (p *part) attempts() bounds {
	if v := p.settings[keyAttempts]; v != nil {
		return v.bounds
	}
	return exactly(avastAttempts)
}

// before reports whether the library is older than version.
func (p *part) before(version string) bool {
	return p.Version(p.lib) != "" && semver.Compare(p.Version(p.lib), version) < 0
}

// avastLimits returns the options for the counts.
func (w *partWriter) avastLimits() []string {
	if w.attempts().is(0) { // AttemptsForError does not apply then
		return []string{w.option("Forever")}
	}
	if w.settings[keyAttempts] == nil {
		w.settings[keyAttempts] = fixedValue(keyAttempts, avastAttempts)
	}
	options := []string{w.count()}
	for _, limit := range w.perError {
		if w.attempts().lo == 0 {
			w.leave("AttemptsForError applies only where Attempts is not 0, which cannot be told here")
		}
		options = append(options, w.option("MaxRetriesIf", w.retries(w.numberOf(limit[0]), 1), w.option("Is", w.text(limit[1]))))
	}
	return options
}

// avastSchedule returns the options for the waits.
func (w *partWriter) avastSchedule() []string {
	if w.shape == 0 {
		w.shape = exponential | random
	}
	delay, added := w.atLeast(w.number(keyDelay, avastDelay), 0), w.atLeast(w.number(keyMaxJitter, avastDelay), 0)
	limit := w.or(w.atLeast(w.number(keyMaxDelay, 0), 0), w.literal(keyMaxDelay, longest))
	switch w.shape {
	case constant:
		return []string{w.option("Fixed", w.lesser(delay, limit).text())}
	case random:
		return []string{w.option("Fixed", w.lesser(added, limit).text()), w.option("FullJitter")}
	case constant | random:
		if !limit.is(longest) && delay.hi+added.hi > limit.lo {
			w.leave("MaxDelay may cut its jitter, and retry.Fixed has no cap")
		}
		return []string{w.option("Fixed", delay.text()), w.option("AddedJitter", added.text())}
	}
	if delay.lo >= limit.hi && w.shape != fullJitter { // the cap cuts off growth and jitter alike
		return []string{w.option("Fixed", limit.text())}
	}
	// These begin at twice the delay.
	if w.shape == fullJitter || w.before("v4.7.0") && (!w.before("v4.6.1") || w.attempts().is(0)) {
		delay = w.times(w.atLeast(delay, 1), 2)
	}
	if limit.is(longest) {
		limit = w.unreachedCap(delay, added)
	}
	switch w.shape {
	case exponential:
		return []string{w.exponential(delay, limit), w.option("NoJitter")}
	case fullJitter:
		return []string{w.exponential(delay, limit)}
	default:
		return []string{w.exponential(delay, limit), w.option("AddedJitter", added.text())}
	}
}

// unreachedCap returns a round cap that no wait of the call reaches.
func (w *partWriter) unreachedCap(delay, added number) number {
	if attempts := w.attempts(); attempts.lo > 0 {
		last := math.Ldexp(max(delay.hi, 1), int(min(attempts.hi, 64))-2) + added.hi
		for _, round := range []time.Duration{time.Minute, time.Hour} {
			if max(last, delay.hi) <= float64(round) {
				return w.literal(keyMaxDelay, float64(round))
			}
		}
	}
	return w.literal(keyMaxDelay, longest)
}
