package retryhttp_test

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func TestAnOuterCallDoesNotRepeatAPostWhoseResponseBrokeOff(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for name, c := range map[string]struct {
			kind          string
			keys          bool
			status, posts int
		}{
			"applied":          {"POST", false, 201, 1},
			"perhaps applied":  {"POST", false, 500, 1},
			"our key":          {"POST", true, 201, 1},
			"redirected":       {"POST", false, 303, 1},
			"refused":          {"POST", false, 400, 3},
			"the caller's key": {"key", false, 201, 3},
			"marked":           {"marked", true, 201, 3},
		} {
			var posts list[bool]
			s := p.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
				_, _ = io.Copy(io.Discard, r.Body)
				if r.Method == "GET" {
					tagged.ServeHTTP(&cutter{w, 0}, r)
				}
				if posts.add(true); c.status == 303 {
					http.Redirect(w, r, "/receipt", c.status)
					return
				}
				raw(c.status, content)(&cutter{w, 1000}, r)
			})
			s.transport.IdempotencyKeys = c.keys
			require.Error(t, quick().Do(t.Context(), func(context.Context) error {
				got := send(s.transport, kinds[c.kind].request(t, s.URL))
				require.NoError(t, got.err)
				return got.readErr
			}))
			require.Len(t, posts.all(), c.posts, name)
		}
	})
}

func TestAnOuterCallDoesNotRepeatAPostWhoseResponseWasTooSlow(t *testing.T) {
	for name, check := range map[string]func(*http.Response) error{
		"for the caller": nil,
		"for Check": func(resp *http.Response) error {
			_, err := io.ReadAll(resp.Body)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				posts := 0
				base := fake(func(req *http.Request) (*http.Response, error) {
					posts++
					body, feed := io.Pipe()
					context.AfterFunc(req.Context(), func() { feed.CloseWithError(req.Context().Err()) })
					return &http.Response{StatusCode: 201, Body: body}, nil
				})
				err := quick(retry.AttemptTimeout(time.Second)).Do(t.Context(), func(ctx context.Context) error {
					got := send(&retryhttp.Transport{Base: base, Check: check}, request(t, "POST", fakeURL, nil).WithContext(ctx))
					err := cmp.Or(got.err, got.readErr)
					require.True(t, os.IsTimeout(err))
					return err
				})
				require.ErrorIs(t, err, context.DeadlineExceeded)
				require.Equal(t, 1, posts)
			})
		})
	}
}

func TestAKeyThatMayHaveBeenUsedFollowsARedirect(t *testing.T) {
	for name, elsewhere := range map[string]bool{"same server": false, "other server": true} {
		t.Run(name, func(t *testing.T) {
			var keys list[string]
			target := ""
			handle := func(w http.ResponseWriter, r *http.Request, _ int) {
				keys.add(r.Header.Get("Idempotency-Key"))
				switch _, _ = io.Copy(io.Discard, r.Body); len(keys.all()) {
				case 1:
					hangUp()
				case 2, 3:
					http.Redirect(w, r, target+"/moved", http.StatusTemporaryRedirect)
				case 4:
					w.WriteHeader(409)
				default:
					w.WriteHeader(503)
				}
			}
			want := 6
			if elsewhere { // where a 503 is not retried
				target, want = http1.serve(t, handle).URL, 5
			}
			s := http1.serve(t, handle)
			s.transport.IdempotencyKeys = true
			send(s.transport, kinds["POST"].request(t, s.URL)).requireIs(t, 503, "")
			require.NotEmpty(t, keys.all()[0])
			requireAllAre(t, keys.all()[0], want, keys.all())
		})
	}
}

func TestAKeyThatWasNotUsedStaysWithItsServer(t *testing.T) {
	other := http1.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		_, _ = io.WriteString(w, r.Header.Get("Idempotency-Key"))
	})
	s := http1.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	})
	s.transport.IdempotencyKeys = true
	send(s.transport, kinds["POST"].request(t, s.URL)).requireIs(t, 200, "")
}

func TestATokenStaysAtHomeOverABaseThatRebuildsRequests(t *testing.T) {
	var tokens []string
	base := fake(func(req *http.Request) (*http.Response, error) {
		tokens = append(tokens, req.Header.Get("Token"))
		resp := &http.Response{StatusCode: 200, Request: request(t, "GET", req.URL.String(), nil)}
		if len(tokens) < 3 {
			resp.StatusCode, resp.Header = 302, header("Location", "http://stranger.invalid/")
		}
		return resp, nil
	})
	send(&retryhttp.Transport{Base: base, Prepare: addToken}, request(t, "GET", fakeURL, nil)).requireIs(t, 200, "")
	require.Equal(t, []string{"1", "", ""}, tokens)
}
