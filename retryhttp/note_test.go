package retryhttp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// inPlainDo sends a request inside a default outer call, which returns what
// judge makes of the response.
func inPlainDo(t *testing.T, transport http.RoundTripper, method string, judge func(*http.Response) error) (err error) {
	synctest.Test(t, func(t *testing.T) {
		client := &http.Client{Transport: transport, Timeout: time.Hour} // which wraps the body
		err = retry.Do(t.Context(), func(context.Context) error {
			return judge(sendBy(client, request(t, method, fakeURL, nil)).Response)
		})
	})
	return err
}

func emptyBody() io.ReadCloser { return http.NoBody }

func TestAResponseCarriesTheTransportsVerdictToAnOuterCall(t *testing.T) {
	for name, c := range map[string]struct {
		method            string
		status            int
		headers           []string
		policy            *retry.Policy
		attempts          int
		gaveUp, permanent bool
	}{
		"gave up":              {method: "GET", status: 503, attempts: 6, gaveUp: true},
		"gave up on a refusal": {method: "POST", status: 429, attempts: 6, gaveUp: true},
		"made no retry":        {method: "GET", status: 503, policy: quick(retry.MaxRetries(0)), attempts: 6, gaveUp: true},
		"unsafe":               {method: "POST", status: 504, attempts: 1, permanent: true},
		"timeout middleware":   {method: "POST", status: 408, attempts: 1, permanent: true},
		"unsafe, no retries":   {method: "POST", status: 504, policy: quick(retry.MaxRetries(0)), attempts: 1, permanent: true},
		"no use":               {method: "GET", status: 501, attempts: 1},
		"no use, and unsafe":   {method: "POST", status: 501, attempts: 1, permanent: true},
		"told not to":          {method: "POST", status: 429, headers: []string{"X-Should-Retry", "false"}, attempts: 1},
	} {
		for _, check := range []func(*http.Response) error{nil, retryhttp.CheckStatus} {
			for _, judge := range []func(*http.Response) error{retryhttp.CheckStatus, retryhttp.Err} {
				attempts := 0
				transport := &retryhttp.Transport{Base: answering(&attempts, c.status, emptyBody, c.headers...), Policy: c.policy, Check: check}
				err := inPlainDo(t, transport, c.method, judge)
				status, ok := errors.AsType[*retryhttp.StatusError](err)
				require.True(t, ok, name)
				require.Equal(t, c.status, status.Code, name)
				require.Equal(t, c.attempts, attempts, name)
				require.Equal(t, c.gaveUp, retry.GaveUp(err), name)
				require.Equal(t, c.permanent, retry.IsPermanent(err), name)
				require.Equal(t, c.permanent, errors.Is(err, retryhttp.ErrOutcomeUnknown), name)
			}
		}
	}
}

//nolint:bodyclose // send has closed them
func TestErrFollowsCheckAndCheckStatusFollowsTheStatus(t *testing.T) {
	accept := func(*http.Response) error { return nil }
	reject := func(*http.Response) error { return errRefused }
	post := func(status int, check func(*http.Response) error) *http.Response {
		return send(&retryhttp.Transport{Base: answering(new(int), status, nil), Check: check}, request(t, "POST", fakeURL, nil)).Response
	}

	require.NoError(t, retryhttp.Err(post(200, nil)))
	require.NoError(t, retryhttp.Err(post(404, nil)))
	require.NoError(t, retryhttp.Err(nil))

	accepted := post(503, accept)
	require.NoError(t, retryhttp.Err(accepted))
	require.True(t, retry.IsPermanent(retryhttp.CheckStatus(accepted)))

	rejected := post(200, reject)
	require.ErrorIs(t, retryhttp.Err(rejected), errRefused)
	require.True(t, retry.IsPermanent(retryhttp.Err(rejected)))
	require.NoError(t, retryhttp.CheckStatus(rejected))

	err := retryhttp.CheckStatus(post(503, reject))
	require.True(t, retry.IsType[*retryhttp.StatusError](err))
	require.True(t, retry.IsPermanent(err))
}

func TestAPlainClientsResponseGetsNoMark(t *testing.T) {
	for status, want := range map[int]int{200: 1, 404: 1, 501: 1, 408: 6, 503: 6, 529: 6} {
		attempts := 0
		err := inPlainDo(t, answering(&attempts, status, emptyBody), "POST", retryhttp.CheckStatus)
		require.Equal(t, want, attempts, status)
		require.Equal(t, want > 1, err != nil, status)
	}
}

func TestAVerdictDoesNotPassToAnotherRequest(t *testing.T) {
	failed := send(&retryhttp.Transport{Base: answering(new(int), 503, nil)}, request(t, "POST", fakeURL, nil))
	require.NoError(t, retryhttp.Err(send(&retryhttp.Transport{Base: answering(new(int), 200, nil)}, failed.Request).Response))
	require.False(t, retry.IsPermanent(retryhttp.CheckStatus(send(answering(new(int), 503, nil), failed.Request).Response)))
}
