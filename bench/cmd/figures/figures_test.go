package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/bench/internal/report"
)

const benchstatOutput = `"runs: 6, of 100ms or more"
pkg: github.com/retry/retry/bench
cpu: Some CPU
,benchmarks.out,
,sec/op,CI
Ahead/lib=slow-2,9e-06,1%
Ahead/lib=retryfast-2,1.2e-06,4%
Ahead/lib=retry-2,3e-07,2%
Ahead/lib=bare-2,2e-07,1%
Behind/lib=retry/size=1-2,8e-09,∞
Behind/lib=retryfast/size=1-2,4e-09,∞
geomean,1e-07,

,benchmarks.out,
,allocs/op,CI
Ahead/lib=retryfast-2,1200,0%

pkg: github.com/retry/retry/e2e/rivertests
,benchmarks.out,
,jobs/s,CI
Jobs/SQLite/river-2,2500,3%
Jobs/SQLite/retryriver-2,2400,3%
`

func TestRowsAreComparedWithTheirFastestPeer(t *testing.T) {
	s, err := parseBenchstat([]byte(benchstatOutput))
	require.NoError(t, err)
	assert.Equal(t, "6, of 100ms or more", s.config["runs"])
	assert.Equal(t, "Some CPU", s.config["cpu"])
	assert.Contains(t, s.noise(), "±2%")
	require.Len(t, s.works, 3)
	plain := func(works []*work) string { return strings.ReplaceAll(comparison(works).Markdown(), "\u00a0", " ") }
	assert.Equal(t, `| work | bare | retry | slow | retryfast | fastest peer ÷ retry |
| --- | --- | --- | --- | --- | --- |
| Ahead | 200 ns / 0 | 300 ns / 0 | 9.00 µs / 0 | 1.20 µs / 1,200 | 4.0× ±4%<br>over bare: 10× |
| Behind/size=1 |  | 8.00 ns / 0 |  | 4.00 ns / 0 | **0.50×** |
`, plain(s.works[:2]))
	assert.Equal(t, `| work | bare | retry |
| --- | --- | --- |
| Jobs/SQLite | 2,500 jobs/s | 2,400 jobs/s |
`, plain(s.works[2:]))

	_, err = costSections(s.works)
	assert.ErrorContains(t, err, "has no result of Benchmark")
}

func TestEveryCaptionHasItsBenchmark(t *testing.T) {
	for _, c := range append(costRows, hedgeRows...) {
		files, err := filepath.Glob("../../../" + c.pkg + "/*_test.go")
		require.NoError(t, err)
		name, _, _ := strings.Cut(c.name, "/")
		assert.True(t, slices.ContainsFunc(files, func(file string) bool {
			code, err := os.ReadFile(file)
			require.NoError(t, err)
			return strings.Contains(string(code), "\nfunc Benchmark"+name+"(")
		}), c.name)
	}
}

func TestRewriteReplacesOnlyWhatIsBetweenMarkers(t *testing.T) {
	const before, after = "prose\n<!-- begin a -->", "<!-- end a -->\nmore prose\n"
	got, used, err := rewrite(before+"\nold\n"+after, map[string]string{"a": "new\n", "b": "not on this page"})
	require.NoError(t, err)
	assert.Equal(t, before+"\n\nnew\n\n"+after, got)
	assert.Equal(t, []string{"a"}, used)

	for _, text := range []string{before, after + before} {
		_, _, err := rewrite(text, map[string]string{"a": "new\n"})
		assert.ErrorContains(t, err, "<!-- end a -->")
	}
}

func TestPlotsAreSmallWellFormedSVG(t *testing.T) {
	outage := []report.Timeline{{Name: "a policy", Capacity: 2, Down: 1, Up: 2, Attempts: []int{1, 6, 1}, Successes: []int{1, 0, 1}}}
	for label, draw := range map[string]func(string) error{
		"Fixed(10s)": drawSchedules,
		"a policy":   func(path string) error { return drawOutage(path, outage) },
	} {
		path := filepath.Join(t.TempDir(), "plot.svg")
		require.NoError(t, draw(path))
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		var svg struct {
			Labels []string `xml:"g>text"`
		}
		require.NoError(t, xml.Unmarshal(text, &svg))
		assert.Contains(t, svg.Labels, label)
		assert.Less(t, len(text), 50_000)
	}
}
