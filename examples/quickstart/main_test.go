package main

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestItPrintsEachRetryAndThenThePrice(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	require.NoError(t, err)
	defer out.Close()
	stdout := os.Stdout
	os.Stdout, attempts = out, 0
	synctest.Test(t, func(*testing.T) { main() })
	os.Stdout = stdout

	printed, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	assert.Regexp(t, `^(attempt [123]: service unavailable; waiting \d+m?s\n){3}price: 42\n$`, string(printed))
}
