package migrate

import (
	"go/ast"
	"go/types"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// A number is an argument for one of our options. The other libraries accept
// values that ours refuses, such as a negative delay, so a number is clamped
// unless its bounds show that it need not be.
type number struct {
	bounds
	key      key
	text     func() string // called only if the number is used
	source   *value        // set while the number is still that value
	plain    bool          // it names no constant or variable, so arithmetic on it is done here
	compound bool          // its text needs parentheses as an operand
}

func (n number) same(other number) bool {
	return n.source != nil && n.source == other.source || n.plain && other.plain && n.bounds == other.bounds
}

func (n number) operand() string {
	if n.compound {
		return "(" + n.text() + ")"
	}
	return n.text()
}

// number returns a setting, or else a default.
func (w *partWriter) number(k key, otherwise float64) number {
	if v := w.settings[k]; v != nil {
		return w.numberOf(v)
	}
	return w.literal(k, otherwise)
}

func (w *partWriter) numberOf(v *value) number {
	if v.expr == nil && v.initial == nil || v.expr != nil && w.isLibraryConstant(v.expr) {
		return w.literal(v.key, v.lo)
	}
	n := number{bounds: v.bounds, key: v.key, source: v, text: func() string { return w.text(v) }}
	if v.expr != nil {
		binary, ok := v.expr.(*ast.BinaryExpr)
		n.compound = ok && !v.saved && binary.Op.String() != "*"
		n.plain = w.Info.Types[v.expr].Value != nil && !w.names(v.expr, func(obj types.Object) bool { return obj.Pkg() != nil && known.Of(obj) != "time" })
	}
	return n
}

func (w *partWriter) isLibraryConstant(e ast.Expr) bool {
	return w.Info.Types[e].Value != nil && w.names(e, func(obj types.Object) bool { return known.Of(obj) == w.lib })
}

// names reports whether e names something, other than a package, for which match holds.
func (p *planner) names(e ast.Expr, match func(types.Object) bool) bool {
	for id := range flow.All[*ast.Ident](e) {
		obj := p.Info.Uses[id]
		if _, isPackage := obj.(*types.PkgName); obj != nil && !isPackage && match(obj) {
			return true
		}
	}
	return false
}

func (w *partWriter) literal(k key, n float64) number {
	n = min(n, longest)
	return number{bounds: exactly(n), key: k, plain: true, text: func() string {
		switch {
		case k.isFraction():
			return strconv.FormatFloat(n, 'f', -1, 64)
		case k.isCount() && n > math.MaxInt32:
			return w.qualified("math", "MaxInt")
		case k.isCount() || n == 0:
			return formatInt(int64(n))
		case n == longest:
			return w.qualified("math", "MaxInt64")
		default:
			return w.duration(time.Duration(math.Round(n)))
		}
	}}
}

func (w *partWriter) duration(d time.Duration) string {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{time.Hour, "Hour"}, {time.Minute, "Minute"}, {time.Second, "Second"}, {time.Millisecond, "Millisecond"}, {time.Microsecond, "Microsecond"}, {1, "Nanosecond"}} {
		if d == unit.size {
			return w.qualified("time", unit.name)
		} else if d%unit.size == 0 {
			return formatInt(int64(d/unit.size)) + "*" + w.qualified("time", unit.name)
		}
	}
	panic("every duration is a number of nanoseconds")
}

// atLeast returns max(n, least).
func (w *partWriter) atLeast(n number, least float64) number {
	switch {
	case n.lo >= least:
		return n
	case n.plain:
		return w.literal(n.key, least)
	}
	return number{bounds: bounds{least, max(n.hi, least)}, key: n.key, text: func() string {
		text := n.text()
		if inner, ok := strings.CutSuffix(text, ", 0)"); ok && n.source == nil && strings.HasPrefix(text, "max(") && strings.Count(text, "max(") == 1 {
			return inner + ", " + formatInt(int64(least)) + ")" // raise the clamp that is there
		}
		return w.builtin("max") + "(" + text + ", " + formatInt(int64(least)) + ")"
	}}
}

// lesser returns min(a, b).
func (w *partWriter) lesser(a, b number) number {
	switch {
	case a.hi <= b.lo || b.is(longest):
		return a
	case b.hi <= a.lo:
		return b
	}
	return number{bounds: bounds{min(a.lo, b.lo), min(a.hi, b.hi)}, key: a.key, text: func() string {
		return w.builtin("min") + "(" + a.text() + ", " + b.text() + ")"
	}}
}

// or returns n, or otherwise where n is zero.
func (w *partWriter) or(n, otherwise number) number {
	switch {
	case n.lo > 0:
		return n
	case n.is(0):
		return otherwise
	}
	least := n.lo
	if least == 0 {
		least = min(1, otherwise.lo)
	}
	return number{bounds: bounds{min(least, otherwise.lo), max(n.hi, otherwise.hi)}, key: n.key, text: func() string {
		return w.qualified("cmp", "Or") + "(" + n.text() + ", " + otherwise.text() + ")"
	}}
}

// times returns n·factor, for a duration.
func (w *partWriter) times(n number, factor float64) number {
	switch {
	case factor == 1:
		return n
	case n.plain:
		return w.literal(n.key, n.lo*factor)
	}
	num, den := fraction(factor)
	return number{bounds: bounds{math.Floor(n.lo * factor), n.hi * factor}, key: n.key, text: func() string {
		if den == 1 {
			return n.operand() + "*" + formatInt(num)
		}
		return n.operand() + "*" + formatInt(num) + "/" + formatInt(den)
	}}
}

// exponential returns the option, whose base must be above zero and at most its cap.
func (w *partWriter) exponential(base, limit number) string {
	limit = w.atLeast(limit, 1)
	if stmt, _ := w.Statement(w.anchor); base.hi > limit.lo && limit.source == nil && !limit.plain && w.runsFirst(w.anchor) {
		name := w.newVariable(string(keyMaxDelay)) // it is needed twice
		w.insert(stmt.Pos(), name+" := "+limit.text()+"\n")
		limit.text = func() string { return name }
	}
	return w.option("Exponential", w.lesser(w.atLeast(base, 1), limit).text(), limit.text())
}

// count returns the option for the part's count, or "" if it has none.
func (w *partWriter) count() string {
	if w.settings[keyRetries] != nil {
		return w.option("MaxRetries", w.retries(w.number(keyRetries, 0), 0))
	}
	if attempts := w.number(keyAttempts, 0); !attempts.is(0) {
		if attempts.lo == 0 {
			w.notes = append(w.notes, "// 0 attempts wraps around, to no limit.")
		}
		return w.option("MaxRetries", w.retries(attempts, 1))
	}
	return ""
}

// retries returns n-less as an int, for an unsigned n.
func (w *partWriter) retries(n number, less float64) string {
	if n.plain && n.lo >= less {
		return w.literal(n.key, n.lo-less).text()
	}
	minus := ""
	if less > 0 {
		minus = "-1"
	}
	if n.plain || n.lo == n.hi && n.lo < less {
		return w.qualified("math", "MaxInt")
	}
	if n.lo < less || n.hi > math.MaxInt32 {
		return w.builtin("int") + "(" + w.builtin("min") + "(" + n.text() + minus + ", " + w.qualified("math", "MaxInt") + "))"
	}
	if text, ok := w.asInt(n.source); ok {
		return text + minus
	}
	return w.builtin("int") + "(" + n.text() + ")" + minus
}

// asInt returns the text of v where it is, or converts, an int.
func (w *partWriter) asInt(v *value) (string, bool) {
	e := v.expr
	if call, ok := e.(*ast.CallExpr); ok && w.Info.Types[call.Fun].IsType() {
		e = call.Args[0]
	}
	obj := w.Object(e)
	if obj == nil || v.saved || !w.canMove(e) || obj.Type() != types.Typ[types.Int] && obj.Type() != types.Typ[types.UntypedInt] {
		return "", false
	}
	return w.moved(e), true
}

// fraction returns the simplest fraction that is within a thousandth of f.
func fraction(f float64) (num, den int64) {
	for den = 1; ; den++ {
		num = int64(math.Round(f * float64(den)))
		if off := math.Abs(float64(num)/float64(den) - f); off < 1e-9 || den >= 1000 {
			return num, den
		}
	}
}

func formatInt(n int64) string { return strconv.FormatInt(n, 10) }

// formatFloat returns a constant that is a float64 even without a type.
func formatFloat(n float64) string {
	text := strconv.FormatFloat(n, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
