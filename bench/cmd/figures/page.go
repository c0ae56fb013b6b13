package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

var beginMarker = regexp.MustCompile(`<!-- begin (\S+) -->`)

// rewriteFile copies a page with its sections rewritten, and returns their names.
func rewriteFile(from, to string, sections map[string]string) (used []string, err error) {
	text, err := os.ReadFile(from)
	if err != nil {
		return nil, err
	}
	rewritten, used, err := rewrite(string(text), sections)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return used, os.WriteFile(to, []byte(rewritten), 0o644)
}

// rewrite puts each section that text has marker comments for between them.
func rewrite(text string, sections map[string]string) (_ string, used []string, err error) {
	for _, marker := range beginMarker.FindAllStringSubmatch(text, -1) {
		begin, name := marker[0], marker[1]
		end := "<!-- end " + name + " -->"
		before, rest, _ := strings.Cut(text, begin)
		_, after, ok := strings.Cut(rest, end)
		if !ok {
			return "", nil, fmt.Errorf("%s has no %s after it", begin, end)
		}
		if section, ok := sections[name]; ok {
			text, used = before+begin+"\n\n"+section+"\n"+end+after, append(used, name)
		}
	}
	return text, used, nil
}
