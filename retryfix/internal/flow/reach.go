package flow

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/types"
	"maps"
	"slices"

	"github.com/retry/retry/retryfix/internal/known"
)

// A MarkKind is a peer's function or type that marks an error.
type MarkKind struct {
	Library known.Library
	Name    string
}

// IsHint reports whether the mark asks for a wait, and not for the end of the call.
func (k MarkKind) IsHint() bool { return k.Name == "RetryAfter" || k.Name == "RetryAfterError" }

// A Mark is a place where a mark is made, or comes in from another package.
type Mark struct {
	MarkKind
	At      *ast.Ident
	Foreign types.Object // the other package's function or variable, or nil
	Leaked  bool         // an inner retry call returns its error with the mark still on
}

// A Reach is where the errors of an expression may come from. It errs on the
// side of too much: all that a function mentions is taken to be returned.
type Reach struct {
	Marks   []Mark
	Params  []*types.Var  // functions that the callers of the code around it supply
	Fields  []*types.Var  // functions in fields and package-level variables
	Methods []*types.Func // of interfaces
}

// Reach returns where the errors of a function, or an error, may come from.
func (p *Package) Reach(e ast.Expr) Reach {
	w := &walker{Package: p, root: e, seen: map[types.Object]bool{}}
	w.walk(e)
	return w.Reach
}

// ReachOf is Reach for a function or variable of this package.
func (p *Package) ReachOf(obj types.Object) Reach {
	w := &walker{Package: p, seen: map[types.Object]bool{}}
	w.follow(obj, nil)
	return w.Reach
}

type walker struct {
	*Package
	Reach
	root ast.Expr
	seen map[types.Object]bool
}

func (w *walker) walk(root ast.Node) {
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			w.enter(n, n.Body)
		case *ast.CallExpr:
			return w.call(n)
		case *ast.AssignStmt:
			for i, value := range n.Rhs {
				w.assignment(n.Lhs[i], value)
			}
		case *ast.ValueSpec:
			for i, value := range n.Values {
				w.assignment(n.Names[i], value)
			}
		case *ast.KeyValueExpr:
			w.walk(n.Value)
		case *ast.Ident:
			w.name(n)
		default:
			return true
		}
		return false
	})
}

// enter walks a function. Its parameters are not followed to all its callers:
// the arguments that matter are walked where they stand.
func (w *walker) enter(fn ast.Node, body *ast.BlockStmt) {
	for param := range w.Signature(fn).Params().Variables() {
		w.seen[param] = true
	}
	if body != nil {
		w.walk(body)
	}
}

// assignment passes over a function that is only being stored: it counts where
// the variable is used.
func (w *walker) assignment(target, value ast.Expr) {
	if !IsFunc(w.Info.TypeOf(value)) || w.Object(target) == nil {
		w.walk(value)
	}
}

// call handles the calls that take marks off, and reports whether the walk is
// to go on into this one.
func (w *walker) call(call *ast.CallExpr) bool {
	if known.Calls(w.Info, call, known.Retry, "Stop", "Permanent") {
		return false
	}
	retried := w.Retried(call)
	if len(retried) == 0 {
		return true
	}
	w.walk(call.Fun)
	for _, r := range retried {
		if r.Arg == w.root { // the function uses the variable that takes its own call's error
			continue
		}
		inner := &walker{Package: w.Package, root: w.root, seen: maps.Clone(w.seen)}
		inner.walk(r.Arg)
		for _, mark := range inner.Marks {
			if mark.Library != r.By || w.leaks(call, mark) {
				mark.Leaked = mark.Leaked || mark.Library == r.By
				w.Marks = append(w.Marks, mark)
			}
		}
	}
	return false
}

// leaks reports whether a call may return its own library's mark. avast's does
// where it has no count, or where the mark is wrapped.
func (w *walker) leaks(call *ast.CallExpr, mark Mark) bool {
	if !mark.Library.IsAvast() {
		return false
	}
	if made := w.CallOf(mark.At); made != nil && mark.Foreign == nil {
		if _, wrapped := w.Parent(made).(*ast.CallExpr); wrapped {
			return true
		}
	}
	return slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		option := w.Resolve(arg)
		if known.Calls(w.Info, option, mark.Library, "Attempts") {
			count := w.Info.Types[w.Resolve(option.(*ast.CallExpr).Args[0])].Value
			return count == nil || constant.Sign(count) == 0
		}
		return known.Calls(w.Info, option, mark.Library, "UntilSucceeded")
	})
}

func (w *walker) name(id *ast.Ident) {
	if obj := w.Object(id); w.MakesMark(id) {
		w.Marks = append(w.Marks, Mark{MarkKind: MarkKind{known.Of(obj), id.Name}, At: id})
	} else {
		w.follow(obj, id)
	}
}

// MakesMark reports whether id names a peer's function that marks an error, or
// the type in a literal of a mark.
func (x *Index) MakesMark(id *ast.Ident) bool {
	obj := x.Object(id)
	_, isType := obj.(*types.TypeName)
	_, inLiteral := x.Parent(x.Reference(id)).(*ast.CompositeLit)
	return known.Of(obj).Marks(id.Name) && (!isType || inLiteral)
}

// follow walks all that gives obj its value. at is the name that led to it.
func (w *walker) follow(obj types.Object, at *ast.Ident) {
	if obj == nil || w.seen[obj] || !carriesError(obj.Type(), 0) {
		return
	}
	w.seen[obj] = true
	w.foreign(obj, at)
	switch obj := obj.(type) {
	case *types.Func:
		if decl := w.Decl(obj); decl != nil {
			w.enter(decl, decl.Body)
		} else if IsAbstract(obj) {
			w.Methods = append(w.Methods, obj)
			for _, fn := range append(implementations(w.bodies, obj), implementations(w.marks, obj)...) {
				w.follow(fn, at)
			}
		}
	case *types.Var:
		if IsFunc(obj.Type()) && w.params[obj] != nil {
			w.Params = append(w.Params, obj)
		} else if IsFunc(obj.Type()) && !IsLocal(obj) {
			w.Fields = append(w.Fields, obj)
		}
		for _, write := range w.Writes(obj) {
			if write.Value != nil {
				w.walk(write.Value)
			}
		}
	}
}

func (w *walker) foreign(obj types.Object, at *ast.Ident) {
	for _, kind := range w.marks[obj] {
		w.Marks = append(w.Marks, Mark{MarkKind: kind, At: at, Foreign: obj})
	}
}

// implementations returns the keys of functions that implement method, in a fixed order.
func implementations[V any](functions map[types.Object]V, method *types.Func) (found []types.Object) {
	for fn := range functions {
		if implements(fn, method) {
			found = append(found, fn)
		}
	}
	slices.SortFunc(found, func(a, b types.Object) int { return cmp.Compare(a.String(), b.String()) })
	return found
}

// carriesError reports whether a value of type t can be, hold or return an
// error. A struct does not count, since its fields are followed by name.
func carriesError(t types.Type, depth int) bool {
	const deepest = 4 // types can be recursive
	if t == nil || depth > deepest {
		return false
	}
	if method, _, _ := types.LookupFieldOrMethod(t, true, nil, "Error"); method != nil {
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Signature:
		for result := range t.Results().Variables() {
			if carriesError(result.Type(), depth+1) {
				return true
			}
		}
		return slices.ContainsFunc(slices.Collect(t.Params().Variables()), receivesError)
	case interface{ Elem() types.Type }:
		return carriesError(t.Elem(), depth+1)
	}
	return false
}

// receivesError reports whether a function can hand out an error through param:
// a pointer, a channel, or an iterator's yield.
func receivesError(param *types.Var) bool {
	switch t := param.Type().Underlying().(type) {
	case *types.Pointer:
		return known.IsError(t.Elem())
	case *types.Chan:
		return known.IsError(t.Elem())
	case *types.Signature:
		return t.Params().Len() == 2 && known.IsError(t.Params().At(1).Type())
	}
	return false
}
