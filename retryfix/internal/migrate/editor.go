package migrate

import (
	"cmp"
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/retry/retry/retryfix/internal/flow"
)

// A span is a range of source text.
type span struct{ pos, end token.Pos }

func (s span) Pos() token.Pos { return s.pos }
func (s span) End() token.Pos { return s.end }

func spanOf(n ast.Node) span { return span{n.Pos(), n.End()} }

type edit struct {
	span
	text string
}

// An editor collects edits that may lie inside each other. The text of an outer
// edit is made after the inner ones, from pieces of source that have them applied.
type editor struct {
	*planner
	edits []edit
	kept  []span // the pieces that were copied into the text of an edit
}

func (e *editor) replace(n ast.Node, text string) { e.edits = append(e.edits, edit{spanOf(n), text}) }

func (e *editor) insert(pos token.Pos, text string) { e.replace(span{pos, pos}, text) }

// source returns the text of n as it is on disk.
func (e *editor) source(n ast.Node) string {
	for file, text := range e.sources {
		if file.FileStart <= n.Pos() && n.Pos() <= file.FileEnd {
			return string(text[n.Pos()-file.FileStart : n.End()-file.FileStart])
		}
	}
	return ""
}

// copy returns the text of n with the edits inside it, and with extra ones.
func (e *editor) copy(n ast.Node, extra ...edit) string {
	e.kept = append(e.kept, spanOf(n))
	var text strings.Builder
	at := n.Pos()
	for _, inner := range outermost(slices.DeleteFunc(slices.Concat(extra, e.edits), func(x edit) bool { return !flow.Within(x, n) })) {
		text.WriteString(e.source(span{at, inner.pos}) + inner.text)
		at = inner.end
	}
	return text.String() + e.source(span{at, n.End()})
}

// outermost sorts edits, and drops those that lie inside another.
func outermost(edits []edit) (outer []edit) {
	slices.SortStableFunc(edits, func(a, b edit) int {
		isReplacement := func(x edit) int { return min(int(x.end-x.pos), 1) }
		return cmp.Or(cmp.Compare(a.pos, b.pos), cmp.Compare(isReplacement(a), isReplacement(b)), cmp.Compare(b.end, a.end))
	})
	for _, x := range edits {
		if len(outer) == 0 || x.pos >= outer[len(outer)-1].end {
			outer = append(outer, x)
		}
	}
	return outer
}

// survives reports whether n is still in the code after the edits, other than
// one that replaces n alone.
func (e *editor) survives(n ast.Node) bool {
	for _, x := range e.edits {
		if x.span != spanOf(n) && flow.Within(n, x) && !slices.ContainsFunc(e.kept, func(k span) bool { return flow.Within(n, k) && flow.Within(k, x) }) {
			return false
		}
	}
	return true
}

func (e *editor) textEdits() (edits []analysis.TextEdit) {
	for _, x := range outermost(e.edits) {
		if last := len(edits) - 1; last >= 0 && edits[last].End == x.pos { // drivers may reorder edits that touch
			edits[last].End, edits[last].NewText = x.end, append(edits[last].NewText, x.text...)
		} else {
			edits = append(edits, analysis.TextEdit{Pos: x.pos, End: x.end, NewText: []byte(x.text)})
		}
	}
	return edits
}

// line returns the line of pos, whatever //line comments say.
func (e *editor) line(pos token.Pos) int { return e.pass.Fset.PositionFor(pos, false).Line }

// lines widens s to the whole of its lines, unless it shares them with other code.
func (e *editor) lines(s span) span {
	file := e.pass.Fset.File(s.pos)
	whole := span{file.LineStart(e.line(s.pos)), token.Pos(file.Base() + file.Size())}
	if next := e.line(s.end) + 1; next <= file.LineCount() {
		whole.end = file.LineStart(next)
	}
	after := strings.TrimSpace(e.source(span{s.end, whole.end}))
	if strings.TrimSpace(e.source(span{whole.pos, s.pos})) != "" || after != "" && !strings.HasPrefix(after, "//") {
		return s
	}
	return whole
}
