package migrate

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// text returns the text that stands for v in the new options.
func (w *partWriter) text(v *value) string {
	if v.expr != nil && !v.saved && !w.canMove(v.expr) {
		v.saved, w.again = true, true
	}
	w.copies[v]++
	if v.saved || v.initial != nil {
		return w.variable(v)
	}
	return w.moved(v.expr)
}

// moved returns the text of e for use at the anchor, which may be in another file.
func (w *partWriter) moved(e ast.Node, extra ...edit) string {
	if flow.Within(e, w.anchor) {
		return w.copy(e, extra...)
	}
	for id := range flow.All[*ast.Ident](e) {
		if name, ok := w.Info.Uses[id].(*types.PkgName); ok && !known.Library(name.Imported().Path()).IsPeer() {
			extra = append(extra, edit{spanOf(id), w.packageName(w.anchor, name.Imported().Path(), name.Name())})
		} else if ok && w.file(e) != w.file(w.anchor) {
			w.leave("its setting at %s needs %s", w.where(e), w.lib.Short())
		}
	}
	if slices.ContainsFunc(w.sites, func(s *site) bool { return flow.Within(s.call, e) }) {
		w.leave("its callback at %s makes a call of its own; give it a name first", w.where(e))
	}
	if ast.IsGenerated(w.file(e)) {
		w.leave("its setting at %s is in a generated file", w.where(e))
	}
	return w.copy(e, extra...)
}

// declareMutable writes the variables for the settings that the code reads or
// changes. It comes first, since that code may be inside any call.
func (w *partWriter) declareMutable() {
	for _, k := range slices.Sorted(maps.Keys(w.settings)) {
		if v := w.settings[k]; v.initial != nil {
			w.variable(v)
		}
	}
}

// variable returns the name of a variable that holds v, and declares it.
func (w *partWriter) variable(v *value) string {
	if name, ok := w.vars[v]; ok {
		return name
	}
	name := w.newVariable(string(v.key))
	w.vars[v] = name
	if v.initial == nil {
		w.declare(v.expr, w.declaration(name, v))
		return name
	}
	w.declare(v.home, w.declaration(name, v.initial))
	for n, to := range v.changes {
		if to == nil {
			w.replace(n, name)
		} else {
			w.replace(n, name+" = "+w.copy(to))
		}
	}
	return name
}

// declaration returns a statement that declares name with the value and type of v.
func (w *partWriter) declaration(name string, v *value) string {
	if v.expr != nil && w.Info.Types[v.expr].Value == nil {
		return name + " := " + w.copy(v.expr)
	}
	n := w.numberOf(v)
	if !n.plain {
		n.text = func() string { return w.copy(v.expr) }
	} else {
		n = w.literal(v.key, v.lo)
	}
	switch {
	case v.key == keyRetries:
		return name + " := uint64(" + n.text() + ")"
	case v.key.isCount():
		return name + " := uint(" + n.text() + ")"
	case v.key.isFraction() && n.plain:
		return name + " := " + formatFloat(n.lo)
	case v.key.isFraction():
		return name + " := float64(" + n.text() + ")"
	case n.plain && n.lo != 0 && n.lo != longest:
		return name + " := " + n.text()
	default:
		return name + " := " + w.qualified("time", "Duration") + "(" + n.text() + ")"
	}
}

// declare puts a declaration where n is evaluated: in place of the statement
// that is deleted, or before the anchor's.
func (w *partWriter) declare(n ast.Node, declaration string) {
	stmt, _ := w.Statement(n)
	e, isExpr := n.(ast.Expr)
	switch {
	case stmt == nil:
		w.leave("its setting at %s is computed once, outside any function; make that a *retry.Policy by hand", w.where(n))
	case !flow.Within(n, w.anchor):
		if group := flow.Enclosing[*ast.GenDecl](w.Index, n); group != nil && flow.Within(group, stmt) && len(group.Specs) > 1 {
			w.leave("its setting at %s is in a group of declarations; declare it alone first", w.where(n))
		}
		w.decls[stmt] = append(w.decls[stmt], declaration)
	case isExpr && w.resolves(e, stmt.Pos()) && (w.runsFirst(w.anchor) || isFuncLit(e)):
		w.insert(stmt.Pos(), declaration+"\n")
	default:
		w.leave("its argument at %s needs a variable of its own; give it one first", w.where(n))
	}
}

func isFuncLit(e ast.Expr) bool {
	_, ok := e.(*ast.FuncLit)
	return ok
}

// deleteStatements removes the statements that built the settings.
func (w *partWriter) deleteStatements() {
	for _, v := range w.settings {
		if v.initial != nil && w.copies[v] == 0 {
			w.leave("the code reads or changes a setting that has no effect, at %s", w.where(v.home))
		}
	}
	for _, n := range w.owned {
		stmt, _ := w.Statement(n)
		region := w.region(n)
		text := strings.Join(w.decls[stmt], "\n")
		if text != "" && region.end > n.End() {
			text += "\n"
		}
		w.edits = slices.DeleteFunc(w.edits, func(x edit) bool { return x.span == region }) // from an earlier call
		w.replace(region, text)
	}
}

// region returns the text that goes with a deleted statement: its lines, and the
// comment just above. The comment above the first one stays, as it is likely to be
// about the whole call.
func (w *partWriter) region(n ast.Node) span {
	s := spanOf(n)
	first := !slices.ContainsFunc(w.owned, func(other ast.Node) bool { return other.Pos() < n.Pos() })
	for _, group := range w.file(n).Comments {
		if !first && w.line(group.End())+1 == w.line(n.Pos()) && w.lines(spanOf(group)) != spanOf(group) {
			s.pos = group.Pos()
		}
	}
	whole := w.lines(s)
	if whole == s {
		return s
	}
	// Take the blank line that follows too, where it would open a block or part a comment from the call.
	start, opensBlock := w.runStart(n)
	file := w.pass.Fset.File(start)
	above := strings.TrimSpace(w.source(span{file.LineStart(max(1, w.line(start)-1)), w.lines(span{start, n.End()}).pos}))
	if next := w.lines(span{whole.end, whole.end}); strings.TrimSpace(w.source(next)) == "" && (opensBlock || strings.HasPrefix(above, "//")) {
		whole.end = next.end
	}
	return whole
}

// runStart returns where the unbroken run of deleted statements that ends in n
// begins, and whether that is the start of a block or a case.
func (w *partWriter) runStart(n ast.Node) (start token.Pos, opensBlock bool) {
	stmt, list := w.Statement(n)
	i := slices.Index(list, stmt)
	for i > 0 && slices.ContainsFunc(w.owned, func(o ast.Node) bool { return o.Pos() == list[i-1].Pos() }) {
		i--
	}
	return list[i].Pos(), i == 0
}
