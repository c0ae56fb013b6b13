// Package redact takes secrets out of messages that are logged or stored.
package redact

import (
	"regexp"
	"strings"
)

// The parts of a URL. One in double quotes, as *url.Error prints it, may hold
// spaces and escaped quotes, and may lack a scheme if it could not be parsed.
var (
	quotedQuery = regexp.MustCompile(`("(?:[^\s"?]*://|/)(?:[^"\\?\n]|\\.)*\?)(?:[^"\\\n]|\\.)+"`)
	bareQuery   = regexp.MustCompile(`(://[^\s"?]*\?)[^\s"]*[^\s",.:;)']`)
)

// A password ends at an @. One that was not escaped may hold / ? or #, unless
// it would then read as a port. url.Parse refuses it, and quotes its start as the port.
var (
	password = regexp.MustCompile(`(//[^\s/?#:"\[]*:)(?:[^\s/?#"]*|(?:\d*[^\s\d/?#"]|[/?#])[^\s"]*?)@`)
	badPort  = regexp.MustCompile(`(invalid port ":)[^"]*(" after host)`)
)

// URLs returns text with the password and the query of each URL replaced by
// xxxxx. Signed URLs and connection strings keep their secrets there.
func URLs(text string) string {
	if !strings.ContainsAny(text, `/"`) { // every pattern needs one, and is slow
		return text
	}
	text = password.ReplaceAllString(text, "${1}xxxxx@")
	text = badPort.ReplaceAllString(text, "${1}xxxxx${2}")
	text = quotedQuery.ReplaceAllString(text, `${1}xxxxx"`)
	return bareQuery.ReplaceAllString(text, "${1}xxxxx")
}
