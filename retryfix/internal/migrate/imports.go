package migrate

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// imports holds the changes to the imports of one file.
type imports struct {
	file  *ast.File
	added map[string]string // the name for each path
	peer  *types.PkgName    // another library's package, if it gives up the name retry
	alias string            // and its new name
}

// importsOf returns the imports of the file that holds n. It must be called for a
// file before any of its text is copied.
func (w *writer) importsOf(n ast.Node) *imports {
	file := w.file(n)
	if w.imports[file] != nil {
		return w.imports[file]
	}
	in := &imports{file: file, added: map[string]string{}}
	w.imports[file] = in
	if name, ok := w.Info.Scopes[file].Lookup("retry").(*types.PkgName); ok && known.Library(name.Imported().Path()).IsRewritten() {
		author := strings.Split(name.Imported().Path(), "/")[1]
		in.peer, in.alias = name, w.freeName(in, author, author+"retry")
		for _, use := range w.Uses(name) {
			w.replace(use, in.alias)
		}
	}
	return in
}

// packageName returns the name by which the code at n can use a package, and
// imports it if need be.
func (w *writer) packageName(n ast.Node, importPath, name string) string {
	in := w.importsOf(n)
	for _, spec := range in.file.Imports {
		if imported := w.Info.PkgNameOf(spec); imported != nil && imported.Imported().Path() == importPath && w.lookup(imported.Name(), n.Pos()) == imported {
			if imported == in.peer {
				return in.alias
			}
			return imported.Name()
		}
	}
	if in.added[importPath] == "" {
		in.added[importPath] = w.freeName(in, name, name+"pkg")
	}
	return in.added[importPath]
}

// freeName returns a name for an import that nothing in the file hides or clashes with.
func (w *writer) freeName(in *imports, name, otherwise string) string {
	taken := w.pass.Pkg.Scope().Lookup(name) != nil || slices.Contains(slices.Collect(maps.Values(in.added)), name)
	if obj := w.Info.Scopes[in.file].Lookup(name); obj != nil && obj != types.Object(in.peer) {
		taken = true
	}
	for id := range flow.All[*ast.Ident](in.file) {
		if obj := w.Info.Defs[id]; id.Name == name && obj != nil && obj.Parent() != nil && obj != types.Object(in.peer) {
			taken = true
		}
	}
	if taken {
		return w.freeName(in, otherwise, otherwise+"2")
	}
	return name
}

// writeImports adds what the new code needs, and removes what nothing uses any more.
func (w *writer) writeImports(in *imports) {
	var std, others []string
	for _, importPath := range slices.Sorted(maps.Keys(in.added)) {
		spec := strconv.Quote(importPath)
		if name := in.added[importPath]; name != path.Base(importPath) {
			spec = name + " " + spec
		}
		if isStandard(importPath) {
			std = append(std, spec)
		} else {
			others = append(others, spec)
		}
	}
	var lastStd, peer *ast.ImportSpec
	for _, spec := range in.file.Imports {
		if importPath, _ := strconv.Unquote(spec.Path.Value); isStandard(importPath) && importPath != "C" {
			lastStd = spec
		} else if known.Library(importPath).IsRewritten() {
			peer = spec
		}
	}
	if peer == nil { // the file only gives up a declaration
		return
	}
	if lastStd != nil && w.Parent(lastStd) == w.Parent(peer) && len(std) > 0 {
		w.insert(withComment(lastStd), strings.Join(std, "\n")+"\n")
	} else if len(std) > 0 {
		others = append(append(std, ""), others...)
	}
	for _, spec := range in.file.Imports {
		if name := w.Info.PkgNameOf(spec); name != nil && known.Library(name.Imported().Path()).IsRewritten() {
			if spec == peer {
				w.writePeerImport(in, spec, others)
			} else {
				w.writePeerImport(in, spec, nil)
			}
		}
	}
}

// writePeerImport puts specs in the place of another library's import, which
// follows them if it is still used.
func (w *writer) writePeerImport(in *imports, spec *ast.ImportSpec, specs []string) {
	name := w.Info.PkgNameOf(spec)
	used := name.Name() == "_"
	for id := range flow.All[*ast.Ident](in.file) {
		used = used || w.Info.Uses[id] != nil && w.Info.Uses[id].Pkg() == name.Imported() && w.Info.Uses[id].Parent() != nil && w.survives(span{id.Pos(), id.Pos() + 1})
	}
	if used && name == in.peer {
		specs = append(specs, in.alias+" "+spec.Path.Value)
	} else if used {
		specs = append(specs, w.source(spec))
	}
	decl := w.Parent(spec).(*ast.GenDecl)
	switch text := strings.Join(specs, "\n"); {
	case len(specs) == 0 && len(decl.Specs) == 1:
		w.replace(w.lines(spanOf(decl)), "")
	case len(specs) == 0:
		w.replace(w.lines(spanOf(spec)), "")
	case len(specs) > 1 && decl.Lparen == token.NoPos:
		w.replace(spec, "(\n"+text+"\n)")
	default:
		w.replace(spec, text)
	}
}

// withComment returns where an import begins, counting the comment above it.
func withComment(spec *ast.ImportSpec) token.Pos {
	if spec.Doc != nil {
		return spec.Doc.Pos()
	}
	return spec.Pos()
}

func isStandard(importPath string) bool {
	first, _, _ := strings.Cut(importPath, "/")
	return !strings.Contains(first, ".")
}
