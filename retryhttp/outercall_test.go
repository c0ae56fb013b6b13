package retryhttp_test

import (
	"cmp"
	"context"
	"fmt"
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

func TestAPostInsideAPlainCallArrivesOnceByEveryRoute(t *testing.T) {
	halfABody := func(w http.ResponseWriter, r *http.Request, _ int) {
		flush(w)
		stall(r)
	}
	redirect := func(to string) handler {
		return func(w http.ResponseWriter, r *http.Request, n int) {
			if r.URL.Path == "/stall" {
				stall(r)
			}
			w.Header().Set("Location", fmt.Sprint(to, "?", n))
			w.WriteHeader(http.StatusSeeOther)
		}
	}
	for name, c := range map[string]struct {
		answer  handler
		timeout time.Duration
		cancel  bool // the function cancels its own context before it reads
		want    string
	}{
		"CheckStatus":                {answer: statuses(504), want: "HTTP 504"},
		"timeout before the headers": {answer: func(_ http.ResponseWriter, r *http.Request, _ int) { stall(r) }, timeout: time.Second},
		"timeout in the body":        {answer: halfABody, timeout: time.Second},
		"timeout after a redirect":   {answer: redirect("/stall"), timeout: time.Second},
		"redirect loop":              {answer: redirect("/again"), want: "redirects"},
		"bad Location":               {answer: redirect("/%zz"), want: "Location"},
		"cancelled in the body":      {answer: halfABody, cancel: true, want: "context canceled"},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocolAtOnce(t, func(t *testing.T, p protocol) {
				var posts list[bool]
				s := p.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
					if _, _ = io.Copy(io.Discard, r.Body); r.Method == "POST" {
						posts.add(true)
					}
					c.answer(w, r, n)
				})
				client := &http.Client{Transport: &retryhttp.Transport{Base: s.base}}
				if p == http1 {
					client = retryhttp.NewClient()
					defer client.CloseIdleConnections()
				}
				client.Timeout = c.timeout
				err := retry.Do(t.Context(), func(ctx context.Context) error {
					ctx, cancel := context.WithCancel(ctx)
					defer cancel()
					resp, err := client.Do(kinds["POST"].request(t, s.URL).WithContext(ctx))
					if err != nil {
						return err
					}
					defer resp.Body.Close()
					if c.cancel {
						cancel()
					}
					_, err = io.ReadAll(resp.Body)
					return cmp.Or(err, retryhttp.CheckStatus(resp))
				})
				require.ErrorContains(t, err, c.want)
				require.Equal(t, c.timeout > 0, os.IsTimeout(err), "%v", err)
				require.Len(t, posts.all(), 1)
			})
		})
	}
}

func TestTheCallersKeyCountsOnlyAtTheFirstServer(t *testing.T) {
	for name, elsewhere := range map[string]bool{"same server": false, "other server": true} {
		var posts list[bool]
		target := ""
		handle := func(w http.ResponseWriter, r *http.Request, _ int) {
			if r.URL.Path != "/moved" {
				http.Redirect(w, r, target+"/moved", http.StatusTemporaryRedirect)
				return
			}
			posts.add(true)
			w.WriteHeader(503)
		}
		if elsewhere {
			target = http1.serve(t, handle).URL
		}
		s := http1.serve(t, handle)
		require.Error(t, retry.Do(t.Context(), func(context.Context) error {
			return retryhttp.Err(send(s.transport, kinds["key"].request(t, s.URL)).Response)
		}))
		require.Len(t, posts.all(), attemptsIf(!elsewhere), name)
	}
}

func TestADeadlineThatCutsAnAttemptKeepsTheEarlierFailure(t *testing.T) {
	for _, method := range []string{"GET", "POST"} {
		for _, clientTimeout := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				attempts := 0
				client := &http.Client{Transport: &retryhttp.Transport{Base: fake(func(req *http.Request) (*http.Response, error) {
					if attempts == 0 {
						return answering(&attempts, 429, nil)(req)
					}
					<-req.Context().Done()
					return nil, req.Context().Err()
				})}}
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				if clientTimeout {
					client.Timeout = time.Second
				}
				err := sendBy(client, request(t, method, fakeURL, nil).WithContext(ctx)).err
				require.ErrorIs(t, err, context.DeadlineExceeded)
				require.ErrorContains(t, err, "HTTP 429")
				require.True(t, clientTimeout || retry.IsType[*retryhttp.StatusError](err))
			})
		}
	}
}
