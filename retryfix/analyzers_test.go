package main

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/retry/retry/retryfix/internal/migrate"
	"github.com/retry/retry/retryfix/internal/misuse"
)

func TestRewritesKeepCommentsAndSettleNames(t *testing.T) {
	if *update {
		t.Skip("the golden files are being written")
	}
	analysistest.RunWithSuggestedFixes(t, fixtures(t), migrate.Analyzer, "./rewrite/...")
}

func TestCallsThatAreLeftSayWhy(t *testing.T) {
	analysistest.Run(t, fixtures(t), migrate.Analyzer, "./left/...")
}

func TestChecksReportMisuseAndNothingElse(t *testing.T) {
	packages := map[string][]string{
		"foreignmark": {"./checks/marks"},
		"attemptctx":  {"./checks/attempts"},
		"unshared":    {"./checks/shared", "./checks/tests"},
		"loopreport":  {"./checks/loops"},
		"sqltx":       {"./checks/transactions"},
	}
	for _, check := range misuse.Analyzers() {
		t.Run(check.Name, func(t *testing.T) {
			t.Parallel()
			require.NotEmpty(t, packages[check.Name])
			analysistest.Run(t, fixtures(t), check, packages[check.Name]...)
		})
	}
}
