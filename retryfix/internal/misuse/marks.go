package misuse

import (
	"go/ast"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

func checkMarks(c *checker, call *ast.CallExpr) {
	for _, r := range c.Retried(call) {
		if r.By != known.Retry {
			continue
		}
		for _, mark := range c.Reach(r.Arg).Marks {
			switch {
			case mark.IsHint() || c.looksFor(call, mark.Library):
			case mark.Foreign != nil:
				c.report(c.Reference(mark.At), "%s may return a %s mark of %s, which retry does not know and will retry; use retry.Stop there",
					mark.Foreign.Name(), mark.Name, mark.Library.Short())
			default:
				c.report(c.Reference(mark.At), "retry does not know the %s mark of %s, and will retry this error; use retry.Stop", mark.Name, mark.Library.Short())
			}
		}
	}
}

// looksFor reports whether a call's function or options test for a library's mark.
func (c *checker) looksFor(call *ast.CallExpr, lib known.Library) bool {
	seen := map[ast.Node]bool{}
	var search func(ast.Node) bool
	search = func(n ast.Node) bool {
		if n == nil || seen[n] {
			return false
		}
		seen[n] = true
		for id := range flow.All[*ast.Ident](n) {
			if known.Of(c.Object(id)) == lib && (id.Name == "IsRecoverable" || id.Name == "PermanentError" && (!c.MakesMark(id) || c.IsEmptyLiteral(id))) {
				return true
			}
			if fn, _ := c.Function(id); search(fn) || search(c.Resolve(id)) {
				return true
			}
		}
		return false
	}
	return search(call)
}
