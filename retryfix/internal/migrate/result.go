package migrate

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// lookAtOuterError lists functions whose answer changes once an error is wrapped.
var lookAtOuterError = map[known.Library][]string{
	"os":                    {"IsExist", "IsNotExist", "IsPermission", "IsTimeout"},
	"errors":                {"Unwrap"},
	"reflect":               {"DeepEqual", "TypeOf"},
	"github.com/pkg/errors": {"Cause", "Unwrap"},
}

// wrapsError lists functions that return an error around their argument.
var wrapsError = map[known.Library][]string{
	"fmt":                   {"Errorf"},
	"errors":                {"Join"},
	"github.com/pkg/errors": {"Wrap", "Wrapf", "WithMessage", "WithMessagef", "WithStack"},
}

// A tracker follows the error of a call through the package, to find code that
// would behave differently now that giving up returns a *retry.Error.
type tracker struct {
	*site
	seen map[step]bool

	wrapped bool // the code has wrapped the error, so only what unwraps it can tell
}

// A step is an expression that holds the error.
type step struct {
	e       ast.Expr
	wrapped bool
}

func (p *planner) checkResult(s *site) {
	(&tracker{site: s, seen: map[step]bool{}}).followError(s.call)
	p.checkContextTest(s)
	p.checkDroppedError(s)
}

// checkDroppedError leaves a cenkalti call that has a context and drops its error.
// Ours makes no attempt on a context that has ended, and only the error says so:
// code that reads what the attempts stored would take that for a success.
func (p *planner) checkDroppedError(s *site) {
	ctx := s.settings[keyContext]
	if s.lib == known.Avast4 || ctx == nil || !p.dropsError(s.call) {
		return
	}
	if call, ok := p.Resolve(ctx.expr).(*ast.CallExpr); !ok || !p.isEmptyContext(call) {
		s.leave("its error is dropped, and on a context that has ended retry makes no attempt, which only that error would show; handle it first")
	}
}

// dropsError reports whether the last result of a call goes nowhere.
func (p *planner) dropsError(call *ast.CallExpr) bool {
	last := p.lastResult(call)
	switch parent := p.Parent(call).(type) {
	case *ast.ExprStmt, *ast.GoStmt, *ast.DeferStmt:
		return true
	case *ast.AssignStmt:
		target, ok := parent.Lhs[resultPosition(parent.Rhs, call, last)].(*ast.Ident)
		return ok && target.Name == "_"
	case *ast.ValueSpec:
		return parent.Names[resultPosition(parent.Values, call, last)].Name == "_"
	}
	return false
}

// checkContextTest leaves a call whose function goes on to ask whether the context
// has ended. Ours gives up before a deadline that it cannot meet, when it has not.
func (p *planner) checkContextTest(s *site) {
	ctx, fn := s.settings[keyContext], p.Func(s.call)
	if ctx == nil || fn == nil {
		return
	}
	for call := range flow.All[*ast.CallExpr](fn) {
		if call.Pos() < s.call.End() || p.Func(call) != fn || !known.Calls(p.Info, call, "context", "Err", "Cause") {
			continue
		}
		var asked ast.Expr
		if len(call.Args) > 0 {
			asked = call.Args[0]
		} else if method := asSelector(call.Fun); method != nil {
			asked = method.X
		}
		if types.ExprString(asked) == types.ExprString(ctx.expr) || p.Mentions(p.Resolve(ctx.expr), p.Object(asked)) {
			s.leave("%s at %s expects the call to last until the deadline, and retry gives up once a wait would pass it; test the call's error with errors.Is there first",
				types.ExprString(call), p.where(call))
		}
	}
}

// followError follows the last result of a call.
func (t *tracker) followError(call *ast.CallExpr) { t.follow(call, t.lastResult(call)) }

// lastResult returns the index of a call's last result.
func (p *planner) lastResult(call *ast.CallExpr) int {
	if results, ok := p.Info.TypeOf(call).(*types.Tuple); ok {
		return results.Len() - 1
	}
	return 0
}

// resultPosition returns where result i of e stands among the values of list.
func resultPosition(list []ast.Expr, e ast.Expr, i int) int {
	return i + slices.IndexFunc(list, func(x ast.Expr) bool { return ast.Unparen(x) == e })
}

// follow looks at what becomes of result i of e.
func (t *tracker) follow(e ast.Expr, i int) {
	if t.seen[step{e, t.wrapped}] {
		return
	}
	t.seen[step{e, t.wrapped}] = true
	position := func(list []ast.Expr) int { return resultPosition(list, e, i) }
	switch parent := t.Parent(e).(type) {
	case *ast.AssignStmt:
		if e.Pos() > parent.TokPos {
			target := parent.Lhs[position(parent.Rhs)]
			if element, ok := target.(*ast.IndexExpr); ok {
				target = element.X
			}
			t.followVariable(t.Object(target), parent)
		}
	case *ast.KeyValueExpr:
		if ast.Unparen(parent.Value) == e {
			t.followVariable(t.Object(parent.Key), parent)
		}
	case *ast.SendStmt:
		t.followChannel(parent)
	case *ast.RangeStmt:
		t.followVariable(t.Object(cmp.Or(parent.Value, parent.Key)), parent.X)
	case *ast.IndexExpr, *ast.UnaryExpr: // errs[i], <-errs
		t.follow(parent.(ast.Expr), 0)
	case *ast.ValueSpec:
		t.followVariable(t.Object(parent.Names[position(parent.Values)]), parent)
	case *ast.ReturnStmt:
		t.followResult(t.Func(parent), position(parent.Results))
	case *ast.CallExpr:
		t.followArgument(parent, position(parent.Args))
	case *ast.TypeAssertExpr:
		t.differs(parent, "a type assertion", "errors.As")
	case *ast.SelectorExpr:
		if call := t.CallOf(parent.Sel); call != nil && parent.Sel.Name == "Error" && t.comparesText(call) {
			t.differs(parent, "a test of the error's text", "errors.Is")
		}
	default:
		for _, other := range t.comparedWith(e) {
			if !t.IsNil(other) && !t.endsCall(other) {
				t.differs(other, "a comparison", "errors.Is")
			}
		}
	}
}

// followChannel follows an error to where it is received, which may be above the send.
func (t *tracker) followChannel(send *ast.SendStmt) {
	for _, use := range t.Uses(t.Object(send.Chan)) {
		t.follow(t.Reference(use), 0)
	}
}

func (t *tracker) differs(n ast.Node, what, instead string) {
	if t.wrapped && what != "Unwrap" && what != "Cause" {
		return
	}
	t.leave("%s at %s relies on the bare last error, and giving up now returns a *retry.Error around it; use %s there first", what, t.where(n), instead)
}

// comparedWith returns what e is compared with, by ==, != or a switch.
func (t *tracker) comparedWith(e ast.Expr) (others []ast.Expr) {
	switch parent := t.Parent(e).(type) {
	case *ast.BinaryExpr:
		if parent.Op == token.EQL || parent.Op == token.NEQ {
			return slices.DeleteFunc([]ast.Expr{parent.X, parent.Y}, func(x ast.Expr) bool { return ast.Unparen(x) == e })
		}
	case *ast.SwitchStmt:
		for _, clause := range parent.Body.List {
			others = append(others, clause.(*ast.CaseClause).List...)
		}
	}
	return others
}

// comparesText reports whether an error's text is tested in a way that a prefix would upset.
func (t *tracker) comparesText(text ast.Expr) bool {
	if assign, ok := t.Parent(text).(*ast.AssignStmt); ok && assign.Tok == token.DEFINE && assign.Rhs[0] == text {
		return slices.ContainsFunc(t.Uses(t.Object(assign.Lhs[0])), func(use *ast.Ident) bool { return use.Pos() > assign.End() && t.comparesText(use) })
	}
	return len(t.comparedWith(text)) > 0 || known.Calls(t.Info, t.Parent(text), "strings", "HasPrefix", "EqualFold")
}

// followVariable follows the uses of v that can see the value given to it at from.
func (t *tracker) followVariable(v types.Object, from ast.Node) {
	for _, use := range t.Uses(v) {
		if !flow.IsLocal(v) || t.Sees(use, from) {
			t.follow(t.Reference(use), 0)
		}
	}
	if v, ok := v.(*types.Var); ok && v.Kind() == types.ResultVar {
		for fn := t.Func(from); fn != nil; fn = t.Func(fn) {
			if i := slices.Index(slices.Collect(t.Signature(fn).Results().Variables()), v); i >= 0 {
				t.followResult(fn, i)
			}
		}
	}
}

// followResult follows result i of a function to its callers in this package.
func (t *tracker) followResult(fn ast.Node, i int) {
	var name types.Object
	if decl, ok := fn.(*ast.FuncDecl); ok {
		name = t.Object(decl.Name)
	}
	switch parent := t.Parent(fn).(type) {
	case *ast.AssignStmt:
		name = t.Object(parent.Lhs[0])
	case *ast.CallExpr:
		if ast.Unparen(parent.Fun) == fn {
			t.follow(parent, i)
		} else {
			t.followOuterCall(parent, fn)
		}
	}
	for _, use := range t.Uses(name) {
		if call := t.CallOf(use); call != nil {
			t.follow(call, i)
		} else if call, ok := t.Parent(t.Reference(use)).(*ast.CallExpr); ok {
			t.followOuterCall(call, t.Reference(use))
		}
	}
}

// followOuterCall follows the error into a retry call around this one, if fn is
// the function that it retries.
func (t *tracker) followOuterCall(call *ast.CallExpr, fn ast.Node) {
	if !slices.ContainsFunc(t.Retried(call), func(r flow.Retried) bool { return r.Arg == fn }) {
		return
	}
	t.followError(call)
	for _, outer := range t.sites {
		if condition := outer.options().settings[keyCondition]; outer.call == call && condition != nil {
			t.followParam(condition.expr, 0)
		}
	}
	if !known.Calls(t.Info, call, known.Retry, "Do", "Retry", "Until", "Wrap") || t.Info.Selections[asSelector(call.Fun)] != nil {
		return
	}
	namesLimit := slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		option := known.Named(t.Info.TypeOf(arg))
		return known.Of(option) == known.Retry && !known.Calls(t.Info, t.Resolve(arg), known.Retry, "If", "OnRetry", "OnDone", "Logger", "Name")
	})
	if !namesLimit && !call.Ellipsis.IsValid() || t.names(call, func(obj types.Object) bool { return known.Of(obj) == known.Retry && obj.Name() == "GaveUp" }) {
		t.leave("the call of retry around it, at %s, would no longer retry it once it gives up; name a limit there first", t.where(call))
	}
}

func asSelector(e ast.Expr) *ast.SelectorExpr {
	selector, _ := e.(*ast.SelectorExpr)
	return selector
}

func (t *tracker) followArgument(call *ast.CallExpr, i int) {
	lib, name := known.Callee(t.Info, call)
	if slices.Contains(lookAtOuterError[lib], name) {
		t.differs(call, name, "errors.Is")
	}
	if lib == "errors" && t.lib == known.Avast4 && i == 0 && name != "Join" {
		t.checkErrorList(call, name)
	}
	if t.IsAppend(call) {
		t.follow(call, 0)
	}
	if slices.Contains(wrapsError[lib], name) {
		(&tracker{t.site, t.seen, true}).follow(call, 0)
	}
	t.followParam(call.Fun, i)
}

// followParam follows parameter i of a function of this package.
func (t *tracker) followParam(function ast.Expr, i int) {
	for _, fn := range t.Targets(function) {
		if param := t.Param(fn, i); param != nil {
			for _, use := range t.Uses(param) {
				t.follow(use, 0)
			}
		}
	}
}

// checkErrorList looks at a call of errors.Is or its kin on avast's error, which
// is a list of every attempt's.
func (t *tracker) checkErrorList(call *ast.CallExpr, name string) {
	target := call.Args[len(call.Args)-1]
	if t.names(call.Fun, func(obj types.Object) bool { return known.Of(obj) == t.lib }) || known.Of(known.Named(t.Info.TypeOf(target))) == t.lib {
		t.leave("errors.%s at %s looks for avast's list of errors, and retry.Error keeps only the last", name, t.where(call))
	}
	keepsList := !t.options().lastErrorOnly && !t.options().attempts().is(0)
	if keepsList && name != "Unwrap" && known.Of(t.Object(target)) != "context" && !t.endsCall(target) {
		t.needsAllErrors = true
	}
}

// endsCall reports whether target is an error that the call's function marks. It
// then comes back as it is, and only from the last attempt.
func (t *tracker) endsCall(target ast.Expr) bool {
	obj, ok := t.Object(target).(*types.Var)
	if !ok || flow.IsLocal(obj) {
		return false
	}
	return slices.ContainsFunc(t.reach.Marks, func(mark flow.Mark) bool {
		call := t.CallOf(mark.At)
		if call == nil || len(call.Args) == 0 {
			return false
		}
		stmt, _ := t.Statement(call)
		if guard, ok := t.Parent(t.Parent(stmt)).(*ast.IfStmt); ok && guard.Body == t.Parent(stmt) && t.implies(obj, guard.Cond) {
			return true
		}
		return t.Object(call.Args[0]) == obj
	})
}

// implies reports whether cond holds for the error target.
func (t *tracker) implies(target types.Object, cond ast.Expr) bool {
	switch cond := ast.Unparen(cond).(type) {
	case *ast.BinaryExpr:
		if cond.Op == token.LOR {
			return t.implies(target, cond.X) || t.implies(target, cond.Y)
		}
		return cond.Op == token.EQL && t.Mentions(cond, target)
	case *ast.CallExpr:
		return known.Calls(t.Info, cond, "errors", "Is") && t.Mentions(cond, target)
	}
	return false
}
