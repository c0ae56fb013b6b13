package retry_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestHooksSeeEachRetryBeforeItsWaitAndTheEndOnce(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var events []retry.Event
		var at times
		hinted := hint(7 * sec)
		fn := play(errFlaky, hinted, errOther)
		fn.takes = ms
		hook := func(ctx context.Context, e retry.Event) {
			assert.Equal(t, t.Context(), ctx, "hooks get the caller's context")
			events, at = append(events, e), append(at, time.Since(fn.began))
		}
		err := s.call(t.Context(), fn.run, retry.Name("charge"), doubling, retry.NoJitter(), retry.MaxRetries(2),
			retry.AttemptTimeout(sec), retry.OnRetry(hook), retry.OnDone(hook))
		assert.Equal(t, []retry.Event{
			{Name: "charge", Attempt: 1, Err: errFlaky, Delay: sec, Elapsed: ms},
			{Name: "charge", Attempt: 2, Err: hinted, Delay: 7 * sec, Elapsed: 1002 * ms},
			{Name: "charge", Attempt: 3, Err: err, Elapsed: 8003 * ms},
		}, events)
		assert.Equal(t, times{ms, 1002 * ms, 8003 * ms}, at)
	})
}

func TestOnRetryDoesNotRunUnlessARetryFollows(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var events []retry.Event
		for _, stop := range (options{
			retry.If(never), retry.MaxRetries(0), retry.MaxRetriesIf(0, always), retry.MaxRetryAfter(ms),
			retry.MaxElapsed(ms), retry.Fixed(day), noBudget,
		}) {
			require.Error(t, s.call(withDeadline(t, t.Context(), time.Hour), play(hint(sec)).run, stop, retry.OnRetry(record(&events))))
		}
		assert.Empty(t, events)
	})
}

func TestElapsedCountsFromTheStartDespiteProgress(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var events []retry.Event
		require.NoError(t, s.call(t.Context(), play(errFlaky, progress, nil).run, retry.Fixed(sec), retry.OnRetry(record(&events))))
		assert.Equal(t, retry.Event{Attempt: 2, Err: progress, Delay: sec, Elapsed: sec}, events[1])
	})
}

func TestEveryHookRunsInOrder(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var order string
		hooks := func(letters string) (opts options) {
			for _, letter := range strings.Split(letters, "") {
				opts = append(opts,
					retry.OnDone(func(context.Context, retry.Event) { order += strings.ToUpper(letter) }),
					retry.OnRetry(func(context.Context, retry.Event) { order += letter }))
			}
			return opts
		}
		opts := append(hooks("ab"), retry.MustPolicy(hooks("cdefghij")...), retry.MustPolicy(retry.MustPolicy(hooks("k")...)))
		require.NoError(t, s.call(t.Context(), play(errFlaky, nil).run, append(opts, hooks("l")...)...))
		assert.Equal(t, "abcdefghijklABCDEFGHIJKL", order)
	})
}

func TestTheLastNameWins(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		for want, opts := range map[string]options{
			"option": {retry.MustPolicy(retry.Name("policy")), retry.Name("option"), retry.MustPolicy(), (*retry.Policy)(nil)},
			"policy": {retry.Name("option"), retry.MustPolicy(retry.Name("policy"))},
			"":       {retry.Name("option"), retry.MustPolicy(retry.Name(""))},
		} {
			var events []retry.Event
			require.NoError(t, s.call(t.Context(), succeed, append(opts, retry.OnDone(record(&events)))...))
			assert.Equal(t, []retry.Event{{Name: want, Attempt: 1}}, events)
		}
	})
}

// timelessLogger writes text records without their time.
func timelessLogger(w io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
}

func TestLoggerWritesARecordForEachRetryAndOneOnGivingUp(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var replaced, log strings.Builder
		fn := play(errFlaky, errCause)
		require.Error(t, s.call(t.Context(), fn.run, retry.Logger(timelessLogger(&replaced)),
			retry.MustPolicy(retry.Logger(timelessLogger(&log))), retry.MustPolicy(retry.Name("pay\nnow")),
			doubling, retry.NoJitter(), retry.MaxRetries(2)))
		assert.Equal(t, `level=INFO msg=retrying name="pay\nnow" attempt=1 error=flaky delay=1s
level=INFO msg=retrying name="pay\nnow" attempt=2 error="shutting down" delay=2s
level=WARN msg="gave up" name="pay\nnow" attempts=3 error="retry: max retries reached after 3 attempts: shutting down"
`, log.String())
		assert.Empty(t, replaced.String())
		assert.Equal(t, times{sec, 2 * sec}, fn.waits())
	})
}

func TestLoggerLeavesOutTheQueryAndPasswordOfAURL(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var log strings.Builder
		failure := &url.Error{Op: "Get", URL: "https://me:secret@host/file?signature=secret", Err: errFlaky}
		err := s.call(t.Context(), play(failure).run, retry.MaxRetries(1), retry.Logger(timelessLogger(&log)))
		assert.ErrorIs(t, err, failure)
		assert.NotContains(t, log.String(), "secret")
		assert.Equal(t, 2, strings.Count(log.String(), "host/file"))
	})
}

func TestLoggerWarnsOnlyWhenThisCallGivesUp(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var log strings.Builder
		logger := retry.Logger(timelessLogger(&log))
		_ = s.call(t.Context(), succeed, logger)
		_ = s.call(t.Context(), play(permanent).run, logger)
		_ = s.call(t.Context(), play(retry.Do(t.Context(), fail, retry.MaxRetries(0))).run, logger, retry.If(never))
		assert.Empty(t, log.String())
	})
}

func TestOnFirstRetrySpansTheTimeThatACallIsRetrying(t *testing.T) {
	inEveryStyle(t, func(t *testing.T, s style) {
		var seen []string
		span := func(name string) retry.Option {
			return retry.OnFirstRetry(func(_ context.Context, e retry.Event) func() {
				began := time.Now()
				return func() { seen = append(seen, fmt.Sprint(name, e.Attempt, " ", time.Since(began))) }
			})
		}
		noDone := retry.OnFirstRetry(func(context.Context, retry.Event) func() { return nil })
		opts := options{retry.MustPolicy(span("a"), noDone, span("b")), span("c"), retry.Fixed(sec)}

		require.NoError(t, s.call(t.Context(), succeed, opts...))
		require.NoError(t, s.call(t.Context(), play(errFlaky, errFlaky, nil).run, opts...))
		require.Error(t, s.call(cancelledAt(t, 500*ms), fail, opts...))
		assert.Equal(t, []string{"a1 2s", "b1 2s", "c1 2s", "a1 500ms", "b1 500ms", "c1 500ms"}, seen)

		seen = nil
		resumed := retry.Resume(t.Context(), retry.State{}, opts...)
		_, _ = resumed.Decide(errFlaky)
		_, _ = resumed.Decide(nil)
		assert.Empty(t, seen)
	})
}
