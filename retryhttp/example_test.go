package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// flaky starts a server that gives its first request to first, and answers the
// others with "ok".
func flaky(first http.HandlerFunc) *httptest.Server {
	var requests atomic.Int32
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			first(w, r)
			return
		}
		fmt.Fprint(w, "ok")
	}))
}

func unavailable(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

// show sends req and prints the response's status.
func show(client *http.Client, req *http.Request) {
	resp, err := client.Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
}

func ExampleNewClient() {
	server := flaky(unavailable)
	defer server.Close()
	url := server.URL

	client := retryhttp.NewClient(retry.MaxRetries(3), retry.AttemptTimeout(10*time.Second))
	resp, err := client.Get(url)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}

func ExampleWithOptions() {
	server := flaky(unavailable)
	defer server.Close()

	ctx := retryhttp.WithOptions(context.Background(), retry.MaxRetries(0))
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	show(retryhttp.NewClient(), req)
	// Output: 503 Service Unavailable
}

func ExampleIdempotent() {
	server := flaky(unavailable)
	defer server.Close()
	ctx, url, query := context.Background(), server.URL, strings.NewReader(`{"search": "socks"}`)

	req, _ := http.NewRequestWithContext(retryhttp.Idempotent(ctx), http.MethodPost, url, query)
	show(retryhttp.NewClient(), req)
	// Output: 200 OK
}

// A tokenCache stands for your own.
type tokenCache struct{ rejected atomic.Int32 }

func (c *tokenCache) Get(context.Context) (string, error) {
	return fmt.Sprint("Bearer token", c.rejected.Load()+1), nil
}

func (c *tokenCache) Drop(token string) {
	fmt.Println("rejected:", token)
	c.rejected.Add(1)
}

// Refresh a token once after a 401.
func ExampleTransport_refreshToken() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer token2" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	tokens := new(tokenCache)

	errExpired := errors.New("token expired")
	client := &http.Client{Transport: &retryhttp.Transport{
		Policy: retry.MustPolicy(retry.MaxRetriesIf(1, retry.Is(errExpired))),
		Prepare: func(req *http.Request, _ int) error {
			token, err := tokens.Get(req.Context())
			req.Header.Set("Authorization", token)
			return err
		},
		Check: func(resp *http.Response) error {
			token := resp.Request.Header.Get("Authorization")
			if resp.StatusCode == http.StatusUnauthorized && token != "" {
				tokens.Drop(token)
				return errExpired
			}
			return retryhttp.CheckStatus(resp)
		},
	}}

	req, _ := http.NewRequest(http.MethodPost, server.URL, nil)
	show(client, req)
	tokens.rejected.Store(5) // from now on no token helps
	show(client, req)
	// Output:
	// rejected: Bearer token1
	// 200 OK
	// rejected: Bearer token6
	// rejected: Bearer token7
	// 401 Unauthorized
}

// A key makes a POST repeatable.
func ExampleTransport_idempotencyKey() {
	server := flaky(unavailable)
	defer server.Close()
	ctx, url, orderID, payment := context.Background(), server.URL, "order-1042", strings.NewReader("amount=25")

	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, payment)
	req.Header.Set("Idempotency-Key", orderID)
	show(retryhttp.NewClient(), req)
	// Output: 200 OK
}

// sdkConfig stands for that of an SDK.
type sdkConfig struct {
	HTTPClient *http.Client
	MaxRetries int
}

// Give an SDK the client, and turn its own retries off.
func Example_sdk() {
	server := flaky(unavailable)
	defer server.Close()

	config := sdkConfig{
		HTTPClient: retryhttp.NewClient(retry.Name("billing"), retry.NewBudget(0.1, 10)),
		MaxRetries: 0, // the SDK's own
	}

	req, _ := http.NewRequest(http.MethodGet, server.URL, nil)
	show(config.HTTPClient, req)
	// Output: 200 OK
}

// Inside an outer call, Err keeps a POST that may have arrived from being sent again.
func ExampleErr() {
	server := flaky(unavailable)
	defer server.Close()
	ctx, client, url := context.Background(), retryhttp.NewClient(), server.URL

	err := retry.Do(ctx, func(ctx context.Context) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("amount=25"))
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.Err(resp)
	})
	fmt.Println(err)
	// Output: HTTP 503 Service Unavailable (not retried because it may have taken effect)
}

// The first attempt gets no answer, and a hedge does.
func ExampleTransport_hedging() {
	server := flaky(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	defer server.Close()

	client := &http.Client{Transport: &retryhttp.Transport{HedgeAfter: 50 * time.Millisecond}}

	req, _ := http.NewRequest(http.MethodGet, server.URL, nil)
	show(client, req)
	// Output: 200 OK
}
