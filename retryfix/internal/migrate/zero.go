package migrate

import (
	"go/ast"
	goconstant "go/constant"
	"go/token"
	"go/types"
	"slices"

	"github.com/retry/retry/retryfix/internal/flow"
)

// zeroOnError keeps what avast's DoWithData returns with an error: the zero value,
// where retry.Retry returns the last attempt's.
func (w *partWriter) zeroOnError(s *site) {
	if w.failsWithZero(s.op) {
		return
	}
	stmt, list := w.Statement(s.call)
	switch parent := w.Parent(s.call).(type) {
	case *ast.ExprStmt:
		return
	case *ast.ReturnStmt:
		if stmt == parent {
			v := w.newVariable("value")
			err := "err"
			if obj := w.lookup(err, parent.Pos()); obj != nil {
				err = w.newVariable(err)
			}
			w.replace(span{parent.Pos(), s.call.Pos()}, v+", "+err+" := ")
			w.insert(parent.End(), "\nif "+err+" != nil {\nreturn "+w.zero(w.resultType(s))+", "+err+"\n}\nreturn "+v+", nil")
			return
		}
	case *ast.AssignStmt:
		v, err := parent.Lhs[0], parent.Lhs[1]
		next := w.Parent(parent)
		if i := slices.Index(list, stmt); stmt == parent && i+1 < len(list) {
			next = list[i+1]
		}
		if lastName(v) == "_" || w.returnsWithout(next, w.Object(v), w.Object(err)) {
			return
		}
		if stmt == parent && lastName(err) != "_" && w.isPure(v) && w.isPure(err) && types.Identical(w.Info.TypeOf(v), w.resultType(s)) {
			w.insert(parent.End(), "\nif "+w.source(err)+" != nil {\n"+w.source(v)+" = "+w.zero(w.resultType(s))+"\n}")
			return
		}
	}
	w.leave("with an error it gives the zero value, and retry.Retry gives the last attempt's; assign both results in a statement of their own first")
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

// returnsWithout reports whether n is "if err != nil { ...; return ... }" and makes
// no use of v, a local variable.
func (w *partWriter) returnsWithout(n ast.Node, v, err types.Object) bool {
	check, ok := n.(*ast.IfStmt)
	if local, isVar := v.(*types.Var); !ok || !isVar || local.Kind() != types.LocalVar || len(check.Body.List) == 0 || w.Mentions(check.Body, v) {
		return false
	}
	if slices.ContainsFunc(w.Uses(v), func(use *ast.Ident) bool { return w.Func(use) != w.Func(check) }) || w.Func(check).Pos() > v.Pos() {
		return false
	}
	cond, ok := check.Cond.(*ast.BinaryExpr)
	_, returns := check.Body.List[len(check.Body.List)-1].(*ast.ReturnStmt)
	return ok && returns && cond.Op == token.NEQ && w.Object(cond.X) == err && w.IsNil(cond.Y)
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
