package main

import (
	"fmt"
	"strings"
)

// rewrite puts each section between its two marker comments in text.
func rewrite(text string, sections map[string]string) (string, error) {
	for name, section := range sections {
		begin, end := "<!-- begin "+name+" -->", "<!-- end "+name+" -->"
		before, rest, _ := strings.Cut(text, begin)
		_, after, ok := strings.Cut(rest, end)
		if !ok {
			return "", fmt.Errorf("%s lacks %s or, after it, %s", page, begin, end)
		}
		text = before + begin + "\n\n" + section + "\n" + end + after
	}
	return text, nil
}
