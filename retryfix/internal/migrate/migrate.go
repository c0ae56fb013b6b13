// Package migrate rewrites the calls of other retry libraries.
//
// It works in three steps. It reads each call's settings out of the options,
// variables and functions that hold them. It leaves the calls whose behaviour a
// rewrite would change, and those tied to them. It then writes the rest.
package migrate

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"

	"golang.org/x/mod/semver"
	"golang.org/x/tools/go/analysis"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// Analyzer rewrites calls, and says why it leaves those that it cannot rewrite.
var Analyzer = &analysis.Analyzer{
	Name:     "migrate",
	Doc:      "rewrite calls of cenkalti/backoff v4 and v5 and avast/retry-go v4, or say why not",
	Requires: []*analysis.Analyzer{flow.Analyzer},
	Run:      run,
}

// oldest holds the first version of each library whose behaviour the rewrite has.
var oldest = map[known.Library]string{known.Cenkalti4: "v4.1.1", known.Cenkalti5: "v5.0.0", known.Avast4: "v4.5.0"}

// A planner holds the plan for one package.
type planner struct {
	*flow.Package
	pass    *analysis.Pass
	sources map[*ast.File][]byte
	sites   []*site
	helpers map[*types.Func]*part
	values  map[ast.Expr]*value
	mutable map[variableSetting]*value
	module  *module // read when first needed
}

// A site is one call of another library.
type site struct {
	*part
	call  *ast.CallExpr
	name  string   // of the library's function
	op    ast.Expr // the function that it retries
	reach flow.Reach

	needsAllErrors bool // the code searches avast's list of every attempt's error
}

func run(pass *analysis.Pass) (any, error) {
	pkg := pass.ResultOf[flow.Analyzer].(*flow.Package)
	if pkg == nil {
		return nil, nil
	}
	p := &planner{
		Package: pkg, pass: pass,
		sources: map[*ast.File][]byte{}, helpers: map[*types.Func]*part{},
		values: map[ast.Expr]*value{}, mutable: map[variableSetting]*value{},
	}
	for _, file := range pass.Files {
		for call := range flow.All[*ast.CallExpr](file) {
			p.visit(call)
		}
	}
	if len(p.sites) == 0 {
		return nil, nil
	}
	for _, file := range pass.Files {
		if !ast.IsGenerated(file) {
			source, err := pass.ReadFile(pass.Fset.File(file.FileStart).Name())
			if err != nil {
				return nil, err
			}
			p.sources[file] = source
		}
	}
	for _, s := range p.sites {
		p.checkMarks(s)
		p.checkResult(s)
	}
	p.pinMarks()
	p.checkStrayMarks()
	if p.module != nil && p.module.err != nil {
		return nil, p.module.err
	}
	p.report(p.settle())
	return nil, nil
}

func (p *planner) visit(call *ast.CallExpr) {
	lib, name := known.Callee(p.Info, call)
	switch {
	case !lib.IsRewritten():
	case lib.Retries(name):
		s := &site{part: p.newPart(lib, call), call: call, name: name, op: call.Args[0]}
		p.sites = append(p.sites, s)
		if version := p.Version(lib); version != "" && semver.Compare(version, oldest[lib]) < 0 {
			s.leave("%s behaves differently before %s, and this is %s: upgrade it first", lib.Short(), oldest[lib], version)
		}
		if known.Ignored(p.pass, call.Pos()) {
			s.leave("a comment says so")
		}
		if ast.IsGenerated(p.file(call)) {
			s.leave("its file is generated")
		}
		s.readCall()
		s.reach = p.Reach(s.op)
	case name == "NewTicker" || name == "NextBackOff":
		if decl := flow.Enclosing[*ast.FuncDecl](p.Index, call); (decl == nil || decl.Name.Name != name) && !known.Ignored(p.pass, call.Pos()) {
			p.pass.ReportRangef(call.Fun, "%s is not rewritten: the code does its own waiting, which is what retry.NewLoop and Loop.Decide are for", name)
		}
	}
}

// settle writes the calls that remain. Writing can show that a call must be left
// or that a value needs a variable, and then it starts again.
func (p *planner) settle() []analysis.TextEdit {
	for {
		for p.leaveTied() {
		}
		remaining := p.remaining()
		w := newWriter(p)
		w.write(remaining)
		if !w.again && len(p.remaining()) == len(remaining) {
			return w.textEdits()
		}
	}
}

// remaining returns the calls to rewrite, inner ones before those around them.
func (p *planner) remaining() []*site {
	sites := slices.DeleteFunc(slices.Clone(p.sites), func(s *site) bool { return s.why() != "" })
	slices.SortFunc(sites, func(a, b *site) int { return cmp.Compare(a.call.End(), b.call.End()) })
	return sites
}

// report gives every call a diagnostic. The first carries the edits of all,
// because a part of them would not compile, or would lose a mark.
func (p *planner) report(edits []analysis.TextEdit) {
	for _, s := range p.sites {
		d := analysis.Diagnostic{Pos: s.call.Pos(), End: s.call.Fun.End()}
		if name := s.lib.Short() + "." + s.name; s.why() != "" {
			d.Message = fmt.Sprintf("%s is not rewritten: %s", name, s.why())
		} else {
			d.Message = name + " can be rewritten by go fix"
			if edits != nil {
				d.SuggestedFixes = []analysis.SuggestedFix{{Message: "Move this package's calls to retry", TextEdits: edits}}
				edits = nil
			}
		}
		if !known.Ignored(p.pass, s.call.Pos()) {
			p.pass.Report(d)
		}
	}
}

func (p *planner) file(n ast.Node) *ast.File { return flow.Enclosing[*ast.File](p.Index, n) }

// where names the place of n for a message.
func (p *planner) where(n ast.Node) string {
	at := p.pass.Fset.Position(n.Pos())
	return fmt.Sprintf("%s:%d", filepath.Base(at.Filename), at.Line)
}
