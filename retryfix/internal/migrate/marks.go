package migrate

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// checkMarks leaves a call that a mark can reach which retry.Stop cannot replace.
// Left in place, that mark would be retried.
func (p *planner) checkMarks(s *site) {
	for _, mark := range s.reach.Marks {
		at, call := p.where(mark.At), p.CallOf(mark.At)
		switch {
		case mark.Foreign != nil:
			s.leave("%s.%s may return a %s mark, and marks in another package are not rewritten", mark.Foreign.Pkg().Name(), mark.Foreign.Name(), mark.Name)
		case mark.Library != s.lib:
			s.leave("the mark at %s is of another library, %s", at, mark.Library.Short())
		case mark.IsHint():
			s.leave("the %s at %s replaces the wait and restarts the schedule, while retry.After only lengthens the wait", mark.Name, at)
		case mark.Leaked:
			s.leave("the mark at %s ends an inner call and this one too; retry.Permanent does that", at)
		case call == nil:
			s.leave("the mark at %s is not a plain call; make it one first", at)
		case ast.IsGenerated(p.file(mark.At)):
			s.leave("the mark at %s is in a generated file", at)
		case s.lib == known.Avast4 && p.IsNil(call.Args[0]):
			s.leave("the mark at %s makes an error of nil, and retry.Stop does not", at)
		case s.lib == known.Avast4 && s.options().settings[keyCondition] != nil && !s.options().attempts().is(0) && s.options().markTest() == nil:
			s.leave("its RetryIf overrides the mark at %s, and retry.If would not", at)
		}
	}
	if s.why() == "" {
		p.checkCallers(s)
	}
}

// markTest returns the "retry.IsRecoverable(err) && rest" that is all of the
// part's RetryIf function, or nil.
func (p *part) markTest() *ast.BinaryExpr {
	condition := p.settings[keyCondition]
	if condition == nil {
		return nil
	}
	lit, ok := condition.expr.(*ast.FuncLit)
	if !ok || len(lit.Body.List) != 1 {
		return nil
	}
	var and *ast.BinaryExpr
	if stmt, ok := lit.Body.List[0].(*ast.ReturnStmt); ok && len(stmt.Results) == 1 {
		for e := stmt.Results[0]; ; e = and.X {
			next, ok := e.(*ast.BinaryExpr)
			if !ok || next.Op != token.LAND {
				break
			}
			and = next
		}
	}
	if and == nil || !known.Calls(p.Info, and.X, p.lib, "IsRecoverable") {
		return nil
	}
	return and
}

// checkCallers leaves a call whose function may be, or call, code with marks that
// is out of sight: in a package that imports this one, or in a file of this one
// that the build leaves out.
func (p *planner) checkCallers(s *site) {
	if file := p.others().unbuiltMark(s.lib); file != "" {
		s.leave("%s is not in this build, and makes marks that may reach it", file)
	}
	supplied := slices.ContainsFunc(s.reach.Fields, func(v *types.Var) bool { return v.Exported() && v.Pkg() == p.pass.Pkg })
	for _, param := range s.reach.Params {
		decl := p.Owner(param)
		if decl == nil || !decl.Name.IsExported() {
			continue
		}
		supplied = true
		if doc := decl.Doc.Text(); known.Of(known.Named(param.Type())) == s.lib || strings.Contains(doc, "Permanent") || strings.Contains(doc, "Unrecoverable") {
			s.leave("%s invites its callers to use marks, and marks in another package are not rewritten", decl.Name.Name)
		}
	}
	if pkg := p.others().marker(s.lib, ""); supplied && pkg != "" {
		s.leave("other packages supply its function, and %s makes marks, which would be retried", pkg)
	}
	for _, method := range s.reach.Methods {
		if pkg := p.others().marker(s.lib, method.Name()); pkg != "" {
			s.leave("it calls %s through an interface, and %s has such a method and makes marks, which would be retried", method.Name(), pkg)
		}
	}
}

// checkStrayMarks leaves a library's calls if the package makes a mark that is not
// seen to reach any call. It may get there through other code, as the error of an
// io.Reader does through io.Copy, and would then be retried.
func (p *planner) checkStrayMarks() {
	reached := map[*ast.Ident]bool{}
	for _, file := range p.pass.Files {
		for call := range flow.All[*ast.CallExpr](file) {
			for _, r := range p.Retried(call) {
				for _, mark := range p.Reach(r.Arg).Marks {
					reached[mark.At] = true
				}
			}
		}
	}
	for _, file := range p.pass.Files {
		for id := range flow.All[*ast.Ident](file) {
			if !p.MakesMark(id) || p.IsEmptyLiteral(id) || reached[id] || known.Ignored(p.pass, id.Pos()) {
				continue
			}
			for _, s := range p.sites {
				if s.lib == known.Of(p.Object(id)) {
					s.leave("retryfix cannot tell where the mark at %s goes; if it reaches no call of this package, put //retryfix:ignore on it", p.where(id))
				}
			}
		}
	}
}

// pinMarks leaves the calls whose marks are also needed by code that stays.
func (p *planner) pinMarks() {
	for _, file := range p.pass.Files {
		for id := range flow.All[*ast.Ident](file) {
			p.pinForName(id)
		}
		for call := range flow.All[*ast.CallExpr](file) {
			if fn := p.Object(call.Fun); fn != nil && fn.Pkg() != p.pass.Pkg && !known.Of(fn).IsRewritten() {
				for _, r := range p.Retried(call) {
					p.pin(p.Reach(r.Arg).Marks, "also go to "+fn.Name()+" at "+p.where(call))
				}
			}
		}
	}
	for _, obj := range p.Declarations(p.pass.Pkg) {
		marks := p.ReachOf(obj).Marks
		for i, mark := range marks {
			if pkg := p.others().consumer(mark, obj); pkg != "" {
				p.pin(marks[i:i+1], "also go through "+obj.Name()+" to "+pkg+", which may need them")
			}
		}
	}
}

// pinForName leaves the calls whose marks id may see, if it looks for marks or
// takes a retry function as a value.
func (p *planner) pinForName(id *ast.Ident) {
	obj := p.Info.Uses[id]
	lib := known.Of(obj)
	_, isFunc := obj.(*types.Func)
	if !lib.IsRewritten() || id.Name != "PermanentError" && id.Name != "IsRecoverable" && (!isFunc || !lib.Retries(id.Name) || p.CallOf(id) != nil) {
		return
	}
	for _, s := range p.sites {
		if test := s.options().markTest(); s.options().read[p.Reference(id)] || test != nil && flow.Within(id, test.X) {
			return
		}
	}
	marks, complete := p.marksIn(flow.Enclosing[*ast.FuncDecl](p.Index, id))
	for _, s := range p.sites {
		if s.lib == lib && len(s.reach.Marks) > 0 && (!complete || lib.Retries(id.Name) || sharesMark(s.reach.Marks, marks)) {
			s.leave("its marks may be needed by the %s at %s", id.Name, p.where(id))
		}
	}
}

// marksIn returns the marks that the errors in a function may have, or false if it
// is given errors from out of sight, as a callback is.
func (p *planner) marksIn(decl *ast.FuncDecl) (marks []flow.Mark, complete bool) {
	if decl == nil {
		return nil, false
	}
	for e := range flow.All[ast.Expr](decl) {
		if given := p.Info.Types[e]; given.IsValue() && known.IsError(given.Type) {
			if v, ok := p.Object(e).(*types.Var); ok && v.Kind() == types.ParamVar && len(p.Writes(v)) == 0 {
				return nil, false
			}
			marks = append(marks, p.Reach(e).Marks...)
		}
	}
	return marks, true
}

func (p *planner) pin(marks []flow.Mark, why string) {
	for _, s := range p.sites {
		if sharesMark(s.reach.Marks, marks) {
			s.leave("its marks %s", why)
		}
	}
}

func sharesMark(a, b []flow.Mark) bool {
	return slices.ContainsFunc(a, func(x flow.Mark) bool {
		return slices.ContainsFunc(b, func(y flow.Mark) bool { return x.At == y.At })
	})
}

// leaveTied leaves the calls that share a mark, a variable or a helper with code
// that stays, and reports whether there were any.
func (p *planner) leaveTied() bool {
	remaining := p.remaining()
	for _, s := range remaining {
		for _, other := range p.sites {
			if other.why() != "" && sharesMark(s.reach.Marks, other.reach.Marks) {
				s.leave("it shares a mark with the call at %s, which is not rewritten", p.where(other.call))
			}
		}
		for _, part := range s.parts() {
			for _, v := range part.variables {
				// A package-level variable can stay for the calls that are left.
				readers := remaining
				if v, ok := v.(*types.Var); ok && !flow.IsLocal(v) {
					readers = p.sites
				}
				for _, use := range p.Uses(v) {
					if !slices.ContainsFunc(readers, func(r *site) bool { return r.read[use] || r.helper != nil && r.helper.read[use] }) {
						s.leave("%s is also used at %s", v.Name(), p.where(use))
					}
				}
			}
		}
	}
	return len(p.remaining()) < len(remaining)
}
