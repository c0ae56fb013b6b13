package retryhttp_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
)

// bubbleStart is the time at which every synctest bubble begins.
var bubbleStart = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// fromNginx is a file with the validators that nginx would give it.
func fromNginx(text string, modified time.Time) version {
	return version{text, fmt.Sprintf(`"%x-%x"`, modified.Unix(), len(text)), modified}
}

// withHeaders sets headers, or with an empty value removes them, before h runs.
func withHeaders(h http.Handler, pairs ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for name, values := range header(pairs...) {
			if w.Header()[name] = values; values[0] == "" {
				w.Header().Del(name)
			}
		}
		h.ServeHTTP(w, r)
	}
}

// edited differs from content in its first and last bytes alone.
var edited = "!" + content[1:len(content)-1] + "!"

// recentFiles are the ways to serve a file that may be written again and keep
// its validator.
var recentFiles = map[string]func(text string) http.Handler{
	"nginx": func(text string) http.Handler { return fromNginx(text, bubbleStart) },
	"nginx, files kept open": func(text string) http.Handler {
		return fromNginx(text, bubbleStart.Add(-50*time.Second))
	},
	"nginx, a clock ahead": func(text string) http.Handler { return fromNginx(text, bubbleStart.Add(time.Hour)) },
	"nginx, no Last-Modified": func(text string) http.Handler {
		return version{text: text, etag: fromNginx(text, bubbleStart).etag}
	},
	"nginx, no Date": func(text string) http.Handler { return withHeaders(fromNginx(text, bubbleStart), "Date", "") },
	"nginx, through a cache": func(text string) http.Handler {
		return withHeaders(fromNginx(text, bubbleStart.Add(-time.Hour)), "Age", "3600")
	},
	"a hash of the date": func(text string) http.Handler {
		return version{text, `"9e107d9d372bb6826bd81d3542a419d6"`, bubbleStart}
	},
	"no quotes": func(text string) http.Handler { return version{text, "abc", bubbleStart} },
}

func TestARecentFileThatWasReplacedIsNeverSpliced(t *testing.T) {
	for name, serve := range recentFiles {
		old, replaced := serve(content), serve(edited)
		for when, deliveries := range map[string][]delivery{
			"at the first break":       {breaking(old, 1000), whole(replaced)},
			"at the second":            {breaking(old, 500), breaking(old, 1000), whole(replaced)},
			"during the recheck":       {breaking(old, 1000), breaking(old, 500), whole(replaced)},
			"and read in pieces":       {breaking(old, 1000), breaking(replaced, 300)},
			"during a stalled recheck": {breaking(old, 1000), pausing(old, 500, forever), whole(replaced)},
			"during a long stall":      {{by: old, after: 1000, pause: forever}, whole(replaced)},
		} {
			t.Run(name+"/"+when, func(t *testing.T) {
				play(t, deliveries, func(t *testing.T, p *playback) {
					got := p.get(t)
					require.ErrorContains(t, got.readErr, "the file has changed")
					require.Equal(t, content[:1000], got.body)
				})
			})
		}
	}
}

func TestARecentFileThatStaysTheSameResumes(t *testing.T) {
	for name, serve := range recentFiles {
		t.Run(name+"/one break costs no wait", func(t *testing.T) {
			play(t, []delivery{breaking(serve(content), 1000), whole(serve(content))}, func(t *testing.T, p *playback) {
				p.get(t).requireIs(t, 200, content)
				require.Equal(t, []string{"", "bytes=0-"}, p.asked("Range"))
				require.Zero(t, p.elapsed())
			})
		})
		t.Run(name+"/a stall in the recheck", func(t *testing.T) {
			play(t, []delivery{breaking(serve(content), 1000), pausing(serve(content), 600, forever)}, func(t *testing.T, p *playback) {
				p.get(t).requireIs(t, 200, content)
			})
		})
		t.Run(name+"/many wait once for its date to pass", func(t *testing.T) {
			play(t, []delivery{breaking(serve(content), 3000), breaking(serve(content), 700)}, func(t *testing.T, p *playback) {
				p.get(t).requireIs(t, 200, content)
				require.Equal(t, []string{"", "bytes=0-", "bytes=0-", "bytes=700-"}, p.asked("Range")[:4])
				require.Equal(t, 2*time.Second, p.elapsed())
			})
		})
	}
}

func TestARecheckKeepsToTheCallersRangeAndTheRulesOfAReader(t *testing.T) {
	for _, modified := range []time.Time{bubbleStart, bubbleStart.Add(-time.Hour)} {
		play(t, []delivery{breaking(fromNginx(content, modified), 100)}, func(t *testing.T, p *playback) {
			req := request(t, "GET", fakeURL, nil)
			req.Header.Set("Range", "bytes=500-2999")
			resp, err := p.transport.RoundTrip(req)
			require.NoError(t, err)
			defer resp.Body.Close()
			require.NoError(t, iotest.TestReader(resp.Body, []byte(content[500:3000])))
			require.Equal(t, "bytes=500-2999", p.asked("Range")[1])
		})
	}
}

func TestARecheckFromTheStartAcceptsA200(t *testing.T) {
	file := fromNginx(content, bubbleStart)
	noRanges := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file.ServeHTTP(w, &http.Request{Method: r.Method})
	})
	play(t, []delivery{breaking(file, 1000), whole(noRanges)}, func(t *testing.T, p *playback) {
		p.get(t).requireIs(t, 200, content)
	})
}

func TestACopyThatKeepsTheOldDateIsNoticed(t *testing.T) {
	yesterday := bubbleStart.Add(-24 * time.Hour)
	for name, serve := range map[string]func(string, time.Time) version{
		"nginx":         fromNginx,
		"Last-Modified": func(text string, modified time.Time) version { return version{text: text, modified: modified} },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, []delivery{breaking(serve(content, yesterday), 1000), whole(serve(otherContent, yesterday))}, func(t *testing.T, p *playback) {
				got := p.get(t)
				require.ErrorContains(t, got.readErr, "the file has changed")
				require.ErrorIs(t, got.readErr, io.ErrUnexpectedEOF)
				require.Equal(t, content[:1000], got.body)
				require.Equal(t, []string{"", "bytes=744-"}, p.asked("Range"))
			})
		})
	}
}

func TestAnOldFileIsNotFetchedAgainThoughACacheHasHeldItLonger(t *testing.T) {
	file := withHeaders(version{content, `"v1"`, bubbleStart.Add(-time.Hour)}, "Age", "86400")
	play(t, []delivery{breaking(file, 1000), whole(file)}, func(t *testing.T, p *playback) {
		p.get(t).requireIs(t, 200, content)
		require.Equal(t, []string{"", "bytes=1000-"}, p.asked("Range"))
	})
}

func TestValidatorsInFormsThatHTTPDoesNotAllow(t *testing.T) {
	serve := func(text string, headers ...string) http.Handler { return withHeaders(version{text: text}, headers...) }
	const date, later = "Fri, 01 Jan 1999 10:00:00 ", "Fri, 01 Jan 1999 10:00:01 "
	for name, c := range map[string]struct{ first, same, other []string }{
		"ETag without quotes":       {[]string{"Etag", "0x8D4"}, []string{"Etag", "0x8D4"}, []string{"Etag", "0x8D5"}},
		"quotes only on the 206":    {[]string{"Etag", "abc"}, []string{"Etag", `"abc"`}, []string{"Etag", `W/"abc"`}},
		"a constant without quotes": {[]string{"Etag", "null", "Last-Modified", date + "GMT"}, []string{"Etag", "null", "Last-Modified", date + "GMT"}, []string{"Etag", "null", "Last-Modified", later + "GMT"}},
		"date in UTC":               {[]string{"Last-Modified", date + "UTC"}, []string{"Last-Modified", date + "GMT"}, []string{"Last-Modified", later + "UTC"}},
		"date with a numeric zone":  {[]string{"Last-Modified", date + "+0000"}, []string{"Last-Modified", date + "+0000"}, []string{"Last-Modified", date + "+0100"}},
		"date in ISO 8601":          {[]string{"Last-Modified", "1999-01-01T10:00:00.5Z"}, []string{"Last-Modified", "1999-01-01T10:00:00.5Z"}, []string{"Last-Modified", "1999-01-01T10:00:00.6Z"}},
	} {
		first := breaking(serve(content, c.first...), 1000)
		t.Run(name+" resumes", func(t *testing.T) {
			play(t, []delivery{first, whole(serve(content, c.same...))}, func(t *testing.T, p *playback) {
				p.get(t).requireIs(t, 200, content)
				require.Equal(t, []string{"", ""}, p.asked("If-Range"))
			})
		})
		t.Run(name+" is never spliced", func(t *testing.T) {
			play(t, []delivery{first, whole(serve(edited, c.other...))}, func(t *testing.T, p *playback) {
				got := p.get(t)
				require.ErrorContains(t, got.readErr, "the file has changed")
				require.True(t, strings.HasPrefix(content, got.body))
			})
		})
	}
}
