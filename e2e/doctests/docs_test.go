// Package doctests keeps the Markdown files true to the code.
package doctests

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	checkout = os.DirFS("../..")
	goBlock  = regexp.MustCompile("(?s)```go\r?\n(.*?)```")
	link     = regexp.MustCompile(`\]\(([^):#]+)(?:#[^)]*)?\)`)
)

// files returns the text of the files with an extension, but for those in
// folders that the go command passes over.
func files(t *testing.T, extension string) map[string]string {
	texts := map[string]string{}
	require.NoError(t, fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")):
			return fs.SkipDir
		case path.Ext(name) == extension:
			text, err := fs.ReadFile(checkout, name)
			texts[name] = string(text)
			return err
		}
		return nil
	}))
	require.NotEmpty(t, texts)
	return texts
}

// squeeze drops blank lines, and the spacing that gofmt varies with the surroundings.
func squeeze(code string) string {
	var lines strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			lines.WriteString("\n" + strings.Join(words, " "))
		}
	}
	return lines.String() + "\n"
}

func TestEverySnippetStandsInCompiledCode(t *testing.T) {
	var code strings.Builder
	for _, text := range files(t, ".go") {
		code.WriteString(squeeze(text) + "\n")
	}
	snippets := 0
	for name, text := range files(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			snippets++
			assert.True(t, strings.Contains(code.String(), squeeze(block[1])), "%s has a snippet that is in no Go file:\n%s", name, block[1])
		}
	}
	assert.Positive(t, snippets)
}

func TestEveryLinkLeadsToAFile(t *testing.T) {
	for name, text := range files(t, ".md") {
		for _, target := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			_, err := fs.Stat(checkout, path.Join(path.Dir(name), target[1]))
			assert.NoError(t, err, name)
		}
	}
}
