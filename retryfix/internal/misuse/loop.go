package misuse

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis/passes/ctrlflow"
	"golang.org/x/tools/go/cfg"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// checkLoop reports a range over Loop.Attempts whose body can end with no Report.
// A return is let pass: the function then gives its own result, and not Loop.Err.
func checkLoop(c *checker, call *ast.CallExpr) {
	stmt, isRange := c.Parent(call).(*ast.RangeStmt)
	selector, isMethod := call.Fun.(*ast.SelectorExpr)
	if !isRange || !isMethod || !known.Calls(c.Info, call, known.Retry, "Attempts") {
		return
	}
	graphs := c.pass.ResultOf[ctrlflow.Analyzer].(*ctrlflow.CFGs)
	var graph *cfg.CFG
	switch fn := c.Func(stmt).(type) {
	case *ast.FuncDecl:
		graph = graphs.FuncDecl(fn)
	case *ast.FuncLit:
		graph = graphs.FuncLit(fn)
	}
	seen := map[*cfg.Block]bool{}
	var escapes func(*cfg.Block) bool
	escapes = func(b *cfg.Block) bool {
		if b.Stmt == stmt && b.Kind != cfg.KindRangeBody || !flow.Within(b.Stmt, stmt) {
			return true
		}
		if seen[b] || slices.ContainsFunc(b.Nodes, func(n ast.Node) bool { return c.mayReport(n, selector.X) }) {
			return false
		}
		seen[b] = true
		return slices.ContainsFunc(b.Succs, escapes)
	}
	for _, b := range graph.Blocks {
		if b.Stmt == stmt && b.Kind == cfg.KindRangeBody && escapes(b) {
			c.report(call, "an attempt of this loop can end with no Report; it is then not retried, and Err matches retry.ErrInvalid")
		}
	}
}

// mayReport reports whether n calls Report or Decide, hands the loop to other
// code, or calls a function that does.
func (c *checker) mayReport(n ast.Node, loop ast.Expr) bool {
	holder := loop
	for selector, ok := holder.(*ast.SelectorExpr); ok; selector, ok = holder.(*ast.SelectorExpr) {
		holder = selector.X
	}
	for id := range flow.All[*ast.Ident](n) {
		fn, _ := c.Object(id).(*types.Func)
		if fn != nil && known.Of(fn) == known.Retry && (id.Name == "Report" || id.Name == "Decide") {
			return true
		}
		if obj := c.Object(id); obj != nil && obj == c.Object(holder) && !c.onlyAsks(id) {
			return true
		}
		if value := c.Resolve(id); value != ast.Expr(id) && flow.IsFunc(c.Info.TypeOf(id)) && value.End() < n.Pos() && c.mayReport(value, loop) {
			return true
		}
	}
	return false
}

// onlyAsks reports whether a name is used only to call a Loop's Err, State or AttemptTimeout.
func (c *checker) onlyAsks(id *ast.Ident) bool {
	selector, ok := c.Parent(id).(*ast.SelectorExpr)
	return ok && slices.Contains([]string{"Err", "State", "AttemptTimeout"}, selector.Sel.Name)
}
