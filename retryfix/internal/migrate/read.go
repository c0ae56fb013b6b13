package migrate

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// readCall gathers the settings of a call from its arguments.
func (s *site) readCall() {
	args := s.call.Args[1:]
	if !s.checkArguments(s.call) {
		return
	}
	switch s.lib {
	case known.Cenkalti4:
		if len(args) > 1 {
			s.setFunc(keyHook, args[1])
		}
		if len(args) > 2 && !s.IsNil(args[2]) {
			s.leave("it has a timer of its own; testing/synctest takes the place of one")
		}
		args = args[:1]
	case known.Cenkalti5:
		s.set(keyContext, s.op)
		s.op, args = args[0], args[1:]
	}
	for _, arg := range args {
		s.readExpr(arg)
	}
	s.checkHelper()
}

// checkArguments leaves the part, and returns false, for a call of the form f(g()).
func (p *part) checkArguments(call *ast.CallExpr) bool {
	for _, arg := range call.Args {
		if _, isTuple := p.Info.TypeOf(arg).(*types.Tuple); isTuple {
			p.leave("the arguments of %s are the results of another call; give them variables first", types.ExprString(call.Fun))
			return false
		}
	}
	return true
}

// readExpr gathers the settings in a schedule, an option or a list of options.
func (p *part) readExpr(e ast.Expr) {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		p.readVariable(e)
	case *ast.CompositeLit:
		p.readLiteral(e)
	case *ast.CallExpr:
		p.read[e] = true
		p.readCallExpr(e)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			p.readExpr(e.X)
			return
		}
		p.leaveUnknown(e)
	default:
		p.leaveUnknown(e)
	}
}

func (p *part) leaveUnknown(e ast.Expr) {
	if t := known.Named(p.Info.TypeOf(e)); t != nil && known.Of(t) != p.lib {
		p.leave("it has a schedule of its own, %s; retry.Backoff takes a function for that", t.Name())
	}
	p.leave("what %s holds is decided elsewhere; give it the type *retry.Policy by hand", types.ExprString(e))
}

func (p *part) readCallExpr(call *ast.CallExpr) {
	if p.Info.Types[call.Fun].IsType() {
		p.readExpr(call.Args[0])
		return
	}
	switch fn := typeutil.Callee(p.Info, call).(type) {
	case *types.Builtin:
		switch fn.Name() {
		case "append":
			for _, arg := range call.Args {
				p.readExpr(arg)
			}
		case "new":
			p.readLiteralOf(call, nil)
		case "make":
		default:
			p.leaveUnknown(call)
		}
	case *types.Func:
		switch {
		case !p.checkArguments(call):
		case known.Of(fn) != p.lib:
			p.readHelper(call, fn)
		case p.lib == known.Avast4:
			p.readAvast(fn.Name(), call.Args)
		default:
			p.readCenkalti(fn.Name(), call.Args)
		}
	default:
		p.leaveUnknown(call)
	}
}

func (p *part) readLiteral(lit *ast.CompositeLit) {
	if _, isList := p.Info.TypeOf(lit).Underlying().(*types.Slice); !isList {
		p.readLiteralOf(lit, lit)
		return
	}
	for _, option := range lit.Elts {
		p.readExpr(option)
	}
}

// setFunc records a callback, which may be nil.
func (p *part) setFunc(k key, e ast.Expr) {
	switch {
	case !p.IsNil(e):
		p.set(k, p.unconverted(e))
	case p.lib != known.Avast4: // avast ignores a nil one
		delete(p.settings, k)
	}
}

// unconverted returns e without a conversion to one of the library's types.
func (p *part) unconverted(e ast.Expr) ast.Expr {
	e = ast.Unparen(e)
	if call, ok := e.(*ast.CallExpr); ok && p.Info.Types[call.Fun].IsType() && known.Of(known.Named(p.Info.TypeOf(call))) == p.lib {
		return ast.Unparen(call.Args[0])
	}
	return e
}

// readHelper reads a function of this package that returns a schedule or a list
// of options. The function will return a *retry.Policy instead.
func (p *part) readHelper(call *ast.CallExpr, fn *types.Func) {
	decl, result := p.Decl(fn), p.Info.TypeOf(call)
	list, isList := result.(*types.Slice)
	if isList {
		result = list.Elem()
	}
	if decl == nil || decl.Body == nil || p.decl != nil || p.helper != nil || known.Of(known.Named(result)) != p.lib ||
		!isList && !strings.Contains(known.Named(result).Name(), "BackOff") {
		p.leaveUnknown(call)
		return
	}
	returns := flow.Returns(decl.Body)
	if len(returns) != 1 || len(returns[0].Results) != 1 || len(decl.Type.Results.List[0].Names) > 0 {
		p.leave("%s has more than one way to return; make it return a *retry.Policy by hand", fn.Name())
		return
	}
	if p.helpers[fn] == nil {
		h := p.newPart(p.lib, returns[0])
		h.decl, h.wholeList, h.variables = decl, isList, []types.Object{fn}
		h.readExpr(returns[0].Results[0])
		h.checkPrivate(fn)
		p.helpers[fn] = h
	}
	p.helper, p.helperCall = p.helpers[fn], call
	for id := range flow.All[*ast.Ident](call.Fun) {
		p.read[id] = true
	}
}

// checkPrivate leaves a helper whose type cannot be changed.
func (p *part) checkPrivate(fn *types.Func) {
	if fn.Exported() && fn.Pkg().Name() != "main" || p.others().mentions(fn) {
		p.leave("other code may rely on the type of %s; make it return a *retry.Policy by hand", fn.Name())
	}
	for _, obj := range p.Info.Defs {
		if method, ok := obj.(*types.Func); ok && method.Name() == fn.Name() && flow.IsAbstract(method) {
			p.leave("%s is also the method of an interface; make it return a *retry.Policy by hand", fn.Name())
		}
	}
}

// checkHelper takes the call's context from its helper, and leaves a call whose
// own settings cannot simply follow the helper's policy.
func (s *site) checkHelper() {
	h := s.helper
	if h == nil {
		return
	}
	for k := range s.settings {
		if k != keyContext && h.wholeList || h.settings[k] != nil {
			s.leave("both it and %s set options; gather them in one place first", h.decl.Name.Name)
		}
	}
	if s.shape != 0 || len(s.perError) > 0 {
		s.leave("both it and %s set options; gather them in one place first", h.decl.Name.Name)
	}
	if ctx := h.settings[keyContext]; ctx != nil {
		for i, arg := range s.helperCall.Args {
			if param := s.Param(h.decl, i); param == s.Object(ctx.expr) && !s.Reassigned(param) {
				s.set(keyContext, arg)
				return
			}
		}
		s.leave("%s chooses its context; make that a parameter first", h.decl.Name.Name)
	}
}
