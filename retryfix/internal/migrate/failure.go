package migrate

import (
	"go/ast"
	goconstant "go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/retry/retry/retryfix/internal/flow"
)

// collectFailures returns the option that gathers a call's errors in a new
// variable, and the name of that variable.
func (w *partWriter) collectFailures() (option, failures string) {
	failures = w.newVariable("failures")
	if stmt, _ := w.Statement(w.anchor); stmt != nil {
		w.insert(stmt.Pos(), "var "+failures+" []error // so that errors.Is matches any attempt's error\n")
	}
	hook := "func(_ " + w.qualified("context", "Context") + ", e " + w.ours("Event") + ") { " + failures + " = " + w.builtin("append") + "(" + failures + ", e.Err) }"
	return w.option("OnRetry", hook), failures
}

// restoreFailure keeps what avast returns when a call fails, where the code can
// tell: the zero value, and not the last attempt's; and, if failures is not empty,
// the errors in that variable as well as the last.
func (w *partWriter) restoreFailure(s *site, failures string) {
	t := w.resultType(s)
	needsZero := t != nil && !w.failsWithZero(s.op) && !w.ignoresValue(s)
	if !needsZero && failures == "" {
		return
	}
	joined := func(err string) string {
		if failures == "" {
			return err
		}
		return w.qualified("errors", "Join") + "(append(" + failures + ", " + err + ")...)"
	}
	switch parent := w.Parent(s.call).(type) {
	case *ast.ReturnStmt:
		if stmt, _ := w.Statement(parent); stmt == parent && len(parent.Results) == 1 {
			w.splitReturn(parent, t, joined)
			return
		}
	case *ast.AssignStmt:
		v, err := parent.Lhs[0], parent.Lhs[len(parent.Lhs)-1]
		var fixes []string
		if needsZero {
			fixes = append(fixes, w.source(v)+" = "+w.zero(t))
		}
		if failures != "" {
			fixes = append(fixes, w.source(err)+" = "+joined(w.source(err)))
		}
		if len(parent.Rhs) == 1 && lastName(err) != "_" && w.isPure(v) && w.isPure(err) && (!needsZero || types.Identical(w.Info.TypeOf(v), t)) {
			if check := w.errorCheck(parent); check != nil {
				w.insert(w.lineEnd(check.Body.Lbrace+1), "\n"+strings.Join(fixes, "\n")+w.breakBefore(check.Body))
				return
			}
			if stmt, _ := w.Statement(parent); stmt == parent {
				w.insert(w.lineEnd(parent.End()), "\nif "+w.source(err)+" != nil {\n"+strings.Join(fixes, "\n")+"\n}")
				return
			}
		}
	}
	w.leave("on failure it gives the zero value and every attempt's error, and keeping that takes another statement; assign its results in a statement of their own first")
}

// splitReturn turns "return call" into statements that treat a failure apart. t is
// the type of the call's value, or nil.
func (w *partWriter) splitReturn(stmt *ast.ReturnStmt, t types.Type, joined func(string) string) {
	err := "err"
	if w.lookup(err, stmt.Pos()) != nil {
		err = w.newVariable(err)
	}
	var value, zero string
	if t != nil {
		value, zero = w.newVariable("value")+", ", w.zero(t)+", "
	}
	w.replace(span{stmt.Pos(), stmt.Results[0].Pos()}, value+err+" := ")
	w.insert(w.lineEnd(stmt.End()), "\nif "+err+" != nil {\nreturn "+zero+joined(err)+"\n}\nreturn "+value+"nil")
}

// lineEnd returns pos or, if only a comment follows it on its line, the end of that.
func (w *partWriter) lineEnd(pos token.Pos) token.Pos {
	for _, group := range w.file(w.anchor).Comments {
		if first := group.List[0]; first.Pos() >= pos && w.line(first.Pos()) == w.line(pos) && strings.TrimSpace(w.source(span{pos, first.Pos()})) == "" {
			return first.End()
		}
	}
	return pos
}

// breakBefore returns a line break if a block's first statement is on the line of its brace.
func (w *partWriter) breakBefore(block *ast.BlockStmt) string {
	if len(block.List) > 0 && w.line(block.List[0].Pos()) == w.line(block.Lbrace) {
		return "\n"
	}
	return ""
}

// errorCheck returns the "if err != nil" that an assignment begins, or that comes
// right after it, or nil.
func (w *partWriter) errorCheck(assign *ast.AssignStmt) *ast.IfStmt {
	check, _ := w.Parent(assign).(*ast.IfStmt)
	if stmt, list := w.Statement(assign); stmt == assign && stmt != list[len(list)-1] {
		if check, _ = list[slices.Index(list, stmt)+1].(*ast.IfStmt); check != nil && check.Init != nil {
			return nil
		}
	}
	if check != nil {
		err := assign.Lhs[len(assign.Lhs)-1]
		if cond, ok := check.Cond.(*ast.BinaryExpr); ok && cond.Op == token.NEQ && types.ExprString(cond.X) == types.ExprString(err) && w.IsNil(cond.Y) {
			return check
		}
	}
	return nil
}

// ignoresValue reports whether the code cannot see a failed call's value: it drops
// it, or returns at once with no use of it.
func (w *partWriter) ignoresValue(s *site) bool {
	assign, ok := w.Parent(s.call).(*ast.AssignStmt)
	if !ok {
		_, dropped := w.Parent(s.call).(*ast.ExprStmt)
		return dropped
	}
	if lastName(assign.Lhs[0]) == "_" {
		return true
	}
	check := w.errorCheck(assign)
	v, ok := w.Object(assign.Lhs[0]).(*types.Var)
	if check == nil || !ok || v.Kind() != types.LocalVar || len(check.Body.List) == 0 || w.Mentions(check.Body, v) || w.Func(check).Pos() > v.Pos() {
		return false
	}
	_, returns := check.Body.List[len(check.Body.List)-1].(*ast.ReturnStmt)
	return returns && !slices.ContainsFunc(w.Uses(v), func(use *ast.Ident) bool { return w.Func(use) != w.Func(check) })
}

// failsWithZero reports whether each return of a function has no error or a zero value.
func (w *partWriter) failsWithZero(op ast.Expr) bool {
	_, body := w.Function(op)
	return body != nil && !slices.ContainsFunc(flow.Returns(body), func(stmt *ast.ReturnStmt) bool {
		return len(stmt.Results) != 2 || !w.IsNil(stmt.Results[1]) && !w.isZero(stmt.Results[0])
	})
}

func (w *partWriter) isZero(e ast.Expr) bool {
	if lit, ok := e.(*ast.CompositeLit); ok {
		_, isStruct := w.Info.TypeOf(lit).Underlying().(*types.Struct)
		return isStruct && len(lit.Elts) == 0
	}
	given := w.Info.Types[e].Value
	return w.IsNil(e) || given != nil && given.Kind() != goconstant.Unknown && slices.Contains([]string{"0", `""`, "false"}, given.ExactString())
}

// zero returns the text for the zero value of t.
func (w *partWriter) zero(t types.Type) string {
	if _, isParam := types.Unalias(t).(*types.TypeParam); isParam {
		return "*new(" + w.typeText(t) + ")"
	}
	switch u := t.Underlying().(type) {
	case *types.Struct, *types.Array:
		return w.typeText(t) + "{}"
	case *types.Basic:
		switch {
		case u.Info()&types.IsString != 0:
			return `""`
		case u.Info()&types.IsBoolean != 0:
			return "false"
		case u.Info()&types.IsNumeric != 0:
			return "0"
		}
	}
	return "nil"
}
