package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// avast changed its waits and hooks within v4, so the proof in testdata/_proof runs
// its programs against each version that differs.
func TestProgramsBehaveAlikeBeforeAndAfter(t *testing.T) {
	const latest = "v4.7.0"
	for _, version := range []string{latest, "v4.6.1", "v4.6.0", "v4.5.0"} {
		t.Run("avast "+version, func(t *testing.T) {
			t.Parallel()
			dir, tool := copyFixtures(t), build(t)
			programs, tests := "./programs/...", "."
			if version != latest {
				programs, tests = "./programs/avast4", "/avast4"
				mustGo(t, dir, "mod", "edit", "-require=github.com/avast/retry-go/v4@"+version)
				require.NoError(t, os.Remove(filepath.Join(dir, "programs/avast4/latest.go")))
			}
			before := filepath.Join(dir, "before")
			require.NoError(t, os.CopyFS(before, os.DirFS(filepath.Join(dir, "programs"))))

			mustGo(t, dir, "fix", "-fixtool="+tool, programs)
			mustGo(t, dir, "vet", "-vettool="+tool, programs) // no call is left, and no check objects
			mustGo(t, dir, "test", "-vet=off", "-run="+tests, "./_proof")
		})
	}
}

func TestAVersionThatBehavesDifferentlyIsLeft(t *testing.T) {
	dir := copyFixtures(t)
	mustGo(t, dir, "mod", "edit", "-require=github.com/avast/retry-go/v4@v4.3.3")
	output, err := goCommand(dir, "vet", "-vettool="+build(t), "./rewrite/leftover")
	require.Error(t, err)
	assert.Contains(t, output, "behaves differently before v4.5.0, and this is v4.3.3: upgrade it first")
	assert.NotContains(t, output, "can be rewritten")
}

func TestGoFixWritesTheGoldenFilesAndTheyBuild(t *testing.T) {
	dir, tool := copyFixtures(t), build(t)
	for range 2 { // a second run changes nothing
		mustGo(t, dir, "fix", "-fixtool="+tool, "./rewrite/...", "./left/...")
	}
	mustGo(t, dir, "vet", "-vettool="+tool, "-migrate=false", "./rewrite/...", "./left/...") // this type-checks them too

	files, err := filepath.Glob("testdata/rewrite/*/*.go")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		got := read(t, filepath.Join(dir, strings.TrimPrefix(file, "testdata")))
		if *update {
			require.NoError(t, os.WriteFile(file+".golden", []byte(got), 0o644))
		}
		assert.Equal(t, read(t, file+".golden"), got, file)
	}
}

func TestTheGuideShowsARealRewrite(t *testing.T) {
	diff := regexp.MustCompile("(?s)```diff\n(.*?)```").FindStringSubmatch(read(t, "../docs/migrating.md"))
	require.NotNil(t, diff)
	want := regexp.MustCompile(" // want .*")
	for file, otherSide := range map[string]byte{"guide.go": '+', "guide.go.golden": '-'} {
		var side strings.Builder
		for line := range strings.Lines(diff[1]) {
			if line[0] != otherSide {
				side.WriteString("\t" + line[1:])
			}
		}
		assert.Contains(t, want.ReplaceAllString(read(t, "testdata/rewrite/guide/"+file), ""), side.String())
	}
}
