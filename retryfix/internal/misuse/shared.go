package misuse

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/retry/retry/retryfix/internal/known"
)

func checkShared(c *checker, call *ast.CallExpr) {
	if known.Calls(c.Info, call, known.Retry, "NewBudget", "NewPacer") && c.servesOneCall(call) {
		_, name := known.Callee(c.Info, call)
		c.report(call, "this %s serves a single call, so it never sees the others; make one for each dependency, and keep it",
			strings.ToLower(strings.TrimPrefix(name, "New")))
	}
}

// servesOneCall reports whether the option e goes to one call and nowhere else.
func (c *checker) servesOneCall(e ast.Expr) bool {
	switch parent := c.Parent(e).(type) {
	case *ast.CallExpr:
		if c.IsAppend(parent) || known.Calls(c.Info, parent, known.Retry, "MustPolicy", "NewPolicy") {
			return c.servesOneCall(parent)
		}
		return c.makesCall(parent) || known.Calls(c.Info, parent, known.Retry+"/retrygrpc", "WithOptions") && c.isPassedOn(parent)
	case *ast.SelectorExpr:
		return parent.Sel.Name == "Do" && c.CallOf(parent.Sel) != nil
	case *ast.CompositeLit:
		_, isList := c.Info.TypeOf(parent).Underlying().(*types.Slice)
		return isList && c.servesOneCall(parent)
	case *ast.AssignStmt:
		return slices.Contains(parent.Rhs, e) && c.isUsedOnce(parent.Lhs[slices.Index(parent.Rhs, e)], parent)
	case *ast.ValueSpec:
		return slices.Contains(parent.Values, e) && c.isUsedOnce(parent.Names[slices.Index(parent.Values, e)], parent)
	case *ast.ReturnStmt:
		decl, ok := c.Func(parent).(*ast.FuncDecl)
		return ok && c.isCalledForEachCall(decl)
	}
	return false
}

// isCalledForEachCall reports whether a private function is called only among the
// arguments of calls.
func (c *checker) isCalledForEachCall(decl *ast.FuncDecl) bool {
	uses := c.Uses(c.Object(decl.Name))
	return !decl.Name.IsExported() && len(uses) > 0 && !slices.ContainsFunc(uses, func(use *ast.Ident) bool {
		call := c.CallOf(use)
		if call == nil {
			return true
		}
		outer, ok := c.Parent(call).(*ast.CallExpr)
		return !ok || !c.makesCall(outer)
	})
}

// isPassedOn reports whether a gRPC option is an argument of a call that takes a context.
func (c *checker) isPassedOn(option *ast.CallExpr) bool {
	call, ok := c.Parent(option).(*ast.CallExpr)
	return ok && len(call.Args) > 0 && isContext(c.Info.TypeOf(call.Args[0]))
}

func (c *checker) isUsedOnce(name ast.Expr, decl ast.Node) bool {
	v, ok := c.Object(name).(*types.Var)
	if !ok || v.Kind() != types.LocalVar || v.Pos() != name.Pos() {
		return false
	}
	uses := c.Uses(v)
	return len(uses) == 1 && !c.Repeats(uses[0], decl) && c.servesOneCall(uses[0])
}
