package retryhttp_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func TestAResponsesHeadersOutrankItsStatus(t *testing.T) {
	for _, c := range []struct {
		status          int
		headers         []string
		repeatable, any bool // whether such a request is retried
	}{
		{400, []string{"X-Should-Retry", "true"}, true, true},
		{408, []string{"X-Should-Retry", "true"}, true, true},
		{501, []string{"X-Should-Retry", " True "}, true, true},
		{200, []string{"X-Should-Retry", "true"}, false, false},
		{400, []string{"X-Should-Retry", "perhaps"}, false, false},
		{409, []string{"Stripe-Should-Retry", "true"}, true, false},
		{500, []string{"Stripe-Should-Retry", "true"}, true, false},
		{429, []string{"X-Should-Retry", "false"}, false, false},
		{503, []string{"Stripe-Should-Retry", "FALSE"}, false, false},
		{503, []string{"X-Should-Retry", "true", "Stripe-Should-Retry", "false"}, false, false},
		{403, nil, false, false},
		{403, []string{"Retry-After", "1"}, true, true},
		{403, []string{"Retry-After", "never"}, false, false},
		{403, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "946684860"}, true, true},
		{403, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "946684800"}, true, true}, // this very second
		{403, []string{"X-RateLimit-Remaining", "12", "X-RateLimit-Reset", "946684860"}, false, false},
		{404, []string{"Retry-After", "1"}, false, false},
	} {
		for _, check := range []func(*http.Response) error{nil, retryhttp.CheckStatus} {
			synctest.Test(t, func(t *testing.T) {
				for method, retried := range map[string]bool{"GET": c.repeatable, "POST": c.any} {
					attempts := 0
					transport := &retryhttp.Transport{Base: answering(&attempts, c.status, nil, c.headers...), Policy: quick(), Check: check}
					send(transport, request(t, method, fakeURL, nil)).requireIs(t, c.status, "")
					require.Equal(t, attemptsIf(retried), attempts, "%s, %d, %q", method, c.status, c.headers)
				}
			})
		}
	}
}

func TestRefusedLetsCheckRepeatAnyRequest(t *testing.T) {
	require.NoError(t, retryhttp.Refused(nil))
	for _, status := range []int{200, 408, 503} {
		attempts := 0
		transport := &retryhttp.Transport{Base: answering(&attempts, status, nil), Policy: quick(), Check: func(*http.Response) error {
			return fmt.Errorf("busy: %w", retryhttp.Refused(errRefused))
		}}
		err := retryhttp.Err(send(transport, request(t, "POST", fakeURL, nil)).Response)
		require.Equal(t, 3, attempts)
		require.ErrorIs(t, err, errRefused)
		require.ErrorContains(t, err, "busy: "+errRefused.Error())
		require.False(t, retry.IsPermanent(err))
	}
}

func TestCheckMayRetryAStatusThatIsNotRetriedByDefault(t *testing.T) {
	attempts := 0
	transport := &retryhttp.Transport{Base: answering(&attempts, 507, nil), Policy: quick(), Check: func(resp *http.Response) error {
		return &retryhttp.StatusError{Code: resp.StatusCode}
	}}
	send(transport, request(t, "GET", fakeURL, nil)).requireIs(t, 507, "")
	require.Equal(t, 3, attempts)
}

func TestErrorsNameTheirTypeForTelemetry(t *testing.T) {
	type typed interface {
		error
		ErrorType() string
	}
	silent := fake(func(req *http.Request) (*http.Response, error) {
		<-req.Context().Done()
		return nil, req.Context().Err()
	})
	for want, base := range map[string]fake{"503": answering(new(int), 503, nil), "timeout": silent} {
		synctest.Test(t, func(t *testing.T) {
			seen := new(hooks)
			send(&retryhttp.Transport{Base: base, Policy: quick(seen.option(), retry.AttemptTimeout(time.Second))}, request(t, "GET", fakeURL, nil))
			for _, e := range append(seen.retries.all(), seen.done.all()[0]) {
				err, ok := errors.AsType[typed](e.Err)
				require.True(t, ok)
				require.Equal(t, want, err.ErrorType())
			}
		})
	}
}
