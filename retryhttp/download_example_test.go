package retryhttp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/retry/retry/retryhttp"
)

func saveTo(file io.Writer, url string) (int64, error) {
	resp, err := retryhttp.NewClient().Get(url)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("download: %s", resp.Status)
	}
	return io.Copy(file, resp.Body)
}

// A download goes on where it broke off.
func Example_resume() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tagged.ServeHTTP(&cutter{w, 4000}, r) // hangs up after 4000 bytes of each response
	}))
	defer server.Close()

	fmt.Println(saveTo(io.Discard, server.URL))
	// Output: 10000 <nil>
}

// StallTimeout also ends a stream that has gone quiet.
func ExampleTransport_stallTimeout() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		flush(w)
		stall(r)
	}))
	defer server.Close()

	client := &http.Client{Transport: &retryhttp.Transport{StallTimeout: 30 * time.Second}}
	client.Transport.(*retryhttp.Transport).StallTimeout /= 1000 // to keep the example quick

	resp, err := client.Get(server.URL)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	_, err = io.ReadAll(resp.Body)
	fmt.Println(os.IsTimeout(err))
	// Output: true
}
