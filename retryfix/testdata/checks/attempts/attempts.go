package attempts

import (
	"bytes"
	"context"
	"database/sql"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"time"

	"github.com/retry/retry"
)

var timed = retry.MustPolicy(retry.AttemptTimeout(time.Second))

func ping(context.Context) error { return nil }

func count(context.Context) (int, error) { return 0, nil }

func get(context.Context) (*http.Response, error) { return http.DefaultClient.Do(nil) }

func outerContext(ctx context.Context, r *http.Request) {
	_ = retry.Do(ctx, func(context.Context) error { return ping(ctx) }, retry.AttemptTimeout(time.Second)) // want `ctx is from outside the attempt, so AttemptTimeout cannot end`
	_ = timed.Do(ctx, func(context.Context) error { return ping(r.Context()) })                            // want `r.Context\(\) is from outside`
	_, _ = retry.Hedge(ctx, time.Second, func(own context.Context) (int, error) {
		_ = ping(own)
		return count(ctx) // want `so Hedge cannot end`
	})
	_ = timed.Do(ctx, func(context.Context) error {
		_, err := http.DefaultClient.Do(r) // want `r is from outside`
		return err
	})
	loop := retry.NewLoop(ctx, timed)
	for range loop.Attempts() {
		loop.Report(ping(ctx)) // want `ctx is from outside`
	}
}

func rightContext(ctx, background context.Context) {
	_ = retry.Do(ctx, func(context.Context) error { return ping(ctx) })
	_ = retry.Do(ctx, func(context.Context) error { return ping(ctx) }, timed, retry.AttemptTimeout(0))
	_ = retry.Do(ctx, func(ctx context.Context) error { return ping(ctx) }, timed)
	_ = retry.Do(ctx, func(own context.Context) error {
		slog.InfoContext(ctx, "trying")
		go ping(ctx)
		if ctx.Err() != nil {
			return ping(background)
		}
		return ping(own)
	}, timed)
	loop := retry.NewLoop(ctx, timed)
	for _, ctx := range loop.Attempts() {
		loop.Report(ping(ctx))
	}
}

func openValues(ctx context.Context, db *sql.DB, client *http.Client, req *http.Request) *http.Response {
	_, _ = retry.Retry(ctx, func(ctx context.Context) (*sql.Rows, error) {
		return db.QueryContext(ctx, "SELECT 1") // want `so the rows cannot be read afterwards`
	}, timed)
	_, _ = retry.Hedge(ctx, time.Second, func(ctx context.Context) (io.ReadCloser, error) {
		resp, err := client.Do(req.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		if resp.StatusCode != http.StatusOK {
			resp.Body.Close()
			return nil, io.EOF
		}
		return resp.Body, nil // want `response's body cannot be read afterwards.*HedgeOpen`
	})
	_, _ = retry.Retry(ctx, get, timed) // want `body cannot be read`
	var resp *http.Response
	_ = timed.Do(ctx, func(ctx context.Context) (err error) {
		resp, err = get(ctx) // want `response's body cannot be read`
		return err
	})
	return resp
}

func closedValues(ctx context.Context) {
	_, _ = retry.Retry(ctx, get)
	_, _, _ = retry.HedgeOpen(ctx, time.Second, get, func(resp *http.Response) { resp.Body.Close() })
	_, _ = retry.Retry(ctx, func(ctx context.Context) (*http.Response, error) {
		resp, err := get(ctx)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		return resp, nil
	}, timed)
	_, _ = retry.Retry(ctx, func(ctx context.Context) (*http.Response, error) {
		resp, _ := get(ctx)
		body, err := io.ReadAll(resp.Body)
		resp.Body = io.NopCloser(bytes.NewReader(body))
		return resp, err
	}, timed)
}

func timedPolicy() *retry.Policy { return retry.MustPolicy(retry.AttemptTimeout(time.Second)) }

func timeoutFromElsewhere(ctx context.Context) {
	_ = retry.Do(ctx, func(context.Context) error { return ping(ctx) }, timedPolicy()) // want `ctx is from outside`
	options := []retry.Option{retry.MaxRetries(1)}
	_ = retry.Do(ctx, func(context.Context) error { return ping(ctx) }, options...)
	options = append(options, retry.AttemptTimeout(time.Second))
	_ = retry.Do(ctx, func(context.Context) error { return ping(ctx) }, options...) // want `ctx is from outside`
}

func stream(ctx context.Context, feed func(context.Context) iter.Seq2[int, error]) {
	_ = retry.Seq(ctx, func(context.Context, *int) iter.Seq2[int, error] { return feed(ctx) }, timed) // want `ctx is from outside`
	_ = retry.Seq(ctx, func(ctx context.Context, _ *int) iter.Seq2[int, error] { return feed(ctx) }, timed)
}

func waitsForBoth(ctx context.Context) error {
	return timed.Do(ctx, func(own context.Context) error {
		select {
		case <-ctx.Done():
		case <-own.Done():
		}
		return own.Err()
	})
}

type undoable struct{ options, saved []retry.Option }

func (u *undoable) optionsThatFeedEachOther(ctx context.Context) error {
	u.saved, u.options = u.options, u.saved
	return retry.Do(ctx, ping, u.options...)
}
