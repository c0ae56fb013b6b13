package migrate

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// resultType returns the type of the call's value, or nil if it gives only an error.
func (w *partWriter) resultType(s *site) types.Type {
	if results, ok := w.Info.TypeOf(s.call).(*types.Tuple); ok {
		return results.At(0).Type()
	}
	return nil
}

// operation returns the call's function, as one that takes a context.
func (w *partWriter) operation(s *site) string {
	op := w.unconverted(s.op)
	if lit, ok := op.(*ast.FuncLit); ok {
		w.addContext(lit)
		return w.copy(lit)
	}
	if lit, ok := w.Resolve(op).(*ast.FuncLit); ok && w.isOnlyRetried(op, lit) {
		if w.once(lit) {
			w.addContext(lit)
		}
		return w.copy(op)
	}
	results := "error"
	if t := w.resultType(s); t != nil {
		results = "(" + w.typeText(t) + ", error)"
	}
	return "func(" + w.qualified("context", "Context") + ") " + results + " { return " + w.callee(w.valueOf(keyOperation, op)) + "() }"
}

// isOnlyRetried reports whether op is a variable that is declared as lit, with no
// type of its own, and that only rewritten calls use.
func (w *partWriter) isOnlyRetried(op ast.Expr, lit *ast.FuncLit) bool {
	v := w.Object(op)
	spec, isSpec := w.Parent(lit).(*ast.ValueSpec)
	if !flow.IsLocal(v) || ast.Unparen(w.Writes(v)[0].Value) != lit || isSpec && spec.Type != nil {
		return false
	}
	remaining := w.remaining()
	return !slices.ContainsFunc(w.Uses(v), func(use *ast.Ident) bool {
		return !slices.ContainsFunc(remaining, func(s *site) bool { return s.op == use })
	})
}

// addContext gives a function a context parameter. Where the function uses the
// call's context, the parameter takes over its name.
func (w *partWriter) addContext(lit *ast.FuncLit) {
	param := w.packageName(lit, "context", "context") + ".Context"
	if v := w.settings[keyContext]; v != nil {
		ctx := w.Object(v.expr)
		if flow.IsLocal(ctx) && known.IsType(ctx.Type(), "context", "Context") && w.Mentions(lit, ctx) && flow.Within(lit, w.anchor) &&
			w.isSteady(v.expr) && w.Info.Scopes[lit.Type].Lookup(ctx.Name()) == nil {
			param = ctx.Name() + " " + param
		}
	}
	w.insert(lit.Type.Params.Closing, param)
}

// callee returns the text by which a new closure calls v. What is computed, or can
// change during the call, is put in a variable first.
func (w *partWriter) callee(v *value) string {
	_, later := w.Parent(w.anchor).(*ast.GoStmt)
	if _, deferred := w.Parent(w.anchor).(*ast.DeferStmt); deferred {
		later = true
	}
	if !v.saved && (!w.isPure(v.expr) || w.mayChangeDuringCall(v.expr) || later && !w.isSteady(v.expr)) {
		v.saved, w.again = true, true
	}
	if _, isStar := v.expr.(*ast.StarExpr); isStar && !v.saved {
		return "(" + w.text(v) + ")"
	}
	return w.text(v)
}

// mayChangeDuringCall reports whether e names a field or a package-level variable
// that is assigned anywhere, or a local one that a function literal assigns.
func (w *partWriter) mayChangeDuringCall(e ast.Expr) bool {
	return w.names(e, func(obj types.Object) bool {
		return slices.ContainsFunc(w.Writes(obj), func(write flow.Write) bool {
			return write.Kind == flow.Assigned && (!flow.IsLocal(obj) || w.Func(write.At).Pos() > obj.Pos())
		})
	})
}

// mayBeNil reports whether a callback is anything but a function that is in sight.
func (w *partWriter) mayBeNil(v *value) bool {
	e := w.Resolve(v.expr)
	_, isFunc := w.Object(e).(*types.Func)
	return !isFunc && !isFuncLit(e)
}

func (w *partWriter) condition() []string {
	v := w.settings[keyCondition]
	if v == nil {
		return nil
	}
	if test := w.markTest(); test != nil && w.once(test) { // retry.If never overrides a mark
		dropped := span{test.Pos(), test.Y.Pos()}
		w.replace(dropped, "")
		for _, group := range w.file(test).Comments {
			if flow.Within(group, dropped) {
				w.insert(flow.Enclosing[*ast.ReturnStmt](w.Index, test).Pos(), w.source(group)+"\n")
			}
		}
	}
	if !w.mayBeNil(v) {
		return []string{w.option("If", w.text(v))}
	}
	cond := w.callee(v)
	err := unusedName("err", func(name string) bool { return hasName(v.expr, name) })
	return []string{w.option("If", "func("+err+" error) bool { return "+cond+" == nil || "+cond+"("+err+") }")}
}

// hooks returns the options that run the call's notify or OnRetry function.
func (w *partWriter) hooks() []string {
	v := w.settings[keyHook]
	if v == nil {
		return nil
	}
	e := unusedName("e", func(name string) bool { return hasName(v.expr, name) })
	head := "func(_ " + w.qualified("context", "Context") + ", " + e + " " + w.ours("Event") + ") "
	args := []string{e + ".Err", e + ".Delay"}
	if w.lib == known.Avast4 {
		args = []string{w.builtin("uint") + "(" + e + ".Attempt-1)", e + ".Err"}
		if w.before("v4.6.0") && w.attempts().is(0) {
			args[0] = "uint(" + e + ".Attempt)"
		}
	}
	runsAfterLast := w.lib == known.Avast4 && !w.attempts().is(0)
	if lit, ok := v.expr.(*ast.FuncLit); ok && !v.saved {
		if renames, ok := w.renameParams(lit, args); ok && !runsAfterLast && w.canMove(lit) {
			return []string{w.option("OnRetry", head+w.moved(lit.Body, renames...))}
		}
		v.saved, w.again = true, true
	}
	hook := w.callee(v)
	call := func(condition string, args ...string) string {
		text := hook + "(" + strings.Join(args, ", ") + ")"
		if w.mayBeNil(v) {
			condition = strings.TrimPrefix(condition+" && "+hook+" != nil", " && ")
		}
		if condition == "" {
			return head + "{ " + text + " }"
		}
		return head + "{\nif " + condition + " {\n" + text + "\n}\n}"
	}
	options := []string{w.option("OnRetry", call("", args...))}
	if runsAfterLast {
		end := unusedName("end", func(name string) bool { return hasName(v.expr, name) })
		gaveUp := end + ", ok := " + e + ".Err.(*" + w.ours("Error") + "); ok && " + end + ".Reason == " + w.ours("ErrMaxRetries")
		if w.endsEarly() { // then the error may be an inner call's
			gaveUp += " && " + end + ".Attempts == " + e + ".Attempt"
		}
		if hook == "ok" || strings.HasPrefix(hook, "ok.") {
			w.leave("the rewrite needs the name ok, which is in use")
		}
		options = append(options, "// OnRetry does not run after the last attempt.\n"+w.option("OnDone", call(gaveUp, args[0], end+".Last")))
	}
	return options
}

// endsEarly reports whether a condition or a mark can end a call of the part.
func (w *partWriter) endsEarly() bool {
	return w.settings[keyCondition] != nil || slices.ContainsFunc(w.sites, func(s *site) bool { return s.options() == w.part && len(s.reach.Marks) > 0 })
}

// renameParams returns edits that put args in the place of lit's parameters, or
// false if lit changes one.
func (w *partWriter) renameParams(lit *ast.FuncLit, args []string) (edits []edit, ok bool) {
	for i, arg := range args {
		param := w.Param(lit, i)
		if w.Reassigned(param) {
			return nil, false
		}
		for _, use := range w.Uses(param) {
			edits = append(edits, edit{spanOf(use), arg})
		}
	}
	return edits, true
}

// typeText returns the text for t at the anchor.
func (w *partWriter) typeText(t types.Type) string {
	if obj := known.Named(t); obj != nil && obj.Pkg() != nil && obj.Pkg() != w.pass.Pkg && !obj.Exported() {
		w.leave("the type of its value, %s, cannot be named here", obj.Name())
	}
	return types.TypeString(t, func(pkg *types.Package) string {
		if pkg == w.pass.Pkg {
			return ""
		}
		if before, _, internal := strings.Cut(pkg.Path()+"/", "/internal/"); internal && !strings.HasPrefix(w.pass.Pkg.Path(), before) {
			w.leave("the type of its value cannot be named here")
		}
		return w.packageName(w.anchor, pkg.Path(), pkg.Name())
	})
}
