package misuse

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// openKind names a type whose values read through the context that opened them,
// and is "" for any other.
func openKind(t types.Type) string {
	obj := known.Named(t)
	switch lib := known.Of(obj); {
	case known.IsType(t, "net/http", "Response"):
		return "response's body"
	case obj != nil && (obj.Name() == "Rows" || obj.Name() == "Row") &&
		(lib == "database/sql" || lib == "github.com/jmoiron/sqlx" || strings.HasPrefix(string(lib), "github.com/jackc/pgx")):
		return "rows"
	}
	return ""
}

// openKindOf is openKind for an expression, which may also be a response's Body.
func (c *checker) openKindOf(e ast.Expr) string {
	if selector, ok := c.Resolve(e).(*ast.SelectorExpr); ok && selector.Sel.Name == "Body" {
		e = selector.X
	}
	t := c.Info.TypeOf(e)
	if results, ok := t.(*types.Tuple); ok {
		t = results.At(0).Type()
	}
	return openKind(t)
}

// checkOpenValues reports a body or rows that outlive the attempt of fn.
func (c *checker) checkOpenValues(a attempt, fn ast.Expr) {
	if a.code == nil {
		if sig := c.Info.TypeOf(fn).Underlying().(*types.Signature); openKind(sig.Results().At(0).Type()) != "" {
			c.reportOpen(fn, openKind(sig.Results().At(0).Type()), a)
		}
		return
	}
	_, body := c.Function(fn)
	for _, stmt := range flow.Returns(body) {
		if len(stmt.Results) > 0 && c.isOpen(stmt.Results[0], a) {
			at := stmt.Results[0]
			if _, named := a.code.(*ast.FuncDecl); named { // other callers may use it rightly
				at = fn
			}
			c.reportOpen(at, c.openKindOf(stmt.Results[0]), a)
		}
	}
	c.checkKept(a)
}

// checkKept reports a body or rows that an attempt puts in a variable from outside.
func (c *checker) checkKept(a attempt) {
	for assign := range flow.All[*ast.AssignStmt](a.code) {
		v := c.Object(assign.Lhs[0])
		if !c.comesFromOutside(assign.Lhs[0], a.code) || !c.isOpen(assign.Rhs[0], a) {
			continue
		}
		if slices.ContainsFunc(c.Uses(v), func(use *ast.Ident) bool { return !flow.Within(use, a.code) }) {
			c.reportOpen(assign.Lhs[0], c.openKindOf(assign.Rhs[0]), a)
		}
	}
}

// isOpen reports whether e is a body or rows, in an attempt that neither closes
// nor replaces one, and that does not ask for headers alone.
func (c *checker) isOpen(e ast.Expr, a attempt) bool {
	if c.openKindOf(e) == "" {
		return false
	}
	if _, madeHere := c.Resolve(e).(*ast.UnaryExpr); madeHere {
		return false
	}
	for selector := range flow.All[*ast.SelectorExpr](a.code) {
		assign, _ := c.Parent(selector).(*ast.AssignStmt)
		switch name := selector.Sel.Name; {
		case name == "MethodHead" || name == "Head":
			return false
		case name == "Body" && assign != nil && selector.Pos() < assign.TokPos:
			return false
		case name == "Close" && c.openKindOf(selector.X) != "" && !c.isOnOtherPath(selector, e):
			return false
		}
	}
	return true
}

// isOnOtherPath reports whether n is in a branch that does not hold e, as where a
// bad response is closed before its error is returned.
func (c *checker) isOnOtherPath(n, e ast.Node) bool {
	if deferred := flow.Enclosing[*ast.DeferStmt](c.Index, n); deferred != nil {
		n = deferred
	}
	stmt, _ := c.Statement(n)
	return !flow.Within(e, c.Parent(stmt))
}

func (c *checker) reportOpen(n ast.Node, kind string, a attempt) {
	advice := "read and close it inside the attempt"
	if a.under == "Hedge" {
		advice += ", or use retry.HedgeOpen"
	}
	c.report(n, "%s ends the attempt's context on return, so the %s cannot be read afterwards; %s", a.under, kind, advice)
}
