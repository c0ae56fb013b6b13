package migrate

import (
	"go/ast"
	"time"

	"github.com/retry/retry/retryfix/internal/known"
)

// cenkaltiFields maps the fields of its schedules to settings. Each option of
// NewExponentialBackOff is such a name after "With".
var cenkaltiFields = map[string]key{
	"Interval":            keyDelay,
	"InitialInterval":     keyDelay,
	"MaxInterval":         keyMaxDelay,
	"Multiplier":          keyFactor,
	"RandomizationFactor": keySpread,
	"MaxElapsedTime":      keyElapsed,
}

const cenkaltiMaxElapsed = 15 * time.Minute

func (p *part) readCenkalti(name string, args []ast.Expr) {
	switch name {
	case "NewExponentialBackOff":
		p.cenkaltiDefaults()
		for _, option := range args {
			p.readExpr(option)
		}
	case "NewConstantBackOff":
		p.newSchedule(constant)
		p.set(keyDelay, args[0])
	case "WithBackOff":
		p.readExpr(args[0])
	case "WithContext":
		p.readExpr(args[0])
		p.setOnce(keyContext, args[1], name)
	case "WithMaxRetries":
		p.readExpr(args[0])
		p.setOnce(keyRetries, args[1], name)
	case "WithMaxTries":
		p.set(keyAttempts, args[0])
	case "WithNotify":
		p.setFunc(keyHook, args[0])
	case "WithClockProvider":
		p.setField("Clock", args[0])
	case "WithRetryStopDuration":
		p.setField("Stop", args[0])
	default:
		p.setField(name[min(len("With"), len(name)):], args[0])
	}
}

func (p *part) cenkaltiDefaults() {
	p.newSchedule(exponential)
	p.hasStop = true
	p.settings[keyDelay] = fixedValue(keyDelay, float64(500*time.Millisecond))
	p.settings[keyMaxDelay] = fixedValue(keyMaxDelay, float64(time.Minute))
	p.settings[keyFactor] = fixedValue(keyFactor, 1.5)
	p.settings[keySpread] = fixedValue(keySpread, 0.5)
	if p.lib == known.Cenkalti4 {
		p.settings[keyElapsed] = fixedValue(keyElapsed, float64(cenkaltiMaxElapsed))
	}
}

// newSchedule starts a schedule whose fields are all zero.
func (p *part) newSchedule(s shape) {
	p.shape = s
	for _, k := range []key{keyDelay, keyMaxDelay, keyFactor, keySpread} {
		delete(p.settings, k)
	}
}

// setOnce records a wrapper. Two of a kind would both apply, which one option
// cannot say.
func (p *part) setOnce(k key, e ast.Expr, name string) {
	if p.settings[k] != nil {
		p.leave("its schedule goes through %s twice", name)
	}
	p.set(k, e)
}

// readLiteralOf reads a schedule e that is written as lit, or that is a zero value.
func (p *part) readLiteralOf(e ast.Expr, lit *ast.CompositeLit) {
	t := known.Named(p.Info.TypeOf(e))
	if known.Of(t) != p.lib {
		p.leaveUnknown(e)
		return
	}
	switch t.Name() {
	case "ExponentialBackOff":
		p.newSchedule(exponential)
	case "ConstantBackOff", "ZeroBackOff":
		p.newSchedule(constant)
	case "StopBackOff":
		p.newSchedule(never)
	default:
		p.leaveUnknown(e)
	}
	p.shapeExpr = e
	if lit != nil {
		for field, value := range p.Fields(lit) {
			p.setField(field.Name(), value)
		}
	}
}

func (p *part) setField(name string, e ast.Expr) {
	given := p.Object(e)
	switch k, ok := cenkaltiFields[name]; {
	case ok:
		p.set(k, e)
	case name == "Clock":
		if known.Of(given) != p.lib {
			p.leave("it has a clock of its own; testing/synctest takes the place of one")
		}
	case name == "Stop":
		n := p.rangeOf(e)
		p.hasStop = n.is(-1)
	default:
		p.leave("retryfix does not know its setting %s", name)
	}
}

// cenkaltiLimits returns the options for the count and the time.
func (w *partWriter) cenkaltiLimits() []string {
	elapsed := w.number(keyElapsed, 0)
	if w.lib == known.Cenkalti5 { // there a negative time is no limit either
		elapsed = w.atLeast(w.number(keyElapsed, float64(cenkaltiMaxElapsed)), 0)
	} else if !elapsed.is(0) && !w.hasStop {
		w.leave("its schedule does not stop at MaxElapsedTime, since its field Stop is not backoff.Stop")
	}
	var options []string
	if w.shape == never || w.helper != nil && w.helper.shape == never {
		return []string{w.option("MaxRetries", "0")}
	}
	if count := w.count(); count != "" {
		options = append(options, count)
	} else if w.helper != nil && w.lib == known.Cenkalti4 {
		return nil // the helper names the limits
	} else if elapsed.lo <= 0 {
		options = append(options, w.option("Forever"))
	}
	if !elapsed.is(0) {
		options = append(options, w.option("MaxElapsed", elapsed.text()))
	}
	return options
}

// cenkaltiSchedule returns the options for the waits.
func (w *partWriter) cenkaltiSchedule() []string {
	if w.shape == 0 {
		w.cenkaltiDefaults()
	}
	delay := w.number(keyDelay, 0)
	switch w.shape {
	case never:
		return nil
	case constant:
		if delay.is(-1) {
			w.leave("its interval is backoff.Stop")
		}
		return []string{w.option("Fixed", w.atLeast(delay, 0).text())}
	}
	limit, factor := w.number(keyMaxDelay, 0), w.number(keyFactor, 0)
	if w.lib == known.Cenkalti5 { // it goes back to the first delay whenever a delay comes out as zero
		limit = w.or(limit, delay)
		if factor.is(0) {
			factor, limit = w.literal(keyFactor, 1), delay
		}
	}
	if delay.hi <= 0 {
		return []string{w.option("Fixed", "0")}
	}
	if factor.hi < 1 {
		w.leave("its Multiplier is below 1, so its waits shrink")
	}
	steady := delay.same(limit) || factor.is(1) && delay.hi <= limit.lo
	stretch, jitter := w.cenkaltiJitter(limit)
	delay, limit = w.times(delay, stretch), w.times(limit, stretch)
	switch {
	case steady:
		return append([]string{w.option("Fixed", w.atLeast(delay, 0).text())}, jitter...)
	case delay.lo > limit.hi: // the first wait is not capped
		waits := "func(attempt int) " + w.qualified("time", "Duration") + " {\nif attempt == 1 {\nreturn " + delay.text() + "\n}\nreturn " + limit.text() + "\n}"
		w.reserve("attempt", keyDelay, keyMaxDelay)
		return append([]string{w.option("Backoff", waits)}, jitter...)
	}
	options := []string{w.exponential(delay, limit)}
	if !factor.is(2) {
		options = append(options, w.option("Factor", w.atLeast(factor, 1).text()))
	}
	if jitter == nil {
		jitter = []string{w.option("NoJitter")}
	}
	return append(options, jitter...)
}

// cenkaltiJitter returns the option for the jitter, and by how much to stretch
// the delays. Theirs spreads to both sides of a delay, and ours below it: d±50%
// is the top two thirds of 1.5·d. A cap that is not known might overflow if it
// were stretched, so then the waits keep to the lower half of their range.
func (w *partWriter) cenkaltiJitter(limit number) (stretch float64, options []string) {
	spread := w.lesser(w.atLeast(w.number(keySpread, 0), 0), w.literal(keySpread, 1))
	switch {
	case spread.is(0):
		return 1, nil
	case spread.lo == spread.hi && limit.hi*2 < longest:
		num, den := fraction(2 * spread.lo / (1 + spread.lo))
		if num == den {
			return 1 + spread.lo, []string{w.option("FullJitter")}
		}
		return 1 + spread.lo, []string{w.option("Jitter", formatFloat(float64(num))+"/"+formatInt(den))}
	default:
		return 1, []string{w.option("Jitter", spread.text())}
	}
}
