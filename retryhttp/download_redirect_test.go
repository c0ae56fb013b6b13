package retryhttp_test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func redirectTo(location string) delivery { return whole(raw(302, "", "Location", location)) }

// urls returns the URL of each request.
func (p *playback) urls() (urls []string) {
	for _, req := range p.requests.all() {
		urls = append(urls, req.URL.String())
	}
	return urls
}

const (
	signedURL  = "http://store.invalid/file?signature=1"
	renewedURL = "http://store.invalid/file?signature=2"
)

var expired = whole(raw(403, "expired"))

func TestAnExpiredURLIsRenewedAtTheFirstOne(t *testing.T) {
	for _, status := range []int{400, 401, 403, 404, 410, 302} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			play(t, []delivery{
				redirectTo(signedURL), breaking(tagged, 1000), whole(raw(status, "", "Location", "/login")),
				redirectTo(renewedURL), breaking(tagged, 1000), whole(tagged),
			}, func(t *testing.T, p *playback) {
				p.get(t).requireIs(t, 200, content)
				require.Equal(t, []string{fakeURL, signedURL, signedURL, fakeURL, renewedURL, renewedURL}, p.urls())
				require.Len(t, p.seen.retries.all(), 2, "one for each break")
			})
		})
	}
}

func TestEachOriginGetsTheHeadersThatItGotBefore(t *testing.T) {
	play(t, []delivery{
		redirectTo("/step"), redirectTo(signedURL), breaking(tagged, 1000), expired,
		redirectTo("/step"), redirectTo(renewedURL), whole(tagged),
	}, func(t *testing.T, p *playback) {
		jar, err := cookiejar.New(nil)
		require.NoError(t, err)
		jar.SetCookies(&url.URL{Scheme: "http", Host: "store.invalid"}, []*http.Cookie{{Name: "at", Value: "store"}})
		p.transport.Prepare = func(req *http.Request, _ int) error {
			req.Header.Set("Token", "t")
			return nil
		}
		req := request(t, "GET", fakeURL, nil)
		req.Header.Set("Authorization", "a")
		sendBy(&http.Client{Transport: p.transport, Jar: jar}, req).requireIs(t, 200, content)
		require.Equal(t, []string{"a", "a", "", "", "a", "a", ""}, p.asked("Authorization"))
		require.Equal(t, []string{"t", "t", "", "", "t", "t", ""}, p.asked("Token"))
		require.Equal(t, []string{"", "", "at=store", "at=store", "", "", "at=store"}, p.asked("Cookie"))
	})
}

func TestARenewalIsRetried(t *testing.T) {
	play(t, []delivery{
		redirectTo(signedURL), breaking(tagged, 1000), expired, whole(raw(503, "")), expired, redirectTo(renewedURL), whole(tagged),
	}, func(t *testing.T, p *playback) {
		p.get(t).requireIs(t, 200, content)
	})
}

func TestTheFirstURLMayNowAnswerItselfOrSignThePath(t *testing.T) {
	for _, then := range []delivery{whole(tagged), redirectTo("http://store.invalid/signature-2/file")} {
		play(t, []delivery{redirectTo(signedURL), breaking(tagged, 1000), expired, then, whole(tagged)}, func(t *testing.T, p *playback) {
			p.get(t).requireIs(t, 200, content)
		})
	}
}

func TestARenewalThatIsUnsafeFails(t *testing.T) {
	yesterday := bubbleStart.Add(-24 * time.Hour)
	for name, c := range map[string]struct {
		file     version
		then     []delivery
		requests int // after the one that found the URL expired
		want     string
	}{
		"another host":           {tagged, []delivery{redirectTo("http://other.invalid/file")}, 1, "another origin"},
		"another port":           {tagged, []delivery{redirectTo("http://store.invalid:81/file")}, 1, "another origin"},
		"another scheme":         {tagged, []delivery{redirectTo("https://store.invalid/file")}, 1, "another origin"},
		"back to the first":      {tagged, []delivery{redirectTo(renewedURL), redirectTo(fakeURL)}, 2, "another origin"},
		"a bad Location":         {tagged, []delivery{redirectTo("http://%zz")}, 1, "status 302"},
		"a loop":                 {tagged, []delivery{redirectTo("/again")}, 10, "too often"},
		"refused again":          {tagged, []delivery{redirectTo(renewedURL), expired}, 2, "status 403"},
		"a new version":          {tagged, []delivery{redirectTo(renewedURL), whole(version{text: edited, etag: `"v2"`})}, 2, "has changed"},
		"another file, same tag": {tagged, []delivery{redirectTo(renewedURL), whole(version{text: otherContent, etag: `"v1"`})}, 2, "has changed"},
		"another file, same date": {
			fromNginx(content, yesterday), []delivery{redirectTo("http://store.invalid/other"), whole(fromNginx(edited, yesterday))}, 2, "has changed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, append([]delivery{redirectTo(signedURL), breaking(c.file, 1000), expired}, c.then...), func(t *testing.T, p *playback) {
				got := p.get(t)
				require.ErrorContains(t, got.readErr, c.want)
				require.NotContains(t, got.readErr.Error(), "signature")
				require.Equal(t, content[:1000], got.body)
				require.Len(t, p.requests.all(), 3+c.requests)
			})
		})
	}
}

func TestAPostThatRedirectedToADownloadIsNotSentAgain(t *testing.T) {
	play(t, []delivery{redirectTo(signedURL), breaking(tagged, 1000), expired}, func(t *testing.T, p *playback) {
		require.ErrorContains(t, send(p.transport, request(t, "POST", fakeURL, nil)).readErr, "status 403")
		require.Equal(t, []string{fakeURL, signedURL, signedURL}, p.urls())
	})
}
