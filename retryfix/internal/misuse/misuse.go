// Package misuse has the checks for code that uses retry.
package misuse

import (
	"go/ast"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/ctrlflow"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// Analyzers returns the checks.
func Analyzers() []*analysis.Analyzer {
	return []*analysis.Analyzer{
		newAnalyzer("foreignmark", "report another library's permanent mark that is returned to a call of retry", true, checkMarks),
		newAnalyzer("attemptctx", "report an attempt that uses the outer context, or returns what needs its own, under AttemptTimeout or Hedge", false, checkAttempt),
		newAnalyzer("unshared", "report a budget or a pacer that is made for a single call", false, checkShared),
		newAnalyzer("loopreport", "report an attempt of a Loop that ends with no Report", false, checkLoop, ctrlflow.Analyzer),
		newAnalyzer("sqltx", "report Commit, Rollback or a dropped statement error inside a retrysql function", false, checkTransaction),
	}
}

// A checker looks at one package for one check.
type checker struct {
	*flow.Package
	pass     *analysis.Pass
	reported map[ast.Node]bool
}

// newAnalyzer makes a check that looks at each call. Most pass over tests by
// default, since a test does on purpose what would be a mistake elsewhere.
func newAnalyzer(name, doc string, inTests bool, check func(*checker, *ast.CallExpr), requires ...*analysis.Analyzer) *analysis.Analyzer {
	a := &analysis.Analyzer{Name: name, Doc: doc, Requires: append(requires, flow.Analyzer)}
	tests := a.Flags.Bool("tests", inTests, "check tests too; examples are always checked")
	a.Run = func(pass *analysis.Pass) (any, error) {
		pkg := pass.ResultOf[flow.Analyzer].(*flow.Package)
		if pkg == nil {
			return nil, nil
		}
		c := &checker{pkg, pass, map[ast.Node]bool{}}
		for _, file := range pass.Files {
			isTest := strings.HasSuffix(pass.Fset.File(file.FileStart).Name(), "_test.go")
			for _, decl := range file.Decls {
				if fn, ok := decl.(*ast.FuncDecl); *tests || !isTest || ok && strings.HasPrefix(fn.Name.Name, "Example") {
					for call := range flow.All[*ast.CallExpr](decl) {
						check(c, call)
					}
				}
			}
		}
		return nil, nil
	}
	return a
}

func (c *checker) report(n ast.Node, format string, args ...any) {
	if !c.reported[n] && !known.Ignored(c.pass, n.Pos()) {
		c.reported[n] = true
		c.pass.ReportRangef(n, format, args...)
	}
}

// makesCall reports whether call is one of ours that makes a single call with options.
func (c *checker) makesCall(call *ast.CallExpr) bool {
	return known.Calls(c.Info, call, known.Retry, "Do", "Retry", "Until", "Seq", "Hedge", "HedgeOpen", "NewLoop", "Resume") || c.makesTransaction(call)
}

func (c *checker) makesTransaction(call *ast.CallExpr) bool {
	return known.Calls(c.Info, call, known.RetrySQL, "Tx", "Run", "RunPgx")
}
