package migrate

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// A writer makes the edits for a package.
type writer struct {
	editor
	imports map[*ast.File]*imports
	vars    map[*value]string     // the variables that values are saved in
	decls   map[ast.Node][]string // their declarations, by the statement that they replace or precede
	taken   map[ast.Node][]string // their names, by function
	copies  map[*value]int        // how often each value was written
	done    map[ast.Node]bool     // what several calls share, once it is written
	again   bool                  // a value has been found to need a variable
}

func newWriter(p *planner) *writer {
	return &writer{
		editor: editor{planner: p}, imports: map[*ast.File]*imports{}, vars: map[*value]string{},
		decls: map[ast.Node][]string{}, taken: map[ast.Node][]string{}, copies: map[*value]int{}, done: map[ast.Node]bool{},
	}
}

// once reports whether n has yet to be written, and notes that it now is.
func (w *writer) once(n ast.Node) bool {
	done := w.done[n]
	w.done[n] = true
	return !done
}

func (w *writer) write(sites []*site) {
	for _, s := range sites {
		for _, part := range s.parts() {
			w.importsOf(part.anchor)
		}
		for _, mark := range s.reach.Marks {
			if name := w.Reference(mark.At); w.once(name) {
				dot := "."
				if selector := asSelector(name); selector != nil { // a comment may follow the dot
					dot = w.source(span{selector.X.End(), selector.Sel.Pos()})
				}
				w.replace(name, w.packageName(name, string(known.Retry), "retry")+dot+"Stop")
			}
		}
	}
	for _, s := range sites {
		for _, part := range s.parts() {
			w.forPart(part).declareMutable()
		}
	}
	for _, s := range sites {
		if s.helper != nil && w.once(s.helper.anchor) {
			w.forPart(s.helper).writeHelper()
		}
	}
	for _, s := range sites {
		w.forPart(s.part).writeCall(s)
	}
	w.deleteGlobals(sites)
	for v, copies := range w.copies {
		if copies > 1 && !v.saved && v.expr != nil && !w.isPure(v.expr) {
			v.saved, w.again = true, true
		}
	}
	for _, s := range sites {
		for _, part := range s.parts() {
			w.checkDropped(part)
		}
	}
	for _, file := range w.pass.Files {
		if in := w.imports[file]; in != nil {
			w.writeImports(in)
		}
	}
}

// deleteGlobals removes the private package-level variables that held settings
// and have no use left.
func (w *writer) deleteGlobals(sites []*site) {
	for _, obj := range slices.Backward(w.Declarations(w.pass.Pkg)) {
		decl, ok := declaration(w.Writes(obj))
		uses := w.Uses(obj)
		if !ok || obj.Exported() || len(uses) == 0 || ast.IsGenerated(w.file(decl.At)) || slices.ContainsFunc(uses, func(use *ast.Ident) bool {
			return w.survives(use) || !slices.ContainsFunc(sites, func(s *site) bool { return s.options().read[use] || s.read[use] })
		}) || w.others().mentions(obj) {
			continue
		}
		spec := decl.At.(*ast.ValueSpec)
		group := w.Parent(spec).(*ast.GenDecl)
		w.importsOf(spec)
		w.done[spec] = true
		if !slices.ContainsFunc(group.Specs, func(s ast.Spec) bool { return !w.done[s] }) {
			w.replace(w.lines(spanOf(group)), "")
		}
		w.replace(w.globalRegion(spec), "")
	}
}

// globalRegion returns the lines of a package-level variable and its comments.
func (w *writer) globalRegion(spec *ast.ValueSpec) span {
	s, doc := spanOf(spec), spec.Doc
	if group := w.Parent(spec).(*ast.GenDecl); !group.Lparen.IsValid() {
		s, doc = spanOf(group), group.Doc
	}
	if doc != nil {
		s.pos = doc.Pos()
	}
	return w.lines(s)
}

// checkDropped leaves a part whose rewrite would drop a call that may have an
// effect, or the last use of a variable.
func (w *writer) checkDropped(p *part) {
	if w.again {
		return
	}
	for _, region := range append([]ast.Node{p.anchor}, p.owned...) {
		for n := range ast.Preorder(region) {
			switch n := n.(type) {
			case *ast.CallExpr:
				lib, _ := known.Callee(w.Info, n)
				if !lib.IsPeer() && !p.read[n] && !w.isPure(n) && !w.survives(span{n.Lparen, n.Lparen + 1}) {
					p.leave("the rewrite has no use for %s, which may have an effect", types.ExprString(n))
				}
			case *ast.Ident:
				v, ok := w.Info.Uses[n].(*types.Var)
				if ok && v.Kind() == types.LocalVar && !slices.ContainsFunc(w.Uses(v), w.isRead) && !w.holdsSettings(v) {
					p.leave("the rewrite has no use for %s, which would be left unused", n.Name)
				}
			}
		}
	}
}

// holdsSettings reports whether the rewrite of some call deletes the variable v.
func (w *writer) holdsSettings(v types.Object) bool {
	return slices.ContainsFunc(w.remaining(), func(s *site) bool {
		return slices.ContainsFunc(s.parts(), func(p *part) bool { return slices.Contains(p.variables, v) })
	})
}

// isRead reports whether a variable is still read at use after the edits.
func (w *writer) isRead(use *ast.Ident) bool {
	assign, ok := w.Parent(use).(*ast.AssignStmt)
	return w.survives(use) && (!ok || use.Pos() > assign.TokPos)
}

// A partWriter writes the options of one part.
type partWriter struct {
	*part
	*writer
	*planner          // which both of those embed
	notes    []string // comments for the line of options that is being made
}

func (w *writer) forPart(p *part) *partWriter {
	return &partWriter{part: p, writer: w, planner: w.planner}
}

// qualified returns the text for a name in a package.
func (w *partWriter) qualified(importPath, name string) string {
	return w.packageName(w.anchor, importPath, importPath[strings.LastIndex(importPath, "/")+1:]) + "." + name
}

func (w *partWriter) ours(name string) string { return w.qualified(string(known.Retry), name) }

// option returns the text of a call of one of our functions.
func (w *partWriter) option(name string, args ...string) string {
	return w.ours(name) + "(" + strings.Join(args, ", ") + ")"
}

// builtin returns name, and leaves the part if that means something else there.
func (w *partWriter) builtin(name string) string {
	if w.lookup(name, w.anchor.Pos()) != types.Universe.Lookup(name) {
		w.leave("the rewrite needs Go's own %s, and that name means something else here", name)
	}
	return name
}

// reserve leaves the part if one of the settings uses a name that the new code declares.
func (w *partWriter) reserve(name string, keys ...key) {
	for _, k := range keys {
		if v := w.settings[k]; v != nil && v.expr != nil && hasName(v.expr, name) {
			w.leave("the rewrite needs the name %s, which is in use", name)
		}
	}
}

func hasName(n ast.Node, name string) bool {
	for id := range flow.All[*ast.Ident](n) {
		if id.Name == name {
			return true
		}
	}
	return false
}

// unusedName returns base, with a number if that is needed for inUse not to hold.
func unusedName(base string, inUse func(string) bool) string {
	name := base
	for i := 2; inUse(name); i++ {
		name = base + strconv.Itoa(i)
	}
	return name
}

// newVariable returns a name that the function around the anchor does not use.
func (w *partWriter) newVariable(base string) string {
	fn := flow.Enclosing[ast.Decl](w.Index, w.anchor)
	if decl := flow.Enclosing[*ast.FuncDecl](w.Index, w.anchor); decl != nil {
		fn = decl
	}
	name := unusedName(base, func(name string) bool {
		for id := range flow.All[*ast.Ident](fn) {
			if id.Name == name && w.Reference(id) == id {
				return true
			}
		}
		return slices.Contains(w.taken[fn], name) || w.lookup(name, w.anchor.Pos()) != nil
	})
	w.taken[fn] = append(w.taken[fn], name)
	for jump := range flow.All[*ast.BranchStmt](fn) {
		if jump.Tok == token.GOTO {
			w.leave("the rewrite needs a new variable, which a goto may not jump over")
		}
	}
	return name
}
