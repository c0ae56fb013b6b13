package retry_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
)

func TestAnErrorSaysWhyAndWhenOnOneLine(t *testing.T) {
	for want, err := range map[string]*retry.Error{
		"retry: max retries reached after 6 attempts: flaky": {Attempts: 6, Reason: retry.ErrMaxRetries, Last: errFlaky},
		"retry: retry budget spent after 1 attempt: flaky":   {Attempts: 1, Reason: retry.ErrBudget, Last: errFlaky},
		"retry: shutting down after 0 attempts":              {Reason: errCause},
		"retry: flaky; other after 2 attempts: a; b; c; d":   {Attempts: 2, Reason: errors.Join(errFlaky, errOther), Last: errors.New("a\r\nb\nc\rd")},
		"<nil>": nil,
	} {
		assert.Equal(t, want, err.Error())
	}
}

func TestAnErrorUnwrapsToItsReasonAndLastFailure(t *testing.T) {
	assert.Equal(t, []error{errCause, errFlaky}, (&retry.Error{Reason: errCause, Last: errFlaky}).Unwrap())
	assert.Equal(t, []error{errCause}, (&retry.Error{Reason: errCause}).Unwrap())
	assert.Empty(t, (*retry.Error)(nil).Unwrap())
}
