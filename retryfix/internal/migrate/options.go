package migrate

import (
	"go/ast"
	"slices"
	"strings"

	"github.com/retry/retry/retryfix/internal/flow"
	"github.com/retry/retry/retryfix/internal/known"
)

// A line is some options that belong together, and their comments.
type line struct {
	options  []string
	keys     []key // the settings that they come from
	comments []string
}

// widest is the longest that options make a line.
const widest = 90

// optionLines returns the part's options. A schedule's helper gives only what its
// schedule held, and a call leaves to its helper what that gives.
func (w *partWriter) optionLines() (lines []*line) {
	add := func(options []string, keys ...key) {
		if len(options) > 0 {
			lines = append(lines, &line{options, keys, w.notes})
		}
		w.notes = nil
	}
	if w.helper != nil {
		add([]string{w.text(w.valueOf("policy", w.helperCall))})
		if w.helper.wholeList {
			return lines
		}
	}
	limits, schedule := w.cenkaltiLimits, w.cenkaltiSchedule
	if w.lib == known.Avast4 {
		limits, schedule = w.avastLimits, w.avastSchedule
	}
	if w.decl == nil || w.wholeList || w.lib == known.Cenkalti4 {
		add(limits(), keyRetries, keyAttempts, keyElapsed)
	}
	if w.helper == nil {
		add(schedule(), keyDelay, keyMaxDelay, keyFactor, keySpread, keyMaxJitter)
	}
	add(w.condition(), keyCondition)
	for _, hook := range w.hooks() {
		add([]string{hook}, keyHook)
	}
	return lines
}

// layout ends the call that head begins, with the options as its last arguments.
// They stay on head's last line if they are short and spread is false.
func layout(head string, lines []*line, spread bool) string {
	var short []string
	var long strings.Builder
	for _, l := range lines {
		short = append(short, l.options...)
		spread = spread || len(l.comments) > 0
		long.WriteString(",\n")
		for _, comment := range l.comments {
			long.WriteString(comment + "\n")
		}
		long.WriteString(strings.Join(l.options, ", "))
	}
	rest := long.String() + ",\n)"
	if text := ", " + strings.Join(short, ", "); !spread && !strings.Contains(text, "\n") && len(head)-strings.LastIndex(head, "\n")+len(text) <= widest {
		rest = text + ")"
	}
	if strings.HasSuffix(head, "(") {
		rest = strings.TrimLeft(rest, ", ")
	}
	return head + rest
}

// moveComments gives each comment that the edits would lose to the line of the
// setting that it stood beside or above.
func (w *partWriter) moveComments(lines []*line) {
	regions := []ast.Node{w.anchor}
	for _, n := range w.owned {
		regions = append(regions, w.region(n))
	}
	for _, spec := range w.globals {
		regions = append(regions, w.globalRegion(spec))
	}
	var groups []*ast.CommentGroup
	for _, file := range w.pass.Files {
		groups = append(groups, file.Comments...)
	}
	for _, group := range groups {
		inside := func(n ast.Node) bool { return flow.Within(group, n) }
		if !slices.ContainsFunc(regions, inside) || len(lines) == 0 ||
			slices.ContainsFunc(w.kept, func(k span) bool { return inside(k) }) || !w.once(group) {
			continue
		}
		to := lines[0]
		if k, ok := w.settingNear(group); ok {
			if i := slices.IndexFunc(lines, func(l *line) bool { return slices.Contains(l.keys, k) }); i >= 0 {
				to = lines[i]
			}
		}
		for _, comment := range group.List {
			to.comments = append(to.comments, comment.Text)
		}
	}
}

// settingNear returns the setting on the line where a comment starts, or else on
// the line after it.
func (w *partWriter) settingNear(comment *ast.CommentGroup) (k key, ok bool) {
	for _, at := range []int{w.line(comment.Pos()), w.line(comment.End()) + 1} {
		onLine := func(e ast.Expr) bool {
			return e != nil && w.pass.Fset.File(e.Pos()) == w.pass.Fset.File(comment.Pos()) && w.line(e.Pos()) == at
		}
		for _, v := range w.settings {
			if onLine(v.expr) && (!ok || v.key < k) {
				k, ok = v.key, true
			}
		}
		if !ok && onLine(w.shapeExpr) {
			k, ok = keyDelay, true
		}
		if ok || w.lines(spanOf(comment)) == spanOf(comment) {
			break
		}
	}
	return k, ok
}

// writeHelper makes a helper return a policy.
func (w *partWriter) writeHelper() {
	lines := w.optionLines()
	w.moveComments(lines)
	w.deleteStatements()
	w.replace(w.decl.Type.Results.List[0].Type, "*"+w.ours("Policy"))
	w.replace(w.anchor, layout("return "+w.ours("MustPolicy")+"(", lines, false))
}

// writeCall rewrites a call.
func (w *partWriter) writeCall(s *site) {
	ctx := w.qualified("context", "Background") + "()"
	if v := w.settings[keyContext]; v != nil {
		ctx = w.text(v)
		if w.helperCall != nil && flow.Within(v.expr, w.helperCall) && !w.isPure(v.expr) {
			w.leave("its context would be computed twice; give it a variable first")
		}
	}
	name := "Do"
	if w.resultType(s) != nil {
		name = "Retry"
	}
	op := w.operation(s)
	lines := w.optionLines()
	var failures string
	if s.needsAllErrors {
		var collect string
		collect, failures = w.collectFailures()
		lines = append(lines, &line{options: []string{collect}})
	}
	w.moveComments(lines)
	w.deleteStatements()
	spread := w.line(s.op.Pos()) > w.line(s.call.Lparen)
	head := w.ours(name) + "(" + ctx + ", " + op
	if spread {
		head = w.ours(name) + "(" + ctx + ",\n" + op
	}
	w.replace(s.call, layout(head, lines, spread))
	if w.lib == known.Avast4 {
		w.restoreFailure(s, failures)
	}
}
