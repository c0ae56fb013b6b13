// Package llm runs the recipe for an LLM client. It is a package of its own
// because the SDK is slow to compile.
package llm

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// newClient returns the recipe's client, which reads nothing from the
// environment and talks only to server.
func newClient(server *httptest.Server) anthropic.Client {
	opts := []option.RequestOption{option.WithoutEnvironmentDefaults(), option.WithBaseURL(server.URL), option.WithAPIKey("test")}

	client := retryhttp.NewClient(retry.PaceAll(), retry.MaxElapsed(10*time.Minute))
	opts = append(opts, option.WithHTTPClient(client), option.WithMaxRetries(0))
	llm := anthropic.NewClient(opts...)

	return llm
}

func ask(ctx context.Context, llm *anthropic.Client, prompt string) (string, error) {
	message, err := llm.Messages.New(ctx, anthropic.MessageNewParams{
		Model: "test", MaxTokens: 100,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(prompt))},
	})
	if err != nil {
		return "", err
	}
	return message.Content[0].Text, nil
}

// A provider echoes prompts, as far as one rate limit allows.
type provider struct {
	perSecond, burst float64

	mu       sync.Mutex
	tokens   float64
	filled   time.Time
	refused  int
	answered map[string]int
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []struct{ Content []struct{ Text string } }
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.tokens, p.filled = min(p.burst, p.tokens+now.Sub(p.filled).Seconds()*p.perSecond), now
	w.Header().Set("Content-Type", "application/json")
	if p.tokens < 1 {
		p.refused++
		w.Header().Set("Retry-After-Ms", fmt.Sprintf("%.1f", 0.1+1000*(1-p.tokens)/p.perSecond))
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprint(w, `{"type": "error", "error": {"type": "rate_limit_error"}}`)
		return
	}
	prompt := request.Messages[0].Content[0].Text
	p.tokens--
	p.answered[prompt]++
	fmt.Fprintf(w, `{"type": "message", "content": [{"type": "text", "text": %q}]}`, prompt)
}

func TestTwoHundredWorkersShareOneRateLimit(t *testing.T) {
	const workers, each = 200, 3
	p := &provider{perSecond: 100, burst: 20, answered: map[string]int{}}
	server := httptest.NewServer(p)
	defer server.Close()
	llm, start := newClient(server), time.Now()

	var all sync.WaitGroup
	for worker := range workers {
		all.Go(func() {
			for i := range each {
				prompt := fmt.Sprint(worker, ".", i)
				answer, err := ask(t.Context(), &llm, prompt)
				assert.NoError(t, err)
				assert.Equal(t, prompt, answer)
			}
		})
	}
	all.Wait()
	server.Close()

	t.Logf("%d prompts in %v, with %d requests refused", len(p.answered), time.Since(start), p.refused)
	require.Len(t, p.answered, workers*each)
	for prompt, times := range p.answered {
		require.Equal(t, 1, times, prompt)
	}
	// Workers that each obeyed only their own hint would be refused many times for each answer.
	require.Less(t, p.refused, workers*each)
}

func TestAPromptIsSentAgainOnlyWhereThatIsSafeOrAllowed(t *testing.T) {
	for name, c := range map[string]struct {
		status      int
		shouldRetry string
		idempotent  bool
		retried     bool
	}{
		"overloaded":                  {status: 529, retried: true},
		"a 500":                       {status: 500},
		"a 500 that asks for a retry": {status: 500, shouldRetry: "true", retried: true},
		"a 500 under Idempotent":      {status: 500, idempotent: true, retried: true},
		"a 429 that asks for none":    {status: 429, shouldRetry: "false"},
	} {
		t.Run(name, func(t *testing.T) {
			p := &provider{perSecond: 100, burst: 20, answered: map[string]int{}}
			var once sync.Once
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				serve := p.ServeHTTP
				once.Do(func() {
					serve = func(w http.ResponseWriter, _ *http.Request) {
						w.Header().Set("X-Should-Retry", c.shouldRetry)
						http.Error(w, `{"type": "error"}`, c.status)
					}
				})
				serve(w, r)
			}))
			defer server.Close()
			llm, ctx := newClient(server), t.Context()
			if c.idempotent {
				ctx = retryhttp.Idempotent(ctx)
			}
			_, err := ask(ctx, &llm, "hello")
			if c.retried {
				require.NoError(t, err)
				return
			}
			var refusal *anthropic.Error
			require.ErrorAs(t, err, &refusal)
			require.Equal(t, c.status, refusal.StatusCode)
		})
	}
}
