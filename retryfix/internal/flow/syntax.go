package flow

import (
	"go/ast"
	"go/types"
	"iter"
)

// Parent returns the node that holds n, passing over parentheses.
func (x *Index) Parent(n ast.Node) ast.Node {
	if paren, ok := x.parents[n].(*ast.ParenExpr); ok {
		return x.Parent(paren)
	}
	return x.parents[n]
}

// Reference returns the whole of a qualified name or selector that ends in id.
func (x *Index) Reference(id *ast.Ident) ast.Expr {
	if selector, ok := x.Parent(id).(*ast.SelectorExpr); ok && selector.Sel == id {
		return selector
	}
	return id
}

// CallOf returns the call whose function is named by id, or nil.
func (x *Index) CallOf(id *ast.Ident) *ast.CallExpr {
	var fun ast.Node = x.Reference(id)
	if index, ok := x.Parent(fun).(*ast.IndexExpr); ok && index.X == fun {
		fun = index
	}
	if call, ok := x.Parent(fun).(*ast.CallExpr); ok && ast.Unparen(call.Fun) == fun {
		return call
	}
	return nil
}

// Enclosing returns the innermost node of type T around n, or its zero value.
func Enclosing[T ast.Node](x *Index, n ast.Node) (outer T) {
	for n = x.parents[n]; n != nil; n = x.parents[n] {
		if outer, ok := n.(T); ok {
			return outer
		}
	}
	return outer
}

// Func returns the innermost FuncDecl or FuncLit around n, or nil.
func (x *Index) Func(n ast.Node) ast.Node {
	if lit := Enclosing[*ast.FuncLit](x, n); lit != nil {
		return lit
	}
	if decl := Enclosing[*ast.FuncDecl](x, n); decl != nil {
		return decl
	}
	return nil
}

// Statement returns the innermost statement of a block or a case that is or
// holds n, with that whole list. They are nil outside a function.
func (x *Index) Statement(n ast.Node) (ast.Stmt, []ast.Stmt) {
	for ; n != nil; n = x.parents[n] {
		var list []ast.Stmt
		switch parent := x.parents[n].(type) {
		case *ast.BlockStmt:
			list = parent.List
		case *ast.CaseClause:
			list = parent.Body
		case *ast.CommClause:
			list = parent.Body
		}
		switch stmt := n.(type) {
		case *ast.CaseClause, *ast.CommClause:
		case ast.Stmt:
			if len(list) > 0 && stmt.Pos() >= list[0].Pos() {
				return stmt, list
			}
		}
	}
	return nil, nil
}

// Repeats reports whether n can run many times for one run of the code at
// start, because it is in a loop or a function literal and start is not.
func (x *Index) Repeats(n, start ast.Node) bool {
	for n = x.parents[n]; n != nil && !Within(start, n); n = x.parents[n] {
		switch n.(type) {
		case *ast.ForStmt, *ast.RangeStmt, *ast.FuncLit, *ast.FuncDecl:
			return true
		}
	}
	return false
}

// Mentions reports whether a name under n refers to obj.
func (x *Index) Mentions(n ast.Node, obj types.Object) bool {
	for _, id := range x.uses[obj] {
		if Within(id, n) {
			return true
		}
	}
	return false
}

// IsNil reports whether e is the literal nil.
func (x *Index) IsNil(e ast.Expr) bool {
	_, ok := x.Object(e).(*types.Nil)
	return ok
}

// IsEmptyLiteral reports whether id is the type in T{}, as in a target for errors.As.
func (x *Index) IsEmptyLiteral(id *ast.Ident) bool {
	lit, ok := x.Parent(x.Reference(id)).(*ast.CompositeLit)
	return ok && len(lit.Elts) == 0
}

// IsAppend reports whether call is one of Go's own append.
func (x *Index) IsAppend(call *ast.CallExpr) bool {
	return x.Object(call.Fun) == types.Universe.Lookup("append")
}

// Within reports whether inner lies inside outer, or is outer.
func Within(inner, outer ast.Node) bool {
	return outer.Pos() <= inner.Pos() && inner.End() <= outer.End()
}

// IsLocal reports whether obj is a variable of a function.
func IsLocal(obj types.Object) bool {
	v, ok := obj.(*types.Var)
	return ok && v.Kind() != types.PackageVar && v.Kind() != types.FieldVar
}

// IsFunc reports whether t, which may be nil, is the type of a function.
func IsFunc(t types.Type) bool {
	if t == nil {
		return false
	}
	_, ok := t.Underlying().(*types.Signature)
	return ok
}

// All yields the nodes of type T under root, in source order.
func All[T ast.Node](root ast.Node) iter.Seq[T] {
	return func(yield func(T) bool) {
		for n := range ast.Preorder(root) {
			if n, ok := n.(T); ok && !yield(n) {
				return
			}
		}
	}
}

// Returns lists the return statements of a function's body, without those of
// the function literals in it.
func Returns(body *ast.BlockStmt) (returns []*ast.ReturnStmt) {
	ast.Inspect(body, func(n ast.Node) bool {
		if stmt, ok := n.(*ast.ReturnStmt); ok {
			returns = append(returns, stmt)
		}
		_, nested := n.(*ast.FuncLit)
		return !nested
	})
	return returns
}

// Sees reports whether a use of a local variable can read the value that it was
// given at from: the use comes later, and no assignment between them always runs.
func (x *Index) Sees(use *ast.Ident, from ast.Node) bool {
	if use.Pos() < from.End() {
		return Enclosing[*ast.DeferStmt](x, use) != nil
	}
	if assign, ok := x.Parent(use).(*ast.AssignStmt); ok && use.End() <= assign.TokPos {
		return false // the use is itself assigned to
	}
	return x.Keeps(x.Object(use), from, use)
}

// Keeps reports whether a local variable can hold at to, which comes later, the
// value that it was given at from.
func (x *Index) Keeps(v types.Object, from, to ast.Node) bool {
	for _, w := range x.Writes(v) {
		if w.Kind != Assigned || w.At.Pos() < from.End() {
			continue
		}
		scope := x.Parent(w.At)
		if stmt, _ := x.Statement(w.At); stmt == scope { // the start of an if or a switch
			scope = x.Parent(stmt)
		}
		if w.At.End() <= to.Pos() && Within(to, scope) {
			return false
		}
	}
	return true
}
