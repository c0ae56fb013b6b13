package inline_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/inline"
)

func TestAListKeepsItsItemsInOrderPastItsRoom(t *testing.T) {
	var list inline.List[int]
	for i := range 3 * inline.Room {
		require.Equal(t, i, list.Len())
		list.Append(i)
		*list.At(i) *= 10
	}
	for i := range list.Len() {
		assert.Equal(t, 10*i, *list.At(i))
	}
}

func TestAListAllocatesNothingWithinItsRoom(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		var list inline.List[int]
		for i := range inline.Room {
			list.Append(i)
		}
	}))
}
