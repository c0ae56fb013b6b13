package flow

import (
	"go/ast"
	"go/token"
	"go/types"
	"iter"

	"golang.org/x/tools/go/types/typeutil"
)

// An Index says where the names of a package are used and given their values.
type Index struct {
	Info    *types.Info
	parents map[ast.Node]ast.Node
	uses    map[types.Object][]*ast.Ident
	writes  map[types.Object][]Write
	bodies  map[types.Object]*ast.FuncDecl
	params  map[types.Object]ast.Node // the FuncDecl or FuncLit of each parameter
}

// A Write is one place where a variable or a field gets a value.
type Write struct {
	Kind  WriteKind
	At    ast.Node
	Value ast.Expr // nil if there is none to see
}

// A WriteKind says how a variable gets a value.
type WriteKind int

// The kinds of write.
const (
	Declared WriteKind = iota // in its declaration, or a field in a literal
	Assigned                  // by a later x = value
	Passed                    // as an argument
	Changed                   // in part or out of sight: x[i] = value, x += value, &x
)

func newIndex(info *types.Info, files []*ast.File) *Index {
	x := &Index{
		Info:    info,
		parents: map[ast.Node]ast.Node{},
		uses:    map[types.Object][]*ast.Ident{},
		writes:  map[types.Object][]Write{},
		bodies:  map[types.Object]*ast.FuncDecl{},
		params:  map[types.Object]ast.Node{},
	}
	for _, file := range files {
		ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
			if len(stack) > 0 {
				x.parents[n] = stack[len(stack)-1]
			}
			x.add(n)
			return true
		})
	}
	// Arguments come second, since a call may go through a variable.
	for _, file := range files {
		for call := range All[*ast.CallExpr](file) {
			x.addArguments(call)
		}
	}
	return x
}

func (x *Index) add(n ast.Node) {
	switch n := n.(type) {
	case *ast.Ident:
		if obj := x.Object(n); obj != nil && x.Info.Uses[n] != nil {
			x.uses[obj] = append(x.uses[obj], n)
		}
	case *ast.FuncDecl:
		x.bodies[x.Info.Defs[n.Name]] = n
		x.addParams(n)
	case *ast.FuncLit:
		x.addParams(n)
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			kind := Assigned
			if id, ok := target.(*ast.Ident); ok && x.Info.Defs[id] != nil {
				kind = Declared
			} else if n.Tok != token.ASSIGN && n.Tok != token.DEFINE {
				kind = Changed
			}
			x.write(target, Write{kind, n, n.Rhs[min(i, len(n.Rhs)-1)]})
		}
	case *ast.ValueSpec:
		for i, name := range n.Names {
			w := Write{Declared, n, nil}
			if len(n.Values) > 0 {
				w.Value = n.Values[min(i, len(n.Values)-1)]
			}
			x.write(name, w)
		}
	case *ast.RangeStmt:
		x.write(n.Key, Write{Changed, n, n.X})
		x.write(n.Value, Write{Changed, n, n.X})
	case *ast.SendStmt:
		x.write(n.Chan, Write{Changed, n, n.Value})
	case *ast.IncDecStmt:
		x.write(n.X, Write{Changed, n, nil})
	case *ast.UnaryExpr:
		if n.Op == token.AND {
			x.write(n.X, Write{Changed, n, nil})
		}
	case *ast.CompositeLit:
		for field, value := range x.Fields(n) {
			x.writes[field] = append(x.writes[field], Write{Declared, n, value})
		}
	}
}

func (x *Index) addParams(fn ast.Node) {
	for param := range x.Signature(fn).Params().Variables() {
		x.params[param] = fn
	}
}

func (x *Index) write(target ast.Expr, w Write) {
	switch e := ast.Unparen(target).(type) {
	case *ast.IndexExpr:
		x.write(e.X, Write{Changed, w.At, w.Value})
	case *ast.StarExpr:
		x.write(e.X, Write{Changed, w.At, w.Value})
	default:
		if v, ok := x.Object(e).(*types.Var); ok {
			x.writes[v] = append(x.writes[v], w)
		}
	}
}

func (x *Index) addArguments(call *ast.CallExpr) {
	for _, fn := range x.Targets(call.Fun) {
		for i, arg := range call.Args {
			if param := x.Param(fn, i); param != nil {
				x.writes[param] = append(x.writes[param], Write{Passed, call, arg})
			}
		}
	}
}

// Param returns the parameter of a FuncDecl or FuncLit that takes argument i, or nil.
func (x *Index) Param(fn ast.Node, i int) *types.Var {
	params := x.Signature(fn).Params()
	if params.Len() == 0 {
		return nil
	}
	return params.At(min(i, params.Len()-1))
}

// Signature returns the type of a FuncDecl or FuncLit.
func (x *Index) Signature(fn ast.Node) *types.Signature {
	if decl, ok := fn.(*ast.FuncDecl); ok {
		return x.Info.Defs[decl.Name].(*types.Func).Signature()
	}
	return x.Info.TypeOf(fn.(*ast.FuncLit)).(*types.Signature)
}

// Fields yields the fields that a struct literal sets, with their values.
func (x *Index) Fields(lit *ast.CompositeLit) iter.Seq2[*types.Var, ast.Expr] {
	return func(yield func(*types.Var, ast.Expr) bool) {
		t := x.Info.TypeOf(lit).Underlying()
		if pointer, ok := t.(*types.Pointer); ok {
			t = pointer.Elem().Underlying()
		}
		fields, ok := t.(*types.Struct)
		for i := 0; ok && i < len(lit.Elts); i++ {
			field, value := fields.Field(i), lit.Elts[i]
			if pair, keyed := value.(*ast.KeyValueExpr); keyed {
				field, value = x.Object(pair.Key).(*types.Var), pair.Value
			}
			ok = yield(field.Origin(), value)
		}
	}
}

// Object returns what a name or a selector refers to, and nil for any other expression.
func (x *Index) Object(e ast.Expr) types.Object {
	switch e := ast.Unparen(e).(type) {
	case *ast.SelectorExpr:
		return x.Object(e.Sel)
	case *ast.Ident:
		switch obj := x.Info.ObjectOf(e).(type) {
		case *types.Var:
			return obj.Origin()
		case *types.Func:
			return obj.Origin()
		default:
			return obj
		}
	}
	return nil
}

// Uses returns the names that refer to obj, in source order.
func (x *Index) Uses(obj types.Object) []*ast.Ident { return x.uses[obj] }

// Writes returns the places where obj gets a value.
func (x *Index) Writes(obj types.Object) []Write { return x.writes[obj] }

// Decl returns the declaration of a function of this package, or nil.
func (x *Index) Decl(fn types.Object) *ast.FuncDecl { return x.bodies[fn] }

// Reassigned reports whether obj gets another value after its first.
func (x *Index) Reassigned(obj types.Object) bool {
	for _, w := range x.writes[obj] {
		if w.Kind == Assigned || w.Kind == Changed {
			return true
		}
	}
	return false
}

// Resolve follows variables that only ever have one value, and returns that
// value. Any other expression is returned without its parentheses.
func (x *Index) Resolve(e ast.Expr) ast.Expr {
	e = ast.Unparen(e)
	if v, ok := x.Object(e).(*types.Var); ok && !v.IsField() {
		if w := x.writes[v]; len(w) == 1 && w[0].Kind == Declared && w[0].Value != nil {
			return x.Resolve(w[0].Value)
		}
	}
	return e
}

// Function returns the FuncDecl or FuncLit that e stands for, and its body. They
// are nil if it is not in this package, or cannot be told.
func (x *Index) Function(e ast.Expr) (ast.Node, *ast.BlockStmt) {
	e = x.Resolve(e)
	if lit, ok := e.(*ast.FuncLit); ok {
		return lit, lit.Body
	}
	if fn := typeutil.Callee(x.Info, &ast.CallExpr{Fun: e}); fn != nil {
		if decl := x.bodies[fn]; decl != nil && decl.Body != nil {
			return decl, decl.Body
		}
	}
	return nil, nil
}

// Targets is Function, but for an interface's method it returns every method of
// this package that implements it.
func (x *Index) Targets(e ast.Expr) (targets []ast.Node) {
	if fn, _ := x.Function(e); fn != nil {
		return []ast.Node{fn}
	}
	if method, ok := x.Object(e).(*types.Func); ok && IsAbstract(method) {
		for fn, decl := range x.bodies {
			if implements(fn, method) {
				targets = append(targets, decl)
			}
		}
	}
	return targets
}

// IsAbstract reports whether fn is the method of an interface.
func IsAbstract(fn *types.Func) bool {
	recv := fn.Signature().Recv()
	return recv != nil && types.IsInterface(recv.Type())
}

// implements reports whether a call of an interface's method may run obj.
func implements(obj types.Object, method *types.Func) bool {
	fn, ok := obj.(*types.Func)
	if !ok || fn.Name() != method.Name() || fn.Signature().Recv() == nil {
		return false
	}
	// Names alone are compared, which also serves for generic types.
	for wanted := range method.Signature().Recv().Type().Underlying().(*types.Interface).Methods() {
		if found, _, _ := types.LookupFieldOrMethod(fn.Signature().Recv().Type(), true, wanted.Pkg(), wanted.Name()); found == nil {
			return false
		}
	}
	return true
}

// Owner returns the declared function that has param as a parameter, or nil.
func (x *Index) Owner(param *types.Var) *ast.FuncDecl {
	decl, _ := x.params[param].(*ast.FuncDecl)
	return decl
}
