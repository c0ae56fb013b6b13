package httptests

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/e2e/internal/servers"
)

func TestNginxsRateLimitIsObeyed(t *testing.T) {
	t.Parallel()
	nginx := servers.Nginx(t, `limit_req_zone $server_port zone=all:1m rate=1r/s;`, `
		limit_req zone=all;
		limit_req_status 429;
		add_header Retry-After 1 always;`)
	nginx.Put("page", []byte("hello"))
	var waits []time.Duration
	c := newClient(t, retry.OnRetry(func(_ context.Context, e retry.Event) {
		require.EqualError(t, e.Err, "HTTP 429 Too Many Requests")
		waits = append(waits, e.Delay)
	}))

	for len(waits) < 2 {
		status, body, err := c.fetch("GET", "http://"+nginx.Addr+"/page", "")
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, status)
		require.Equal(t, "hello", string(body))
	}
	for _, wait := range waits {
		require.GreaterOrEqual(t, wait, time.Second)
	}
}

// putOld gives nginx a file that last changed a day ago.
func putOld(t *testing.T, nginx *servers.NginxServer, content []byte) {
	yesterday := time.Now().Add(-24 * time.Hour)
	require.NoError(t, os.Chtimes(nginx.Put("file", content), yesterday, yesterday))
}

func TestADownloadFromNginxResumes(t *testing.T) {
	t.Parallel()
	content := noise(1, 1_000_000)
	for name, directives := range map[string]string{"ETag": "", "Last-Modified": "etag off;"} {
		t.Run(name, func(t *testing.T) {
			nginx := servers.Nginx(t, "", directives)
			putOld(t, nginx, content)
			url := "http://" + proxy(t, nginx.Addr, cutAfter("downstream", 20_000)) + "/file"
			c := newClient(t)

			status, body, err := c.fetch("GET", url, "")
			require.NoError(t, err)
			require.Equal(t, http.StatusOK, status)
			require.True(t, bytes.Equal(content, body))
			require.GreaterOrEqual(t, c.retries.Load(), int32(50))

			status, body, err = c.fetch("GET", url, "", "Range", "bytes=1234-654321")
			require.NoError(t, err)
			require.Equal(t, http.StatusPartialContent, status)
			require.True(t, bytes.Equal(content[1234:654322], body))
		})
	}
}

func TestADownloadFromNginxIsNeverSpliced(t *testing.T) {
	t.Parallel()
	content := noise(1, 500_000)
	for name, c := range map[string]struct {
		directives string
		change     bool
		want       string
	}{
		"file changed":         {"", true, "the file has changed"},
		"date changed":         {"etag off;", true, "the file has changed"},
		"no ranges":            {"max_ranges 0;", false, "status 200"},
		"zipped as it is sent": {"gzip on; gzip_types *;", false, "unexpected EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			nginx := servers.Nginx(t, "", c.directives)
			putOld(t, nginx, content)
			resp, err := newClient(t).Get("http://" + proxy(t, nginx.Addr, cutAfter("downstream", 100_000)) + "/file")
			require.NoError(t, err)
			defer resp.Body.Close()
			if c.change {
				nginx.Put("file", noise(2, len(content)))
			}
			body, err := io.ReadAll(resp.Body)
			require.ErrorContains(t, err, c.want)
			require.Less(t, len(body), 100_000)
			require.True(t, bytes.HasPrefix(content, body))
		})
	}
}

// readFromNginx requests a file through a proxy that cuts every response, and
// runs between before it reads the body.
func readFromNginx(t *testing.T, nginx *servers.NginxServer, path string, between func(http.Header)) ([]byte, error) {
	resp, err := newClient(t).Get("http://" + proxy(t, nginx.Addr, cutAfter("downstream", 100_000)) + path)
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, http.StatusOK, resp.StatusCode)
	between(resp.Header)
	return io.ReadAll(resp.Body)
}

func TestAFileReplacedUnderTheSameETagIsNeverSpliced(t *testing.T) {
	t.Parallel()
	content := noise(1, 500_000)
	edited := bytes.Clone(content)
	edited[0]++
	edited[len(edited)-1]++
	for name, c := range map[string]struct {
		age         time.Duration
		replacement []byte
	}{
		"within its second":                     {0, noise(2, len(content))},
		"within its second, by two bytes":       {0, edited},
		"a day later, by a copy with that date": {24 * time.Hour, noise(2, len(content))},
	} {
		t.Run(name, func(t *testing.T) {
			nginx, written := servers.Nginx(t, "", ""), time.Now().Add(-c.age)
			// Set, so that the two writes share a second on a busy machine too.
			put := func(content []byte) { require.NoError(t, os.Chtimes(nginx.Put("file", content), written, written)) }
			put(content)
			body, err := readFromNginx(t, nginx, "/file", func(first http.Header) {
				put(c.replacement)
				resp, err := newClient(t).Head("http://" + nginx.Addr + "/file")
				require.NoError(t, err)
				defer resp.Body.Close()
				require.Equal(t, first.Get("Etag"), resp.Header.Get("Etag"))
			})
			require.ErrorContains(t, err, "the file has changed")
			require.True(t, bytes.HasPrefix(content, body))
		})
	}
}

func TestAFileThatNginxHasJustGotResumes(t *testing.T) {
	t.Parallel()
	nginx, content := servers.Nginx(t, "", ""), noise(1, 500_000)
	nginx.Put("file", content)
	body, err := readFromNginx(t, nginx, "/file", func(http.Header) {})
	require.NoError(t, err)
	require.True(t, bytes.Equal(content, body))
}

func TestADownloadFromNginxOutlivesItsSignedURL(t *testing.T) {
	t.Parallel()
	// The first URL signs with the latest ticket, and only that one is valid.
	nginx := servers.Nginx(t, "", `
		absolute_redirect off;
		location = /latest {
			if (-f $document_root/ticket2) { return 302 /file?ticket=2; }
			return 302 /file?ticket=1;
		}
		location = /file {
			if (!-f $document_root/ticket$arg_ticket) { return 410; }
		}`)
	content := noise(1, 500_000)
	putOld(t, nginx, content)
	ticket := nginx.Put("ticket1", nil)
	body, err := readFromNginx(t, nginx, "/latest", func(http.Header) {
		require.NoError(t, os.Remove(ticket))
		nginx.Put("ticket2", nil)
	})
	require.NoError(t, err)
	require.True(t, bytes.Equal(content, body))
}
