package pairs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry/internal/pairs"
)

func split(t *testing.T, text string) (flat []string) {
	t.Helper()
	list, err := pairs.Split(text)
	require.NoError(t, err, text)
	for _, pair := range list {
		flat = append(flat, pair.Key, pair.Value)
	}
	return flat
}

func TestCommentsHaveNoEffect(t *testing.T) {
	for _, text := range []string{
		"; c=3\na=1\nb=2",
		"\uFEFF;c=3\r\na=1\r\n \t; c=3; d=4\r\nb=2\r\n;",
		"# it's \"tuned\ra=1\r#c=3\rb=2",
		"a=1 # c=3\u2028b=2 // d=4",
		"a=1,#c=3\n// d=4\nb='2'# e=5",
		"a=1;\nb=2",
		"a=1 ; b=2",
	} {
		assert.Equal(t, []string{"a", "1", "b", "2"}, split(t, text), text)
	}
}

func TestACommentMarkInAValueIsPartOfIt(t *testing.T) {
	assert.Equal(t, []string{"a", "#1", "b", "//host", "c", "C#", "d", "x\n; y # z"}, split(t, "a=#1 b=//host c=C# d='x\n; y # z'"))
}

func TestACommentIsNoValue(t *testing.T) {
	for _, text := range []string{"a= #later", "a=\n#b", "a=\n;b", "a = // b"} {
		_, err := pairs.Split(text)
		assert.EqualError(t, err, `"a" has no value`, text)
	}
}

func TestANumberKeepsTheUnitsOnItsLine(t *testing.T) {
	assert.Equal(t, []string{"a", "200 ms", "b", "1 m 30s", "c", "50\u00a0%", "d", "-.5 s"},
		split(t, "a=200 ms b = 1 m 30s, c=50\u00a0% # half\nd=-.5 s "))
	for _, text := range []string{"a=200\nms", "a=200, ms", "a=full ms", `a="200" ms`} {
		_, err := pairs.Split(text)
		assert.ErrorContains(t, err, `"ms", after the value of "a", is not key=value (a value with spaces or commas needs quotes)`, text)
	}
}

func TestAQuotedValueReadsBack(t *testing.T) {
	awkward := rapid.StringOf(rapid.RuneFrom([]rune("#/;,= \n\r\"'\\1.-a\uFEFF\u2028")))
	rapid.Check(t, func(t *rapid.T) {
		first, second := awkward.Draw(t, "first"), rapid.OneOf(awkward, rapid.String()).Draw(t, "second")
		list, err := pairs.Split("a=" + pairs.Quote(first) + " b=" + pairs.Quote(second))
		require.NoError(t, err)
		require.Equal(t, []pairs.Pair{{Key: "a", Value: first}, {Key: "b", Value: second}}, list)
	})
}
