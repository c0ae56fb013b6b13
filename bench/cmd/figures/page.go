package main

import (
	"fmt"
	"os"
	"strings"
)

// rewriteFile copies a page, with its sections rewritten.
func rewriteFile(from, to string, sections map[string]string) error {
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	rewritten, err := rewrite(string(text), sections)
	if err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	return os.WriteFile(to, []byte(rewritten), 0o644)
}

// rewrite puts each section between its two marker comments in text.
func rewrite(text string, sections map[string]string) (string, error) {
	for name, section := range sections {
		begin, end := "<!-- begin "+name+" -->", "<!-- end "+name+" -->"
		before, rest, _ := strings.Cut(text, begin)
		_, after, ok := strings.Cut(rest, end)
		if !ok {
			return "", fmt.Errorf("the page lacks %s or, after it, %s", begin, end)
		}
		text = before + begin + "\n\n" + section + "\n" + end + after
	}
	return text, nil
}
