package retryhttp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func TestAStalledDownloadResumes(t *testing.T) {
	for name, c := range map[string]struct{ stallTimeout, attemptTimeout, want time.Duration }{
		"after a minute by default":       {0, 0, time.Minute},
		"after AttemptTimeout by default": {0, 5 * time.Second, 5 * time.Second},
		"after StallTimeout":              {7 * time.Second, 5 * time.Second, 7 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, []delivery{pausing(tagged, 4000, forever)}, func(t *testing.T, p *playback) {
				if p.transport.StallTimeout = c.stallTimeout; c.attemptTimeout > 0 {
					p.follow(retry.AttemptTimeout(c.attemptTimeout))
				}
				p.get(t).requireIs(t, 200, content)
				require.Equal(t, []time.Duration{0, c.want, 2 * c.want}, p.times.all())
				require.Equal(t, []string{"", "bytes=4000-", "bytes=8000-"}, p.asked("Range"))
				require.True(t, os.IsTimeout(errors.Unwrap(p.seen.retries.all()[0].Err)))
				require.Len(t, p.seen.done.all(), 2)
				require.NoError(t, p.seen.done.all()[1].Err)
			})
		})
	}
}

func TestOnlyTimeInsideOneReadIsAStall(t *testing.T) {
	for _, limit := range []time.Duration{0, time.Minute} {
		play(t, []delivery{pausing(tagged, 1000, forever), whole(tagged)}, func(t *testing.T, p *playback) {
			p.transport.StallTimeout = limit
			resp, err := p.transport.RoundTrip(request(t, "GET", fakeURL, nil))
			require.NoError(t, err)
			defer resp.Body.Close()
			for _, idle := range []time.Duration{time.Hour, 59 * time.Second} {
				time.Sleep(idle)
				_, err = io.CopyN(io.Discard, resp.Body, 500)
				require.NoError(t, err)
			}
			rest, err := io.ReadAll(resp.Body)
			require.NoError(t, err)
			require.Equal(t, content[1000:], string(rest))
			require.Equal(t, []time.Duration{0, time.Hour + 119*time.Second}, p.times.all())
		})
	}
}

func TestByDefaultASlowDownloadStillFinishes(t *testing.T) {
	slow := pausing(tagged, 1000, time.Hour)
	for name, c := range map[string]struct {
		option   retry.Option
		then     delivery
		requests int
	}{
		"the server ignores ranges": {nil, whole(raw(200, content, "Etag", `"v1"`)), 2},
		"the file has changed":      {nil, whole(version{text: otherContent, etag: `"v2"`}), 2},
		"the server is down":        {nil, whole(raw(503, "")), 3},
		"no retry is allowed":       {retry.MaxRetries(0), whole(tagged), 1},
		"the wait is not over":      {retry.Fixed(2 * time.Hour), whole(tagged), 1},
		"the answer has not come":   {retry.MaxRetries(100), delivery{by: tagged, headers: forever}, 7},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, []delivery{slow, c.then}, func(t *testing.T, p *playback) {
				p.follow(c.option)
				p.get(t).requireIs(t, 200, content)
				require.Equal(t, time.Hour, p.elapsed())
				require.Len(t, p.requests.all(), c.requests)
				require.Len(t, p.seen.done.all(), 2)
			})
		})
	}
}

func TestByDefaultAServerThatIsAlwaysSlowIsGivenLonger(t *testing.T) {
	for name, slow := range map[string]delivery{
		"body":    pausing(tagged, 0, 3*time.Minute),
		"headers": {by: tagged, headers: 3 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, []delivery{breaking(tagged, 1000), slow}, func(t *testing.T, p *playback) {
				p.follow(retry.MaxRetries(100))
				p.get(t).requireIs(t, 200, content)
				require.Equal(t, []time.Duration{0, 0, time.Minute, 3 * time.Minute}, p.times.all())
			})
		})
	}
}

func TestAResumedBodyOutlivesARescueThatWasNotNeeded(t *testing.T) {
	play(t, []delivery{breaking(tagged, 1000), pausing(tagged, 1000, 90*time.Second), {by: tagged, headers: forever}}, func(t *testing.T, p *playback) {
		p.get(t).requireIs(t, 200, content)
		require.Equal(t, 90*time.Second, p.elapsed())
		require.Len(t, p.requests.all(), 3)
	})
}

func TestAStalledReadThatThenBreaks(t *testing.T) {
	stallsAndBreaks := delivery{by: tagged, after: 1000, pause: 90 * time.Second, breaks: true}
	down := whole(raw(503, ""))
	t.Run("waits for the resumption that is under way", func(t *testing.T) {
		play(t, []delivery{stallsAndBreaks, {by: tagged, headers: 50 * time.Second}}, func(t *testing.T, p *playback) {
			p.get(t).requireIs(t, 200, content)
			require.Equal(t, []time.Duration{0, time.Minute}, p.times.all())
		})
	})
	t.Run("fails with it", func(t *testing.T) {
		play(t, []delivery{stallsAndBreaks, {by: down.by, headers: 20 * time.Second}}, func(t *testing.T, p *playback) {
			require.ErrorIs(t, p.get(t).readErr, retry.ErrMaxRetries)
			require.Len(t, p.requests.all(), 3)
		})
	})
	t.Run("resumes though an earlier resumption gave up", func(t *testing.T) {
		play(t, []delivery{stallsAndBreaks, down, down, whole(tagged)}, func(t *testing.T, p *playback) {
			p.get(t).requireIs(t, 200, content)
			require.Equal(t, 90*time.Second, p.elapsed())
		})
	})
	t.Run("but not for ever", func(t *testing.T) {
		play(t, []delivery{stallsAndBreaks, {by: tagged, pause: time.Hour, breaks: true}}, func(t *testing.T, p *playback) {
			require.ErrorIs(t, p.get(t).readErr, retry.ErrMaxRetries)
			require.Len(t, p.requests.all(), 3)
		})
	})
}

func TestAStallAfterTheLastByteIsTheEnd(t *testing.T) {
	for _, limit := range []time.Duration{0, time.Minute} {
		play(t, []delivery{pausing(tagged, len(content), forever)}, func(t *testing.T, p *playback) {
			p.transport.StallTimeout = limit
			p.get(t).requireIs(t, 200, content)
			require.Equal(t, time.Minute, p.elapsed())
			require.Len(t, p.requests.all(), 1)
		})
	}
}

func TestStallTimeoutEndsADownloadThatMakesNoProgress(t *testing.T) {
	for name, then := range map[string]delivery{"body": pausing(tagged, 0, forever), "headers": {by: tagged, headers: forever}} {
		t.Run(name, func(t *testing.T) {
			play(t, []delivery{pausing(tagged, 1000, forever), then}, func(t *testing.T, p *playback) {
				p.transport.StallTimeout = time.Second
				got := p.get(t)
				require.Equal(t, content[:1000], got.body)
				require.ErrorIs(t, got.readErr, retry.ErrMaxRetries)
				require.True(t, os.IsTimeout(got.readErr))
				require.Equal(t, 3*time.Second, p.elapsed())
			})
		})
	}
}

func TestABodyThatCannotResume(t *testing.T) {
	justWritten := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		version{text: content, modified: time.Now()}.ServeHTTP(w, r)
	})
	for name, c := range map[string]struct {
		method string
		by     http.Handler
		status int
	}{
		"no validator":    {"GET", version{text: content}, 200},
		"only a new date": {"GET", justWritten, 200},
		"a stream":        {"GET", raw(200, content), 200},
		"a POST's":        {"POST", tagged, 200},
		"an error's":      {"POST", raw(500, content), 500},
	} {
		slow := []delivery{pausing(c.by, 1000, time.Hour)}
		t.Run(name+" has no limit by default", func(t *testing.T) {
			play(t, slow, func(t *testing.T, p *playback) {
				p.follow(retry.AttemptTimeout(time.Second))
				send(p.transport, request(t, c.method, fakeURL, nil)).requireIs(t, c.status, content)
				require.Len(t, p.requests.all(), 1)
			})
		})
		t.Run(name+" fails after StallTimeout", func(t *testing.T) {
			play(t, slow, func(t *testing.T, p *playback) {
				p.transport.StallTimeout = time.Second
				got := send(p.transport, request(t, c.method, fakeURL, nil))
				require.Equal(t, content[:1000], got.body)
				require.ErrorContains(t, got.readErr, "stalled")
				require.ErrorIs(t, got.readErr, context.DeadlineExceeded)
				require.True(t, os.IsTimeout(got.readErr))
				require.Equal(t, c.method == "POST", retry.IsPermanent(got.readErr))
				require.Equal(t, time.Second, p.elapsed())
				require.Len(t, p.requests.all(), 1)
			})
		})
	}
}

func TestANegativeStallTimeoutIsNoLimit(t *testing.T) {
	play(t, []delivery{breaking(tagged, 1000), {by: tagged, headers: time.Hour, pause: time.Hour}}, func(t *testing.T, p *playback) {
		p.transport.StallTimeout = -1
		p.get(t).requireIs(t, 200, content)
		require.Len(t, p.requests.all(), 2)
	})
}

func TestStallTimeoutLeavesAnUpgradedConnectionAlone(t *testing.T) {
	conn := spyOn("")
	transport := &retryhttp.Transport{StallTimeout: time.Second, Base: answering(new(int), 101, func() io.ReadCloser { return conn })}
	resp, err := transport.RoundTrip(request(t, "GET", fakeURL, nil))
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Same(t, conn, resp.Body)
}

func TestCloseEndsAStalledReadAndItsRescue(t *testing.T) {
	play(t, []delivery{pausing(tagged, 1000, forever), {by: tagged, headers: forever}}, func(t *testing.T, p *playback) {
		resp, err := p.transport.RoundTrip(request(t, "GET", fakeURL, nil))
		require.NoError(t, err)
		defer resp.Body.Close()
		time.AfterFunc(90*time.Second, func() { resp.Body.Close() })
		_, err = io.ReadAll(resp.Body)
		require.Error(t, err)
		require.Equal(t, 90*time.Second, p.elapsed())
		synctest.Wait()
		require.Error(t, p.requests.all()[1].Context().Err())
		require.Len(t, p.seen.done.all(), 2)
	})
}

func TestAPanicInARescueReachesTheReader(t *testing.T) {
	play(t, []delivery{pausing(tagged, 1000, forever)}, func(t *testing.T, p *playback) {
		p.follow(retry.OnRetry(func(context.Context, retry.Event) { panic("in a hook") }))
		require.PanicsWithValue(t, "in a hook", func() { p.get(t) })
		require.Equal(t, time.Minute, p.elapsed())
	})
}

func TestADeadlineKeepsTheEarlierFailure(t *testing.T) {
	cut, stalled, down := breaking(tagged, 1000), pausing(tagged, 1000, forever), whole(raw(503, ""))
	noAnswer := delivery{by: tagged, headers: forever}
	for name, c := range map[string]struct {
		seconds    int
		deliveries []delivery
		want       []string
	}{
		"in a range request":            {30, []delivery{cut, noAnswer}, []string{"unexpected EOF"}},
		"in the one after a 503":        {30, []delivery{cut, down, noAnswer}, []string{"unexpected EOF", "503"}},
		"in a rescue":                   {100, []delivery{stalled, noAnswer}, []string{"stalled"}},
		"in the resumed body":           {30, []delivery{cut, stalled}, []string{"unexpected EOF"}},
		"after the rescue has given up": {100, []delivery{stalled, down}, []string{"stalled", "503"}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.deliveries, func(t *testing.T, p *playback) {
				limit := time.Duration(c.seconds) * time.Second
				err := send(p.transport, within(t, limit)).readErr
				require.Equal(t, limit, p.elapsed())
				require.ErrorIs(t, err, context.DeadlineExceeded)
				require.True(t, os.IsTimeout(err))
				for _, want := range c.want {
					require.ErrorContains(t, err, want)
				}
			})
		})
	}
}

func TestAStallOnASocket(t *testing.T) {
	for name, stallTimeout := range map[string]time.Duration{"default": 0, "StallTimeout": 200 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			eachProtocolAtOnce(t, func(t *testing.T, p protocol) {
				s := p.serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
					if r.Header.Get("Range") != "" {
						tagged.ServeHTTP(w, r)
						return
					}
					raw(200, content[:1000], "Etag", `"v1"`, "Content-Length", "10000")(w, r)
					flush(w)
					stall(r)
				})
				s.transport.StallTimeout = stallTimeout
				s.transport.Policy = quick(retry.MaxRetries(100), retry.AttemptTimeout(300*time.Millisecond))
				s.get(t).requireIs(t, 200, content)
			})
		})
	}
}

// The read and its rescue run at the same instant, so either may come first.
func TestAReadThatReturnsJustAsItIsRescuedLosesNoByte(t *testing.T) {
	for _, file := range []version{tagged, fromNginx(content, bubbleStart)} {
		for after := 1000; after < 1100; after++ {
			play(t, []delivery{{by: file, after: after, pause: time.Minute, breaks: after%2 == 0}}, func(t *testing.T, p *playback) {
				p.get(t).requireIs(t, 200, content)
			})
		}
	}
}

// Outside a synctest bubble, reads pass their timers on to each other.
func TestAShortStallLimitHoldsAfterReadsWithALongOne(t *testing.T) {
	t.Parallel()
	get := func(limit time.Duration, body io.ReadCloser) error {
		base := answering(new(int), 200, func() io.ReadCloser { return body })
		return send(&retryhttp.Transport{Base: base, StallTimeout: limit}, request(t, "GET", fakeURL, nil)).readErr
	}
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for range 10 {
				assert.NoError(t, get(time.Hour, spyOn("quick")))

				stalled, feed := io.Pipe()
				watchdog := time.AfterFunc(patience, func() { feed.Close() })
				assert.True(t, os.IsTimeout(get(ms, stalled)))
				watchdog.Stop()

				assert.NoError(t, get(time.Hour, spyOn("quick")))
				slow, trickle := io.Pipe()
				time.AfterFunc(3*ms, func() { trickle.Close() })
				assert.NoError(t, get(time.Hour, slow))
			}
		})
	}
	workers.Wait()
}
