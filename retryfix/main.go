// Retryfix moves code from other retry libraries to
// github.com/retry/retry, and reports misuse of that library.
//
//	go fix -fixtool=$(which retryfix) ./...   # rewrite
//	go vet -vettool=$(which retryfix) ./...   # list what is left, and why; find misuse
//
// It rewrites calls of cenkalti/backoff v4 and v5 and avast/retry-go v4. A
// rewrite keeps behaviour; where it cannot, the call stays as it is.
//
// A comment "//retryfix:ignore reason" on a line, or on the line above, silences
// its reports and keeps its call from being rewritten.
//
// "retryfix help" lists the checks, and docs/migrating.md has the details.
package main

import (
	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/retry/retry/retryfix/internal/migrate"
	"github.com/retry/retry/retryfix/internal/misuse"
)

func main() {
	unitchecker.Main(append(misuse.Analyzers(), migrate.Analyzer)...)
}
