package migrate

import (
	"go/ast"
	goconstant "go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/retry/retry/retryfix/internal/flow"
)

// A value is what the old code gives a setting.
type value struct {
	key key
	bounds
	expr ast.Expr // nil for a default, and for a setting that changes

	// saved says that expr cannot simply move to the call, so that it is put in
	// a variable where it stood.
	saved bool

	// A setting that the code reads or changes becomes a variable.
	initial *value
	home    ast.Node              // the declaration that the variable replaces
	changes map[ast.Node]ast.Expr // a selector to rename, or a statement and the value that it sets
}

// bounds is the range in which a number is known to lie.
type bounds struct{ lo, hi float64 }

// longest is the largest duration, and stands for no limit.
const longest = float64(math.MaxInt64)

func exactly(n float64) bounds { return bounds{n, n} }

func anything(k key) bounds {
	if k.isCount() {
		return bounds{0, math.Inf(1)}
	}
	return bounds{math.Inf(-1), math.Inf(1)}
}

func (b bounds) is(n float64) bool { return b.lo == n && b.hi == n }

func (k key) isCount() bool { return k == keyRetries || k == keyAttempts || k == keyErrorCount }

func (k key) isFraction() bool { return k == keyFactor || k == keySpread }

func fixedValue(k key, n float64) *value { return &value{key: k, bounds: exactly(n)} }

// valueOf returns the one value for e, which several calls may share.
func (p *planner) valueOf(k key, e ast.Expr) *value {
	if p.values[e] == nil {
		b := p.rangeOf(e)
		if k.isCount() && b.lo < 0 { // it wraps around
			b = anything(k)
		}
		p.values[e] = &value{key: k, expr: ast.Unparen(e), bounds: b}
	}
	return p.values[e]
}

// rangeOf bounds a constant, or a variable that is only ever given constants.
func (p *planner) rangeOf(e ast.Expr) bounds {
	e = ast.Unparen(e)
	if n, ok := p.constant(e); ok {
		return exactly(n)
	}
	unknown := bounds{math.Inf(-1), math.Inf(1)}
	if call, ok := e.(*ast.CallExpr); ok && p.Info.Types[call.Fun].IsType() && isInteger(p.Info.TypeOf(call)) && isInteger(p.Info.TypeOf(call.Args[0])) {
		return p.rangeOf(call.Args[0])
	}
	v, ok := p.Object(e).(*types.Var)
	if !ok || v.Pkg() != p.pass.Pkg || v.Kind() != types.PackageVar && v.Kind() != types.LocalVar {
		return unknown
	}
	// Any importer may set an exported variable, though not before this package's own are made.
	if v.Kind() == types.PackageVar && (v.Exported() && p.Func(e) != nil || p.others().assigns(v)) {
		return unknown
	}
	b := bounds{math.Inf(1), math.Inf(-1)}
	for _, w := range p.Writes(v) {
		n, ok := p.constant(w.Value)
		if w.Kind == flow.Changed || !ok {
			return unknown
		}
		b = bounds{min(b.lo, n), max(b.hi, n)}
	}
	if b.lo > b.hi {
		return unknown
	}
	return b
}

func isInteger(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsInteger != 0
}

func (p *planner) constant(e ast.Expr) (float64, bool) {
	given := p.Info.Types[e].Value
	if given == nil || given.Kind() != goconstant.Int && given.Kind() != goconstant.Float {
		return 0, false
	}
	n, _ := goconstant.Float64Val(given)
	return n, true
}

// isPure reports whether e can be evaluated twice, or not at all, to the same effect.
func (p *planner) isPure(e ast.Node) bool {
	pure := true
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.UnaryExpr:
			pure = pure && n.Op != token.ARROW
		case *ast.CallExpr:
			_, builtin := typeutil.Callee(p.Info, n).(*types.Builtin)
			pure = pure && (builtin || p.Info.Types[n.Fun].IsType() || p.isEmptyContext(n))
		}
		return pure
	})
	return pure
}

func (p *planner) isEmptyContext(call *ast.CallExpr) bool {
	fn, ok := typeutil.Callee(p.Info, call).(*types.Func)
	return ok && (fn.FullName() == "context.Background" || fn.FullName() == "context.TODO")
}

// canMove reports whether e means the same at the part's anchor as where it stands.
func (p *part) canMove(e ast.Expr) bool {
	return flow.Within(e, p.anchor) || p.resolves(e, p.anchor.Pos()) && (p.isJustBefore(e) || p.isPure(e) && p.isSteady(e))
}

// isJustBefore reports whether the statements between e and the anchor only build
// the settings or, where e has no effect on them, declare variables.
func (p *part) isJustBefore(e ast.Expr) bool {
	from, list := p.Statement(e)
	to, _ := p.Statement(p.anchor)
	first, last := slices.Index(list, from), slices.Index(list, to)
	if first < 0 || last < first || !p.runsFirst(p.anchor) {
		return false
	}
	for _, stmt := range list[first:last] {
		if !slices.ContainsFunc(p.owned, func(n ast.Node) bool { return n.Pos() == stmt.Pos() }) && (!p.isPure(e) || !p.onlyDeclares(stmt)) {
			return false
		}
	}
	return true
}

// onlyDeclares reports whether stmt declares variables, and changes nothing.
func (p *planner) onlyDeclares(stmt ast.Stmt) bool {
	if assign, ok := stmt.(*ast.AssignStmt); ok {
		return assign.Tok == token.DEFINE && len(assign.Lhs) == 1 && p.isPure(assign)
	}
	_, ok := stmt.(*ast.DeclStmt)
	return ok && p.isPure(stmt)
}

// runsFirst reports whether n is evaluated once each time that its statement
// runs, before that statement does anything else of note.
func (p *planner) runsFirst(n ast.Node) bool {
	stmt, _ := p.Statement(n)
	for ; stmt != nil && n != stmt; n = p.Parent(n) {
		switch parent := p.Parent(n).(type) {
		case *ast.IfStmt:
			if n != parent.Init && (parent.Init != nil || n != parent.Cond) {
				return false
			}
		case *ast.BinaryExpr:
			if n != ast.Unparen(parent.X) {
				return false
			}
		case *ast.ForStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt, *ast.LabeledStmt:
			return false
		}
	}
	return stmt != nil
}

// isSteady reports whether no variable in e can change once e has been evaluated.
func (p *planner) isSteady(e ast.Expr) bool {
	steady := true
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.StarExpr, *ast.IndexExpr:
			steady = false
		case *ast.SelectorExpr: // code out of sight can set a field, or another package's variable
			_, isVariable := p.Object(n).(*types.Var)
			steady = steady && !isVariable
		case *ast.Ident:
			v := p.Object(n)
			if v, ok := v.(*types.Var); ok {
				switch v.Type().Underlying().(type) {
				case *types.Map, *types.Chan: // its length changes with no assignment
					steady = false
				}
			}
			for _, w := range p.Writes(v) {
				_, addressed := w.At.(*ast.UnaryExpr)
				earlier := flow.IsLocal(v) && !addressed && w.At.End() < e.Pos() && p.Func(w.At) == p.Func(e)
				steady = steady && (w.Kind == flow.Declared || w.Kind == flow.Passed || earlier)
			}
		}
		return steady
	})
	return steady
}

// resolves reports whether the names in e refer to the same things at pos.
// Packages do not count, since they are imported as needed.
func (p *planner) resolves(e ast.Expr, pos token.Pos) bool {
	for id := range flow.All[*ast.Ident](e) {
		obj := p.Info.Uses[id]
		if _, isPackage := obj.(*types.PkgName); isPackage || obj == nil || obj.Parent() == nil || p.Reference(id) != id || e.Pos() <= obj.Pos() && obj.Pos() < e.End() {
			continue
		}
		if p.lookup(id.Name, pos) != obj {
			return false
		}
	}
	return true
}

// lookup returns what name means at pos, or nil.
func (p *planner) lookup(name string, pos token.Pos) types.Object {
	_, obj := p.pass.Pkg.Scope().Innermost(pos).LookupParent(name, pos)
	return obj
}
