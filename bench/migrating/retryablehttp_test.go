package migrating

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// An origin fails so many requests with a status, and then answers 200. It
// stands in for a socket, which would stop virtual time.
type origin struct {
	status, failures int
	retryAfter       string
}

// An exchange is what came of one call to an origin.
type exchange struct {
	origin
	start    time.Time
	arrivals []time.Duration
	bodies   []string
	got      int // the status that the caller got, or 0 with an error
}

func (e *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	e.arrivals = append(e.arrivals, time.Since(e.start))
	if req.Body != nil {
		body, err := io.ReadAll(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
		e.bodies = append(e.bodies, string(body))
	}
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: req}
	if len(e.arrivals) <= e.failures {
		resp.StatusCode = e.status
		if e.retryAfter != "" {
			resp.Header.Set("Retry-After", e.retryAfter)
		}
	}
	return resp, nil
}

// A clientSide is an example's client before the migration, or after it.
type clientSide func(base http.RoundTripper) *http.Client

func (o origin) call(t *testing.T, client clientSide, method string, marks ...func(context.Context) context.Context) (e exchange) {
	synctest.Test(t, func(t *testing.T) {
		e.origin, e.start = o, time.Now()
		ctx := t.Context()
		for _, mark := range marks {
			ctx = mark(ctx)
		}
		req, err := http.NewRequestWithContext(ctx, method, "http://localhost/", strings.NewReader("order 7"))
		require.NoError(t, err)
		if resp, err := client(&e).Do(req); err == nil {
			e.got = resp.StatusCode
			require.NoError(t, resp.Body.Close())
		}
	})
	return e
}

func theirClient(base http.RoundTripper) *http.Client {
	retrying := retryablehttp.NewClient()
	retrying.HTTPClient.Transport = base
	retrying.RetryMax = 4
	retrying.RetryWaitMin, retrying.RetryWaitMax = time.Second, 30*time.Second
	retrying.Logger = nil
	client := retrying.StandardClient()
	return client
}

func ourClient(base http.RoundTripper) *http.Client {
	client := &http.Client{Transport: &retryhttp.Transport{
		Base: base,
		Policy: retry.MustPolicy(
			retry.MaxRetries(4),
			retry.Exponential(time.Second, 30*time.Second), retry.NoJitter()),
	}}
	return client
}

func theirClientWith(change func(*retryablehttp.Client)) clientSide {
	return func(base http.RoundTripper) *http.Client {
		retrying := retryablehttp.NewClient()
		retrying.HTTPClient.Transport, retrying.Logger = base, nil
		change(retrying)
		return retrying.StandardClient()
	}
}

func TestRetryablehttpSendsTheSameRequestsAtTheSameTimes(t *testing.T) {
	defaults := theirClientWith(func(*retryablehttp.Client) {})
	for _, status := range []int{400, 404, 429, 500, 501, 502, 503, 504} {
		for _, failures := range []int{0, 1, 4} {
			o := origin{status: status, failures: failures}
			for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodDelete} {
				assert.Equal(t, o.call(t, theirClient, method), o.call(t, ourClient, method), "%s %+v", method, o)
			}
			assert.Equal(t, o.call(t, defaults, http.MethodPost), o.call(t, ourClient, http.MethodPost, retryhttp.Idempotent), "%+v", o)
		}
	}
}

func TestRetryablehttpRetriesOtherRequests(t *testing.T) {
	for _, c := range []struct {
		method               string
		status, theirs, ours int
	}{
		{http.MethodPost, 500, 2, 1},
		{http.MethodPatch, 503, 2, 1},
		{http.MethodPost, 429, 2, 2},
		{http.MethodGet, 408, 1, 2},
		{http.MethodGet, 425, 1, 2},
		{http.MethodGet, 507, 2, 1},
	} {
		o := origin{status: c.status, failures: 1}
		assert.Len(t, o.call(t, theirClient, c.method).arrivals, c.theirs, "%+v", c)
		assert.Len(t, o.call(t, ourClient, c.method).arrivals, c.ours, "%+v", c)
	}
}

func TestRetryablehttpGivesUpWithAnErrorAndWeWithTheResponse(t *testing.T) {
	o := origin{status: http.StatusServiceUnavailable, failures: 100}
	theirs, ours := o.call(t, theirClient, http.MethodGet), o.call(t, ourClient, http.MethodGet)
	assert.Len(t, ours.arrivals, 5)
	assert.Equal(t, theirs.arrivals, ours.arrivals)
	assert.Zero(t, theirs.got)
	assert.Equal(t, o.status, ours.got)

	passing := theirClientWith(func(c *retryablehttp.Client) { c.ErrorHandler = retryablehttp.PassthroughErrorHandler })
	assert.Equal(t, ours, o.call(t, passing, http.MethodGet))
	once := theirClientWith(func(c *retryablehttp.Client) { c.RetryMax = 0 })
	assert.Len(t, o.call(t, once, http.MethodGet).arrivals, 1)
}

func TestRetryablehttpHints(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		status       int
		retryAfter   string
		theirs, ours []time.Duration
	}{
		{503, "20", []time.Duration{0, 20 * s}, []time.Duration{0, 20 * s}},
		{502, "20", []time.Duration{0, s}, []time.Duration{0, 20 * s}},
		{503, "0", []time.Duration{0, 0}, []time.Duration{0, s}},
		{503, "301", []time.Duration{0, 301 * s}, []time.Duration{0}},
	} {
		o := origin{c.status, 1, c.retryAfter}
		assert.Equal(t, c.theirs, o.call(t, theirClient, http.MethodGet).arrivals, "%+v", o)
		assert.Equal(t, c.ours, o.call(t, ourClient, http.MethodGet).arrivals, "%+v", o)
	}
}

func TestRetryablehttpCheckRetryIsCheck(t *testing.T) {
	before := theirClientWith(func(retrying *retryablehttp.Client) {
		retrying.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
			if err == nil && resp.StatusCode == http.StatusNotFound {
				return true, nil
			}
			return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
		}
	})
	after := func(base http.RoundTripper) *http.Client {
		client := ourClient(base)
		transport := client.Transport.(*retryhttp.Transport)
		transport.Check = func(resp *http.Response) error {
			if resp.StatusCode == http.StatusNotFound {
				return errNotFound
			}
			return retryhttp.CheckStatus(resp)
		}
		return client
	}
	for status, attempts := range map[int]int{400: 1, 404: 3, 503: 3} {
		o := origin{status: status, failures: 2}
		ours := o.call(t, after, http.MethodGet)
		assert.Len(t, ours.arrivals, attempts)
		assert.Equal(t, o.call(t, before, http.MethodGet), ours)
	}
}
