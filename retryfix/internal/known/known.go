// Package known recognizes the retry libraries, ours and others, in
// type-checked code.
package known

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/tools/go/types/typeutil"
)

// A Library is the import path of a retry library.
type Library string

// Our packages, and the libraries whose calls are rewritten.
const (
	Retry    Library = "github.com/retry/retry"
	RetrySQL Library = Retry + "/retrysql"

	Cenkalti4 Library = cenkalti + "/v4"
	Cenkalti5 Library = cenkalti + "/v5"
	Avast4    Library = avast + "/v4"

	cenkalti = "github.com/cenkalti/backoff"
	avast    = "github.com/avast/retry-go"
)

// Of returns the path of the package that declares obj, which may be nil.
func Of(obj types.Object) Library {
	if obj == nil || obj.Pkg() == nil {
		return ""
	}
	return Library(obj.Pkg().Path())
}

// Callee returns the package and the name of the function or method that call
// calls, or empty strings.
func Callee(info *types.Info, call *ast.CallExpr) (Library, string) {
	if fn, ok := typeutil.Callee(info, call).(*types.Func); ok {
		return Of(fn), fn.Name()
	}
	return "", ""
}

// Calls reports whether n is a call of one of the named functions or methods of
// a package.
func Calls(info *types.Info, n ast.Node, pkg Library, names ...string) bool {
	call, ok := n.(*ast.CallExpr)
	if !ok {
		return false
	}
	lib, name := Callee(info, call)
	return lib == pkg && slices.Contains(names, name)
}

// Named returns the declaration of the type t or, for a pointer, of what it
// points to. It returns nil for a type with no name.
func Named(t types.Type) types.Object {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok {
		return named.Obj()
	}
	return nil
}

// IsType reports whether t is the named type of a package, or points to it.
func IsType(t types.Type, pkg Library, name string) bool {
	obj := Named(t)
	return Of(obj) == pkg && obj.Name() == name
}

// IsError reports whether t is the type error.
func IsError(t types.Type) bool {
	return t != nil && types.Identical(t, types.Universe.Lookup("error").Type())
}

// family returns l without its major version.
func (l Library) family() string {
	prefix, _, _ := module.SplitPathVersion(string(l))
	return prefix
}

// IsOurs reports whether l is our root package or an adapter.
func (l Library) IsOurs() bool {
	return l == Retry || strings.HasPrefix(string(l), string(Retry)+"/retry")
}

// IsPeer reports whether l is any version of cenkalti/backoff or avast/retry-go.
func (l Library) IsPeer() bool { return l.family() == cenkalti || l.IsAvast() }

// IsAvast reports whether l is any version of avast/retry-go.
func (l Library) IsAvast() bool { return l.family() == avast }

// IsRewritten reports whether retryfix rewrites the calls of l.
func (l Library) IsRewritten() bool { return l == Cenkalti4 || l == Cenkalti5 || l == Avast4 }

// Short returns l without its host, for messages.
func (l Library) Short() string { return strings.TrimPrefix(string(l), "github.com/") }

// Marks reports whether a peer's function or type of this name marks an error.
func (l Library) Marks(name string) bool {
	return l.IsPeer() && slices.Contains([]string{"Permanent", "PermanentError", "Unrecoverable", "RetryAfter", "RetryAfterError"}, name)
}

// Retries reports whether a peer's function of this name makes a call.
func (l Library) Retries(name string) bool {
	if l.IsAvast() {
		return name == "Do" || name == "DoWithData"
	}
	return l.IsPeer() && strings.HasPrefix(name, "Retry") && !strings.HasPrefix(name, "RetryAfter") && name != "RetryOption"
}
