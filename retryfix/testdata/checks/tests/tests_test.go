package tests

import (
	"context"
	"testing"

	"github.com/retry/retry"
)

func TestMisuseOnPurposeIsLetPass(t *testing.T) { retry.NewLoop(t.Context(), retry.NewBudget(0, 0)) }

func Example() {
	retry.NewLoop(context.Background(), retry.NewBudget(0, 0)) // want `serves a single call`
}
