package migrate

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// A module is an outline of the code around the package, read from disk and not
// type-checked. An analysis is shown only what its package imports, but a mark or
// a variable can as well be used by a package that imports this one.
type module struct {
	self     string              // this package's path
	packages map[string]*outline // by path; self holds only the files that the build leaves out
	err      error
}

// An outline is what one package does with names and retry libraries.
type outline struct {
	imports  map[string]bool
	mentions map[string]bool
	assigns  map[string]bool
	methods  map[string]bool
	calls    map[known.Library]bool   // it makes calls with the library
	marks    map[known.Library]string // a file with a mark that is not written inside a call
	exports  map[known.Library]bool   // such a mark is in an exported function that makes no call
}

func (p *planner) others() *module {
	if p.module == nil {
		p.module = &module{self: p.pass.Pkg.Path(), packages: map[string]*outline{}}
		built := map[string]bool{}
		for _, file := range p.pass.Files {
			built[p.pass.Fset.Position(file.Package).Filename] = true
		}
		p.module.err = p.module.read(filepath.Dir(p.pass.Fset.Position(p.pass.Files[0].Package).Filename), built)
	}
	return p.module
}

// read outlines the module that holds dir, with the modules nested in it.
func (m *module) read(dir string, built map[string]bool) error {
	root := dir
	for modulePath(root) == "" && filepath.Dir(root) != root {
		root = filepath.Dir(root)
	}
	if modulePath(root) == "" {
		root = dir
	}
	paths := map[string]string{}
	return filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		base := filepath.Base(name)
		switch {
		case err != nil: // the go command cannot build what cannot be read
		case entry.IsDir() && name != root && (base == "vendor" || base == "testdata" || base[0] == '.' || base[0] == '_'):
			return fs.SkipDir
		case entry.IsDir():
			if paths[name] = modulePath(name); paths[name] == "" {
				paths[name] = path.Join(paths[filepath.Dir(name)], base)
			}
		case strings.HasSuffix(base, ".go") && !built[name]:
			return m.add(paths[filepath.Dir(name)], name)
		}
		return nil
	})
}

// modulePath returns the path of the module whose go.mod is in dir, or "".
func modulePath(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	return modfile.ModulePath(text)
}

func (m *module) add(pkg, filename string) error {
	source, err := os.ReadFile(filename)
	if err != nil {
		return err
	}
	// What can be parsed of a broken file is outlined, so errors are of no use.
	file, _ := parser.ParseFile(token.NewFileSet(), filename, source, parser.ImportsOnly)
	if strings.HasSuffix(file.Name.Name, "_test") {
		pkg += "_test"
	}
	if m.packages[pkg] == nil {
		m.packages[pkg] = &outline{
			imports: map[string]bool{}, mentions: map[string]bool{}, assigns: map[string]bool{}, methods: map[string]bool{},
			calls: map[known.Library]bool{}, marks: map[known.Library]string{}, exports: map[known.Library]bool{},
		}
	}
	o, relevant := m.packages[pkg], pkg == m.self
	libraries := map[string]known.Library{}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		o.imports[imported] = true
		if lib := known.Library(imported); lib.IsRewritten() {
			libraries[importName(spec, lib)] = lib
		}
		relevant = relevant || imported == m.self
	}
	if relevant || len(libraries) > 0 {
		file, _ = parser.ParseFile(token.NewFileSet(), filename, source, parser.SkipObjectResolution)
		for _, decl := range file.Decls {
			o.addNames(decl)
			o.addMarks(decl, libraries, filepath.Base(filename))
		}
	}
	return nil
}

func importName(spec *ast.ImportSpec, lib known.Library) string {
	switch {
	case spec.Name != nil:
		return spec.Name.Name
	case lib.IsAvast():
		return "retry"
	default:
		return "backoff"
	}
}

func (o *outline) addNames(decl ast.Decl) {
	for n := range ast.Preorder(decl) {
		var targets []ast.Expr
		switch n := n.(type) {
		case *ast.Ident:
			o.mentions[n.Name] = true
		case *ast.FuncDecl:
			o.methods[n.Name.Name] = o.methods[n.Name.Name] || n.Recv != nil
		case *ast.AssignStmt:
			targets = n.Lhs
		case *ast.UnaryExpr:
			targets = []ast.Expr{n.X}
		}
		for _, target := range targets {
			o.assigns[lastName(target)] = true
		}
	}
}

func lastName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.SelectorExpr:
		return e.Sel.Name
	case *ast.Ident:
		return e.Name
	}
	return ""
}

func (o *outline) addMarks(decl ast.Decl, libraries map[string]known.Library, filename string) {
	library := func(e ast.Expr) known.Library {
		if selector, ok := e.(*ast.SelectorExpr); ok {
			return libraries[lastName(selector.X)]
		}
		return libraries["."]
	}
	var marked []known.Library
	makesCall := false
	ast.Inspect(decl, func(n ast.Node) bool {
		if call, ok := n.(*ast.CallExpr); ok {
			fun := call.Fun
			if index, ok := fun.(*ast.IndexExpr); ok {
				fun = index.X
			}
			if library(fun).Retries(lastName(fun)) {
				o.calls[library(fun)], makesCall = true, true
				return false
			}
		}
		if e, ok := n.(ast.Expr); ok && library(e).Marks(lastName(e)) {
			marked = append(marked, library(e))
		}
		return true
	})
	fn, isFunc := decl.(*ast.FuncDecl)
	for _, lib := range marked {
		o.marks[lib] = filename
		o.exports[lib] = o.exports[lib] || !makesCall && (!isFunc || fn.Name.IsExported())
	}
}

// find returns the first package for which match holds, or "".
func (m *module) find(match func(path string, o *outline) bool) string {
	for _, path := range slices.Sorted(maps.Keys(m.packages)) {
		if match(path, m.packages[path]) {
			return path
		}
	}
	return ""
}

// importers returns a package and all that import it, at any remove.
func (m *module) importers(of string) map[string]bool {
	found := map[string]bool{of: true}
	for queue := []string{of}; len(queue) > 0; queue = queue[1:] {
		for path, o := range m.packages {
			if !found[path] && o.imports[queue[0]] {
				found[path] = true
				queue = append(queue, path)
			}
		}
	}
	return found
}

// meets reports whether some program holds both this package and another.
func (m *module) meets(path string) bool {
	ours := m.importers(m.self)
	for importer := range m.importers(path) {
		if ours[importer] {
			return true
		}
	}
	return false
}

// sees reports whether a package can name obj.
func (m *module) sees(path string, obj types.Object) bool {
	return path == m.self || obj.Exported() && m.packages[path].imports[m.self]
}

// mentions reports whether code out of sight may use obj.
func (m *module) mentions(obj types.Object) bool {
	return m.find(func(path string, o *outline) bool { return m.sees(path, obj) && o.mentions[obj.Name()] }) != ""
}

// assigns reports whether code out of sight may change obj.
func (m *module) assigns(obj types.Object) bool {
	return m.find(func(path string, o *outline) bool { return m.sees(path, obj) && o.assigns[obj.Name()] }) != ""
}

// unbuiltMark returns a file of this package that makes marks and is not in the build, or "".
func (m *module) unbuiltMark(lib known.Library) string {
	if o := m.packages[m.self]; o != nil {
		return o.marks[lib]
	}
	return ""
}

// marker returns a package whose marks may be handed to this one, or "". If
// method is not empty, the package must declare a method of that name.
func (m *module) marker(lib known.Library, method string) string {
	importers := m.importers(m.self)
	return m.find(func(path string, o *outline) bool {
		if o.marks[lib] == "" || method != "" && !o.methods[method] {
			return false
		}
		return importers[path] || (o.exports[lib] || !o.calls[lib]) && m.meets(path)
	})
}

// consumer returns a package whose calls may get the mark that obj gives, or "".
func (m *module) consumer(mark flow.Mark, obj types.Object) string {
	return m.find(func(path string, o *outline) bool {
		if !o.calls[mark.Library] || !obj.Exported() && path != m.self {
			return false
		}
		return (o.mentions[obj.Name()] || !mark.Leaked && m.mentions(obj)) && m.meets(path)
	})
}
