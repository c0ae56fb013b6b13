// Package flow finds out which marks, such as backoff.Permanent, can reach the
// function that a retry call runs. The rewriter and the checks share it, and its
// index of the package.
package flow

import (
	"go/ast"
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/retry/retry/retryfix/internal/known"
)

// Analyzer reports nothing. Its result is a *Package, which is nil for a package
// that has nothing to do with retrying.
var Analyzer = &analysis.Analyzer{
	Name:       "retryflow",
	Doc:        "follow other retry libraries' marks through functions and packages",
	Run:        run,
	ResultType: reflect.TypeFor[*Package](),
	FactTypes:  []analysis.Fact{new(marksFact), new(retriesFact), new(versionFact)},
}

// A marksFact says that a function or variable can give an error with these marks.
type marksFact struct{ Kinds []MarkKind }

// A retriesFact says that a function hands some of its parameters to a retry call.
type retriesFact struct{ Params []retriedParam }

type retriedParam struct {
	Index int
	By    known.Library
}

// A versionFact holds the version of a peer's module.
type versionFact struct{ Version string }

func (*marksFact) AFact()   {}
func (*retriesFact) AFact() {}
func (*versionFact) AFact() {}

// A Package is what is known about the package under analysis.
type Package struct {
	*Index
	marks    map[types.Object][]MarkKind // of other packages
	retries  map[types.Object][]retriedParam
	versions map[known.Library]string
}

// Version returns the version of a peer's module, or "" if it is not known.
func (p *Package) Version(lib known.Library) string { return p.versions[lib] }

func run(pass *analysis.Pass) (any, error) {
	if known.Library(pass.Pkg.Path()).IsPeer() {
		if pass.Module != nil && pass.Module.Version != "" {
			pass.ExportPackageFact(&versionFact{pass.Module.Version})
		}
		return (*Package)(nil), nil
	}
	facts := pass.AllObjectFacts()
	if len(facts) == 0 && known.Library(pass.Pkg.Path()) != known.Retry && !slices.ContainsFunc(pass.Pkg.Imports(), isRetryLibrary) {
		return (*Package)(nil), nil
	}
	p := &Package{
		Index:    newIndex(pass.TypesInfo, pass.Files),
		marks:    map[types.Object][]MarkKind{},
		retries:  map[types.Object][]retriedParam{},
		versions: map[known.Library]string{},
	}
	for _, imported := range pass.Pkg.Imports() {
		if fact := new(versionFact); pass.ImportPackageFact(imported, fact) {
			p.versions[known.Library(imported.Path())] = fact.Version
		}
	}
	for _, imported := range facts {
		switch fact := imported.Fact.(type) {
		case *marksFact:
			p.marks[imported.Object] = fact.Kinds
		case *retriesFact:
			p.retries[imported.Object] = fact.Params
		}
	}
	if !known.Library(pass.Pkg.Path()).IsOurs() { // Retried knows our functions by their types
		p.findWrappers(pass.Files)
		p.export(pass)
	}
	return p, nil
}

func isRetryLibrary(pkg *types.Package) bool {
	lib := known.Library(pkg.Path())
	return lib.IsOurs() || lib.IsPeer()
}

// findWrappers notes the functions that hand a parameter to a retry call.
func (p *Package) findWrappers(files []*ast.File) {
	found := map[types.Object][]retriedParam{}
	for _, file := range files {
		for call := range All[*ast.CallExpr](file) {
			for _, r := range p.Retried(call) {
				for _, param := range p.Reach(r.Arg).Params {
					if decl := p.Owner(param); decl != nil {
						fn := p.Info.Defs[decl.Name]
						i := slices.Index(slices.Collect(p.Signature(decl).Params().Variables()), param)
						found[fn] = append(found[fn], retriedParam{i, r.By})
					}
				}
			}
		}
	}
	for fn, params := range found {
		p.retries[fn] = params
	}
}

func (p *Package) export(pass *analysis.Pass) {
	for _, obj := range p.Declarations(pass.Pkg) {
		if !obj.Exported() {
			continue
		}
		var kinds []MarkKind
		for _, mark := range p.ReachOf(obj).Marks {
			if !slices.Contains(kinds, mark.MarkKind) {
				kinds = append(kinds, mark.MarkKind)
			}
		}
		if len(kinds) > 0 {
			pass.ExportObjectFact(obj, &marksFact{kinds})
		}
		if params := p.retries[obj]; len(params) > 0 {
			pass.ExportObjectFact(obj, &retriesFact{params})
		}
	}
}

// Declarations returns the functions, methods and package-level variables of pkg,
// in source order.
func (p *Package) Declarations(pkg *types.Package) (objects []types.Object) {
	for fn := range p.bodies {
		objects = append(objects, fn)
	}
	for _, name := range pkg.Scope().Names() {
		if v, ok := pkg.Scope().Lookup(name).(*types.Var); ok {
			objects = append(objects, v)
		}
	}
	slices.SortFunc(objects, func(a, b types.Object) int { return int(a.Pos() - b.Pos()) })
	return objects
}

// A Retried is an argument whose errors a retry library judges.
type Retried struct {
	Arg ast.Expr
	By  known.Library
}

// Retried returns the arguments of call whose errors go to a retry library,
// directly or through a wrapper.
func (p *Package) Retried(call *ast.CallExpr) (args []Retried) {
	fn, ok := typeutil.Callee(p.Info, call).(*types.Func)
	if !ok {
		return nil
	}
	lib := known.Of(fn)
	for i, arg := range call.Args {
		switch t := p.Info.TypeOf(arg); {
		case lib.Retries(fn.Name()) && givesError(t):
			args = append(args, Retried{arg, lib})
		case lib.IsOurs() && (givesError(t) || fn.Name() == "Seq" && i == 1 || fn.Name() == "Report" || fn.Name() == "Decide"):
			args = append(args, Retried{arg, known.Retry})
		}
		for _, param := range p.retries[fn] {
			if param.Index == i {
				args = append(args, Retried{arg, param.By})
			}
		}
	}
	return args
}

// givesError reports whether t is a function whose last result is an error.
func givesError(t types.Type) bool {
	sig, ok := t.Underlying().(*types.Signature)
	return ok && sig.Results().Len() > 0 && known.IsError(sig.Results().At(sig.Results().Len()-1).Type())
}
