// This program uses each package of the root module, as an installed dependency.
package main

import (
	"context"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"sync/atomic"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrysql"
)

func main() {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	resp, err := retryhttp.NewClient(retry.Fixed(0)).Get(server.URL)
	if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
		log.Fatalf("GET: %v, %v", resp, err)
	}
	server.Close()

	err = retry.Do(context.Background(), func(context.Context) error { return retrysql.ErrCommitUnknown })
	if !retry.IsPermanent(err) {
		log.Fatalf("an unknown commit gave %v", err)
	}
	if info, _ := debug.ReadBuildInfo(); len(info.Deps) != 1 {
		log.Fatalf("more than retry and the standard library is linked:\n%v", info)
	}
}
