package known

import (
	"go/token"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// Ignored reports whether a comment //retryfix:ignore stands on the line of pos,
// or on the line above.
func Ignored(pass *analysis.Pass, pos token.Pos) bool {
	line := pass.Fset.Position(pos).Line
	for _, file := range pass.Files {
		if pos < file.FileStart || pos > file.FileEnd {
			continue
		}
		for _, group := range file.Comments {
			for _, comment := range group.List {
				text := strings.TrimSpace(comment.Text[len("//"):])
				if at := pass.Fset.Position(comment.Pos()).Line; (at == line || at == line-1) && strings.HasPrefix(text, "retryfix:ignore") {
					return true
				}
			}
		}
	}
	return false
}
