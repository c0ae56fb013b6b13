package misuse

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// An attempt is code that runs with a context of its own.
type attempt struct {
	code  ast.Node     // its function, or the range statement of a Loop
	own   types.Object // its context; nil if that has no name
	outer ast.Expr     // the call's context; nil under Wrap
	under string       // what gives it a context of its own
}

func checkAttempt(c *checker, call *ast.CallExpr) {
	if known.Calls(c.Info, call, known.Retry, "Attempts") {
		c.checkLoopAttempt(call)
		return
	}
	if !c.makesCall(call) && !known.Calls(c.Info, call, known.Retry, "Wrap") {
		return
	}
	_, name := known.Callee(c.Info, call)
	a := attempt{under: name}
	if name != "Hedge" && name != "HedgeOpen" {
		if a.under = "AttemptTimeout"; !c.hasTimeout(call) {
			return
		}
	}
	if name != "Wrap" {
		a.outer = call.Args[0]
	}
	retried := c.Retried(call)
	if len(retried) == 0 {
		return
	}
	fn := retried[len(retried)-1].Arg // the one before it begins a transaction
	if name == "HedgeOpen" {
		fn = retried[0].Arg
	}
	if a.code, _ = c.Function(fn); a.code != nil {
		a.own = c.Param(a.code, 0)
		c.checkContexts(a)
	}
	if name != "HedgeOpen" && name != "Seq" {
		c.checkOpenValues(a, fn)
	}
}

func (c *checker) checkLoopAttempt(attempts *ast.CallExpr) {
	loop, isRange := c.Parent(attempts).(*ast.RangeStmt)
	selector, isMethod := attempts.Fun.(*ast.SelectorExpr)
	if !isRange || !isMethod {
		return
	}
	if made, ok := c.Resolve(selector.X).(*ast.CallExpr); ok && c.makesCall(made) && c.hasTimeout(made) {
		a := attempt{code: loop, own: c.Object(loop.Value), outer: made.Args[0], under: "AttemptTimeout"}
		c.checkContexts(a)
		c.checkKept(a)
	}
}

// hasTimeout reports whether the last AttemptTimeout in sight among a call's
// options, or its policy's, is not zero.
func (c *checker) hasTimeout(call *ast.CallExpr) (found bool) {
	seen := map[ast.Expr]bool{}
	var visit func(ast.Expr)
	visit = func(e ast.Expr) {
		if e == nil || seen[e] {
			return
		}
		seen[e] = true
		var list []ast.Expr
		switch e := ast.Unparen(e).(type) {
		case *ast.CompositeLit:
			list = e.Elts
		case *ast.Ident, *ast.SelectorExpr:
			list = c.valuesOf(e)
		case *ast.CallExpr:
			if known.Calls(c.Info, e, known.Retry, "AttemptTimeout") {
				d := c.Info.Types[e.Args[0]].Value
				found = d == nil || constant.Sign(d) != 0
			} else if c.IsAppend(e) || known.Calls(c.Info, e, known.Retry, "MustPolicy", "NewPolicy") {
				list = e.Args
			} else if _, body := c.Function(e.Fun); body != nil && len(flow.Returns(body)) == 1 {
				list = flow.Returns(body)[0].Results
			}
		}
		for _, option := range list {
			visit(option)
		}
	}
	if method, ok := call.Fun.(*ast.SelectorExpr); ok && c.Info.Selections[method] != nil {
		visit(method.X)
	}
	for _, arg := range call.Args {
		visit(arg)
	}
	return found
}

// valuesOf returns what a variable or a field holds: its only value, and what is
// appended to it above e. It returns nil if that cannot be told.
func (c *checker) valuesOf(e ast.Expr) (values []ast.Expr) {
	v := c.Object(e)
	for i, w := range c.Writes(v) {
		call, _ := w.Value.(*ast.CallExpr)
		switch appends := call != nil && flow.IsLocal(v) && c.IsAppend(call) && c.Object(call.Args[0]) == v; {
		case w.Kind == flow.Passed || i > 0 && !appends:
			return nil
		case i == 0:
			values = append(values, w.Value)
		case call.End() < e.Pos():
			values = append(values, call.Args[1:]...)
		}
	}
	return values
}

func isContext(t types.Type) bool { return known.IsType(t, "context", "Context") }

// checkContexts reports work in an attempt that is given a context from outside.
func (c *checker) checkContexts(a attempt) {
	body := a.code
	if loop, ok := a.code.(*ast.RangeStmt); ok {
		body = loop.Body
	}
	usesOwn := len(c.Uses(a.own)) > 0
	ast.Inspect(body, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		if !ok {
			_, outlives := n.(*ast.GoStmt)
			_, cleansUp := n.(*ast.DeferStmt)
			return !outlives && !cleansUp
		}
		if usesOwn && known.Calls(c.Info, call, "context", "Done") { // it may well wait for both
			return true
		}
		for _, ctx := range c.contextsFor(call) {
			isCalls := a.outer != nil && types.ExprString(ctx) == types.ExprString(a.outer)
			if c.comesFromOutside(ctx, a.code) && (isCalls || !usesOwn) {
				c.report(ctx, "%s is from outside the attempt, so %s cannot end this work; use the attempt's own context", types.ExprString(ctx), a.under)
			}
		}
		return true
	})
}

// contextsFor returns the contexts that a call may wait on. One that only reads
// a context's values, as a logger does, returns no error or context.
func (c *checker) contextsFor(call *ast.CallExpr) (contexts []ast.Expr) {
	if known.Calls(c.Info, call, "context", "Done") {
		return []ast.Expr{call.Fun.(*ast.SelectorExpr).X}
	}
	sig, ok := c.Info.TypeOf(call.Fun).Underlying().(*types.Signature)
	if !ok || known.Calls(c.Info, call, "context", "Cause", "WithoutCancel") {
		return nil
	}
	for result := range sig.Results().Variables() {
		if t := result.Type(); known.IsError(t) || isContext(t) || known.IsType(t, "iter", "Seq2") || openKind(t) != "" {
			sends := known.Calls(c.Info, call, "net/http", "Do", "RoundTrip") // a request holds its context
			return slices.DeleteFunc(slices.Clone(call.Args), func(arg ast.Expr) bool { return !sends && !isContext(c.Info.TypeOf(arg)) })
		}
	}
	return nil
}

// comesFromOutside reports whether a context is a variable from outside code, or
// a field or a getter of one.
func (c *checker) comesFromOutside(ctx ast.Expr, code ast.Node) bool {
	switch e := ast.Unparen(ctx).(type) {
	case *ast.Ident:
		v, ok := c.Object(e).(*types.Var)
		return ok && (v.Pos() < code.Pos() || v.Pos() > code.End())
	case *ast.SelectorExpr:
		return c.comesFromOutside(e.X, code)
	case *ast.CallExpr:
		return len(e.Args) == 0 && c.comesFromOutside(e.Fun, code)
	}
	return false
}
