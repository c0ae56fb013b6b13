package retry_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
)

func TestConditionsHoldForWhatTheyName(t *testing.T) {
	for name, c := range map[string]struct {
		cond    func(error) bool
		yes, no error
	}{
		"Is":          {retry.Is(errFlaky), errFlaky, errOther},
		"Is, several": {retry.Is(errCause, errFlaky), errFlaky, errOther},
		"Not":         {retry.Not(retry.Is(errOther)), errFlaky, errOther},
		"Any":         {retry.Any(never, retry.Is(errFlaky), never), errFlaky, errOther},
		"IsType":      {retry.IsType[serverHint], serverHint(0), errOther},
		"IsPermanent": {retry.IsPermanent, permanent, errOther},
		"GaveUp":      {retry.GaveUp, &retry.Error{Reason: retry.ErrBudget}, retry.ErrBudget},
	} {
		t.Run(name, func(t *testing.T) {
			assert.True(t, c.cond(c.yes))
			assert.True(t, c.cond(fmt.Errorf("wrapped: %w", errors.Join(errors.New("beside"), c.yes))))
			assert.False(t, c.cond(c.no))
		})
	}
}

func TestAnEmptyConditionHoldsForNothing(t *testing.T) {
	assert.False(t, retry.Is()(errFlaky))
	assert.False(t, retry.Any()(errFlaky))
}

func TestIfSeesEachFailureOnceAsItWasReturned(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var seen []error
		fn := play(errFlaky, progress, nil)
		assert.NoError(t, s.call(t.Context(), fn.run, retry.If(func(err error) bool {
			seen = append(seen, err)
			return true
		})))
		assert.Equal(t, []error{errFlaky, progress}, seen)
	})
}
