package misuse

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

func checkTransaction(c *checker, call *ast.CallExpr) {
	if retried := c.Retried(call); c.makesTransaction(call) && len(retried) > 0 {
		if fn, _ := c.Function(retried[len(retried)-1].Arg); fn != nil {
			c.checkStatements(fn, c.Param(fn, 1), map[types.Object]bool{})
		}
	}
}

// checkStatements looks at what fn does with the transaction tx, and follows tx
// into the functions of this package.
func (c *checker) checkStatements(fn ast.Node, tx types.Object, seen map[types.Object]bool) {
	if seen[tx] {
		return
	}
	seen[tx] = true
	for call := range flow.All[*ast.CallExpr](fn) {
		method, _ := call.Fun.(*ast.SelectorExpr)
		if method != nil && c.Object(c.Resolve(method.X)) == tx && (method.Sel.Name == "Commit" || method.Sel.Name == "Rollback") {
			c.report(call, "retrysql commits or rolls back when this function returns; return nil or an error in place of %s", method.Sel.Name)
			continue
		}
		for i, arg := range call.Args {
			if helper, _ := c.Function(call.Fun); helper != nil && c.Object(arg) == tx {
				c.checkStatements(helper, c.Param(helper, i), seen)
			}
		}
		if c.isStatement(call, tx) && c.dropsError(call, tx) {
			c.report(call, "this statement's error is dropped; return it, since after a deadlock MySQL has rolled back and commits each later statement on its own")
		}
	}
}

// isStatement reports whether call returns an error from work in tx.
func (c *checker) isStatement(call *ast.CallExpr, tx types.Object) bool {
	t := c.Info.TypeOf(call)
	if results, ok := t.(*types.Tuple); ok && results.Len() > 0 {
		t = results.At(results.Len() - 1).Type()
	}
	_, name := known.Callee(c.Info, call)
	// These run no statement.
	if slices.Contains([]string{"Close", "Commit", "Rollback", "RowsAffected", "LastInsertId", "Columns", "ColumnTypes"}, name) {
		return false
	}
	member, _, _ := types.LookupFieldOrMethod(t, true, nil, "Error") // GORM's results hold theirs in a field
	return (member != nil || openKind(t) == "rows") && c.comesFrom(call, tx)
}

// comesFrom reports whether e is tx, or a statement, rows or queries made from it.
func (c *checker) comesFrom(e ast.Expr, tx types.Object) bool {
	switch e := c.Resolve(e).(type) {
	case *ast.SelectorExpr:
		return c.comesFrom(e.X, tx)
	case *ast.CallExpr:
		return c.comesFrom(e.Fun, tx) || slices.ContainsFunc(e.Args, func(arg ast.Expr) bool { return c.Object(arg) == tx })
	default:
		return c.Object(e) == tx
	}
}

// dropsError reports whether the function goes on as if call had succeeded.
func (c *checker) dropsError(call *ast.CallExpr, tx types.Object) bool {
	switch parent := c.Parent(call).(type) {
	case *ast.ExprStmt, *ast.DeferStmt, *ast.GoStmt:
		return true
	case *ast.AssignStmt:
		target := parent.Lhs[len(parent.Lhs)-1]
		if len(parent.Rhs) > 1 {
			return false
		}
		if id, ok := target.(*ast.Ident); ok && id.Name == "_" {
			return true
		}
		err, ok := c.Object(target).(*types.Var)
		return ok && known.IsError(err.Type()) && err.Pos() > c.Func(call).Pos() && flow.IsLocal(err) &&
			!c.isHandled(err, parent, tx) && !c.isReturnedByName(err, parent)
	}
	return false
}

// isReturnedByName reports whether a bare return can give the error that the named
// result err gets at from.
func (c *checker) isReturnedByName(err *types.Var, from ast.Node) bool {
	for stmt := range flow.All[*ast.ReturnStmt](c.Func(from)) {
		if err.Kind() == types.ResultVar && len(stmt.Results) == 0 && stmt.Pos() > from.End() && c.Keeps(err, from, stmt) {
			return true
		}
	}
	return false
}

// isHandled reports whether the error that err gets at from is put to any use but
// an "if err != nil" that goes on regardless.
func (c *checker) isHandled(err types.Object, from *ast.AssignStmt, tx types.Object) bool {
	declaration := &ast.Ident{NamePos: err.Pos()}
	return slices.ContainsFunc(c.Uses(err), func(use *ast.Ident) bool {
		// In a loop, a use above the assignment may see it too.
		if above := use.Pos() < from.Pos() && c.Repeats(from, declaration); !above && !c.Sees(use, from) {
			return false
		}
		for check := flow.Enclosing[*ast.IfStmt](c.Index, use); check != nil; check = flow.Enclosing[*ast.IfStmt](c.Index, check) {
			if cond, ok := check.Cond.(*ast.BinaryExpr); ok && cond.Op == token.NEQ && c.Object(cond.X) == err && c.IsNil(cond.Y) && check.Cond.Pos() > from.Pos() {
				return !c.onlyLogs(check.Body, tx) || check.Else != nil
			}
		}
		return true
	})
}

// onlyLogs reports whether a block goes on, or returns success, after nothing but
// calls that leave tx alone.
func (c *checker) onlyLogs(block *ast.BlockStmt, tx types.Object) bool {
	return !c.Mentions(block, tx) && !slices.ContainsFunc(block.List, func(stmt ast.Stmt) bool {
		switch stmt := stmt.(type) {
		case *ast.BranchStmt:
			return stmt.Tok != token.CONTINUE
		case *ast.ReturnStmt:
			results := c.Signature(c.Func(stmt)).Results()
			return len(stmt.Results) == 0 || !c.IsNil(stmt.Results[len(stmt.Results)-1]) || !known.IsError(results.At(results.Len()-1).Type())
		case *ast.ExprStmt:
			return endsFunction(stmt.X)
		}
		return true
	})
}

// endsFunction reports whether e is a call that by its name does not return.
func endsFunction(e ast.Expr) bool {
	call, ok := e.(*ast.CallExpr)
	if !ok {
		return false
	}
	name := call.Fun
	if selector, ok := name.(*ast.SelectorExpr); ok {
		name = selector.Sel
	}
	return slices.Contains([]string{"panic", "Panic", "Panicf", "Fatal", "Fatalf", "Fatalln", "Exit", "FailNow"}, types.ExprString(name))
}
