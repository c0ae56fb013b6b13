package migrate

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// A variableSetting is one setting of the schedule in a variable.
type variableSetting struct {
	variable types.Object
	key      key
}

// readVariable reads what a variable holds at the place of id. Whether all its
// other uses are accounted for is checked later, once every call has been read.
func (p *part) readVariable(id *ast.Ident) {
	if p.IsNil(id) {
		return
	}
	v := p.Object(id)
	writes := p.Writes(v)
	decl, ok := declaration(writes)
	if !ok || !p.standsAlone(decl.At) {
		p.leaveUnknown(id)
		return
	}
	p.read[id] = true
	if !flow.IsLocal(v) {
		p.readGlobal(id, decl)
		return
	}
	p.variables = append(p.variables, v)
	p.own(decl.At)
	latest := decl
	for _, w := range writes {
		if w.Kind != flow.Assigned {
			continue
		}
		if w.At.End() < id.Pos() {
			latest = w
		} else if w.At.Pos() > id.Pos() && p.Repeats(id, decl.At) {
			p.leave("%s changes at %s", id.Name, p.where(w.At))
		}
	}
	p.readWrite(id, decl, latest)
	for _, use := range p.Uses(v) {
		if selector, ok := p.Parent(use).(*ast.SelectorExpr); ok && use.Pos() > latest.At.End() {
			p.readMember(selector, decl, latest)
		}
	}
}

func declaration(writes []flow.Write) (flow.Write, bool) {
	for _, w := range writes {
		if w.Kind == flow.Declared {
			return w, true
		}
	}
	return flow.Write{}, false
}

// standsAlone reports whether a declaration or assignment has one name and is a
// whole statement, so that it can be deleted.
func (p *part) standsAlone(n ast.Node) bool {
	if spec, ok := n.(*ast.ValueSpec); ok {
		stmt, _ := p.Statement(spec)
		return len(spec.Names) == 1 && (stmt == nil || stmt == p.Parent(p.Parent(spec)))
	}
	stmt, _ := p.Statement(n)
	assign, ok := n.(*ast.AssignStmt)
	return stmt == n && (!ok || len(assign.Lhs) == 1)
}

// follows reports whether a statement always runs after a declaration, once.
func (p *part) follows(n ast.Node, decl flow.Write) bool {
	first, _ := p.Statement(decl.At)
	return p.standsAlone(n) && p.Parent(n) == p.Parent(first)
}

func (p *part) own(n ast.Node) {
	if spec, ok := n.(*ast.ValueSpec); ok && len(p.Parent(spec).(*ast.GenDecl).Specs) == 1 {
		n = p.Parent(spec)
	}
	for _, owned := range p.owned {
		if owned == n {
			return
		}
	}
	p.owned = append(p.owned, n)
}

func (p *part) readWrite(id *ast.Ident, decl, w flow.Write) {
	assign, _ := w.At.(*ast.AssignStmt)
	switch {
	case w.Value == nil:
		if _, isList := p.Info.TypeOf(id).Underlying().(*types.Slice); !isList {
			p.readLiteralOf(id, nil)
		}
	case w == decl:
		p.readExpr(w.Value)
	case p.follows(w.At, decl):
		p.read[assign.Lhs[0]] = true
		p.own(assign)
		p.readExpr(w.Value)
	case !p.readOptionalCount(assign, decl):
		p.leave("%s is not always the same, because of %s; make it a *retry.Policy by hand", id.Name, p.where(w.At))
	}
}

// readOptionalCount reads b = backoff.WithMaxRetries(b, n) under a condition.
// The count becomes a variable, which starts at no limit.
func (p *part) readOptionalCount(assign *ast.AssignStmt, decl flow.Write) bool {
	v := p.Object(assign.Lhs[0])
	call, ok := assign.Rhs[0].(*ast.CallExpr)
	if !ok || !known.Calls(p.Info, call, p.lib, "WithMaxRetries") || p.Object(call.Args[0]) != v || !p.standsAlone(assign) || p.Repeats(assign, decl.At) {
		return false
	}
	p.readExpr(call.Args[0])
	if p.settings[keyRetries] != nil {
		return false
	}
	p.read[assign.Lhs[0]], p.read[call] = true, true
	p.settings[keyRetries] = fixedValue(keyRetries, longest)
	p.makeMutable(variableSetting{v, keyRetries}, decl).changes[assign] = call.Args[1]
	return true
}

// readMember reads b.Field or b.Method(), where latest gave b its schedule.
func (p *part) readMember(selector *ast.SelectorExpr, decl, latest flow.Write) {
	name, parent := selector.Sel.Name, p.Parent(selector)
	if p.Func(selector) != p.Func(decl.At) && (name == "Reset" || p.isWritten(selector)) {
		p.leave("%s changes while the call runs, at %s; retry.Progress restarts a schedule", types.ExprString(selector.X), p.where(selector))
		return
	}
	if stmt, ok := p.Parent(parent).(*ast.ExprStmt); ok && name == "Reset" && p.standsAlone(stmt) { // every call does that itself
		p.read[selector.X], p.read[parent] = true, true
		p.own(stmt)
		return
	}
	if _, isAlias := ast.Unparen(latest.Value).(*ast.Ident); isAlias || p.helper != nil {
		p.leave("%s changes a schedule that is made elsewhere, at %s", types.ExprString(selector.X), p.where(selector))
		return
	}
	k, isSetting := cenkaltiFields[name]
	setting := variableSetting{p.Object(selector.X), k}
	switch {
	case isSetting && p.needsVariable(setting.variable, name, decl):
		if latest == decl {
			p.read[selector.X] = true
			p.makeMutable(setting, decl).changes[selector] = nil
		}
	case p.isPlainSet(selector, decl) && selector.Pos() < p.anchor.Pos():
		p.read[selector.X] = true
		p.own(parent)
		p.setField(name, parent.(*ast.AssignStmt).Rhs[0])
	case p.isPlainSet(selector, decl) && p.Func(p.anchor) != p.Func(decl.At):
		p.leave("%s changes at %s", types.ExprString(selector.X), p.where(selector))
	}
}

func (p *part) isWritten(selector *ast.SelectorExpr) bool {
	for _, w := range p.Writes(p.Object(selector)) {
		if w.Kind != flow.Declared && w.At == p.Parent(selector) {
			return w.Value == nil || !flow.Within(selector, w.Value)
		}
	}
	return false
}

func (p *part) isPlainSet(selector *ast.SelectorExpr, decl flow.Write) bool {
	assign, ok := p.Parent(selector).(*ast.AssignStmt)
	return ok && assign.Tok == token.ASSIGN && assign.Lhs[0] == selector && p.follows(assign, decl)
}

// needsVariable reports whether a field of v is read, or set under a condition.
func (p *part) needsVariable(v types.Object, field string, decl flow.Write) bool {
	for _, use := range p.Uses(v) {
		if selector, ok := p.Parent(use).(*ast.SelectorExpr); ok && selector.Sel.Name == field && !p.isPlainSet(selector, decl) {
			return true
		}
	}
	return false
}

// makeMutable gives a setting a variable of its own, which starts at the
// setting's present value.
func (p *part) makeMutable(setting variableSetting, decl flow.Write) *value {
	if p.mutable[setting] == nil {
		initial := p.settings[setting.key]
		if initial == nil {
			initial = fixedValue(setting.key, 0)
		}
		p.mutable[setting] = &value{key: setting.key, bounds: anything(setting.key), initial: initial, home: decl.At, changes: map[ast.Node]ast.Expr{}}
	}
	p.settings[setting.key] = p.mutable[setting]
	return p.mutable[setting]
}

// readGlobal reads a package-level variable. Its settings are copied to the call.
func (p *part) readGlobal(id *ast.Ident, decl flow.Write) {
	v := p.Object(id)
	if decl.Value == nil || p.Reassigned(v) || p.others().assigns(v) {
		p.leaveUnknown(id)
		return
	}
	if !flow.IsFunc(v.Type()) { // a schedule or a list can be changed through any use
		if p.others().mentions(v) {
			p.leaveUnknown(id)
		}
		p.variables = append(p.variables, v)
	}
	if !v.Exported() {
		p.globals = append(p.globals, decl.At.(*ast.ValueSpec))
	}
	p.readExpr(decl.Value)
}
