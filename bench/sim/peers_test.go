package sim

import (
	"context"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/sony/gobreaker/v2"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/internal/caller"
	"github.com/retry/retry/retryhttp"
)

func everyErrorIsRetryable(o *awsretry.StandardOptions) {
	o.Retryables = []awsretry.IsErrorRetryable{awsretry.IsErrorRetryableFunc(func(error) aws.Ternary { return aws.TrueTernary })}
}

// awsStandard is the AWS SDK's default mode.
func awsStandard() caller.Func { return throughAWS(awsretry.NewStandard(everyErrorIsRetryable)) }

// awsAdaptive is its adaptive mode, which acts only on throttling, so every failure
// is called that.
func awsAdaptive() caller.Func {
	return throughAWS(nudged{awsretry.NewAdaptiveMode(func(o *awsretry.AdaptiveModeOptions) {
		o.Throttles = []awsretry.IsErrorThrottle{awsretry.IsErrorThrottleFunc(func(err error) aws.Ternary { return aws.BoolTernary(err != nil) })}
		o.StandardOptions = append(o.StandardOptions, everyErrorIsRetryable)
	})})
}

// nudged lets virtual time pass while the adaptive mode waits for a token. Its wait
// can round to zero, and it would then poll for ever at one instant.
type nudged struct{ *awsretry.AdaptiveMode }

func (n nudged) GetAttemptToken(ctx context.Context) (func(error) error, error) {
	return n.AdaptiveMode.GetAttemptToken(nudgingContext{ctx})
}

type nudgingContext struct{ context.Context }

func (c nudgingContext) Done() <-chan struct{} {
	time.Sleep(time.Microsecond)
	return c.Context.Done()
}

func throughAWS(retryer aws.Retryer) caller.Func {
	attempts := awsretry.NewAttemptMiddleware(retryer, func(request any) any { return request })
	return func(ctx context.Context, fn func(context.Context) error) error {
		_, _, err := attempts.HandleFinalize(ctx, middleware.FinalizeInput{}, middleware.FinalizeHandlerFunc(
			func(ctx context.Context, _ middleware.FinalizeInput) (out middleware.FinalizeOutput, meta middleware.Metadata, err error) {
				return out, meta, fn(ctx)
			}))
		return err
	}
}

// failsafeThrottler is failsafe-go's adaptive throttler, inside a retry policy like
// our MaxElapsed(time.Minute).
func failsafeThrottler() caller.Func {
	retries := retrypolicy.NewBuilder[any]().WithMaxRetries(-1).WithMaxDuration(time.Minute).
		WithBackoff(100*ms, 30*second).WithJitterFactor(0.5).Build()
	executor := failsafe.With[any](retries, adaptivethrottler.NewWithDefaults[any]())
	return func(ctx context.Context, fn func(context.Context) error) error {
		return executor.WithContext(ctx).Run(func() error { return fn(ctx) })
	}
}

// breaker is gobreaker, open for a second at a time, inside our MaxElapsed(time.Minute).
func breaker() caller.Func {
	b := gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{Timeout: second})
	retries := unpaced(retry.MaxElapsed(time.Minute))()
	return func(ctx context.Context, fn func(context.Context) error) error {
		return retries(ctx, func(ctx context.Context) error {
			_, err := b.Execute(func() (struct{}, error) { return struct{}{}, fn(ctx) })
			return err
		})
	}
}

// ourHTTP is retryhttp.NewClient.
func ourHTTP(opts ...retry.Option) client {
	return func() caller.Func {
		c := retryhttp.NewClient(opts...)
		c.Transport.(*retryhttp.Transport).Base = attemptTransport{}
		get := overHTTP(c)
		return func(ctx context.Context, fn func(context.Context) error) error {
			return get(retryhttp.WithOptions(ctx, retry.Seed(callOf(ctx).seed)), fn)
		}
	}
}

func retryableHTTP() caller.Func {
	c := retryablehttp.NewClient()
	c.Logger, c.HTTPClient.Transport = nil, attemptTransport{}
	return overHTTP(c.StandardClient())
}

type attemptKey struct{}

// An attemptTransport has the simulation answer each request, in place of a network.
type attemptTransport struct{}

func (attemptTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	if req.Context().Value(attemptKey{}).(func(context.Context) error)(req.Context()) != nil {
		resp.StatusCode = http.StatusServiceUnavailable
	}
	return resp, nil
}

func overHTTP(c *http.Client) caller.Func {
	return func(ctx context.Context, fn func(context.Context) error) error {
		req, err := http.NewRequestWithContext(context.WithValue(ctx, attemptKey{}, fn), http.MethodGet, "http://localhost/", nil)
		if err != nil {
			return err
		}
		resp, err := c.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return errUnavailable
		}
		return nil
	}
}
