// Package redact takes secrets out of messages that are logged or stored.
package redact

import "regexp"

// The parts of a URL. One in double quotes, as *url.Error prints it, may hold
// spaces and escaped quotes, and may lack a scheme if it could not be parsed.
var (
	password    = regexp.MustCompile(`(//[^\s/?#:"]*:)[^\s/?#"]*@`)
	quotedQuery = regexp.MustCompile(`("(?:[^\s"?]*://|/)(?:[^"\\?\n]|\\.)*\?)(?:[^"\\\n]|\\.)+"`)
	bareQuery   = regexp.MustCompile(`(://[^\s"?]*\?)[^\s"]*[^\s",.:;)']`)
)

// URLs returns text with the password and the query of each URL replaced by
// xxxxx. Signed URLs and connection strings keep their secrets there.
func URLs(text string) string {
	text = quotedQuery.ReplaceAllString(text, `${1}xxxxx"`)
	text = bareQuery.ReplaceAllString(text, "${1}xxxxx")
	return password.ReplaceAllString(text, "${1}xxxxx@")
}
