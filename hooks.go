package retry

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/retry/retry/internal/redact"
)

// An Event tells a hook about a retry or about the end of a call.
type Event struct {
	Name    string        // from the Name option
	Attempt int           // the attempts made so far
	Err     error         // OnRetry: the failure. OnDone: what the call returns
	Delay   time.Duration // OnRetry: the wait before the next attempt. OnDone: zero
	Elapsed time.Duration // since the call began
	Held    time.Duration // how long a Pacer has held the call so far, beyond its own waits
}

// OnRetry runs hook after each decision to retry, before the wait. The time
// that it takes is part of the wait.
func OnRetry(hook func(context.Context, Event)) Option {
	s := settings{named: keyOnRetry, onRetry: hook}
	if hook == nil {
		s.invalid = func() error { return invalidNil("OnRetry(nil)") }
	}
	return &s
}

// OnDone runs hook once, when the call ends in success or with an error. It
// does not run after a panic, or when the options are invalid.
func OnDone(hook func(context.Context, Event)) Option {
	s := settings{named: keyOnDone, onDone: hook}
	if hook == nil {
		s.invalid = func() error { return invalidNil("OnDone(nil)") }
	}
	return &s
}

// OnFirstRetry is for counting the calls that are retrying now. It runs hook at
// a call's first decision to retry, and done, unless that is nil, when the call
// ends. A [Seq] also stops retrying at its next item, and may then begin again.
//
// Like [OnDone], done does not run after a panic. Neither runs in a call from
// [Resume], which may end in another process.
func OnFirstRetry(hook func(context.Context, Event) (done func())) Option {
	s := settings{named: keyOnRetry, onFirstRetry: hook}
	if hook == nil {
		s.invalid = func() error { return invalidNil("OnFirstRetry(nil)") }
	}
	return &s
}

// Logger writes an Info record for each retry, with the attributes name, attempt,
// error and delay, and a Warn record when the call gives up, with name, attempts
// and error. The query and password of any URL in the error are left out.
func Logger(logger *slog.Logger) Option {
	s := settings{named: keyLogger, log: func(ctx context.Context, e Event, gaveUp bool) { logEvent(ctx, logger, e, gaveUp) }}
	if logger == nil {
		s.invalid = func() error { return invalidNil("Logger(nil)") }
	}
	return &s
}

func logEvent(ctx context.Context, logger *slog.Logger, e Event, gaveUp bool) {
	name, err := slog.String("name", e.Name), slog.Any("error", loggedError{e.Err})
	if gaveUp {
		logger.LogAttrs(ctx, slog.LevelWarn, "gave up", name, slog.Int("attempts", e.Attempt), err)
	} else {
		logger.LogAttrs(ctx, slog.LevelInfo, "retrying", name, slog.Int("attempt", e.Attempt), err, slog.Duration("delay", e.Delay))
	}
}

// A loggedError is redacted only if its record is written.
type loggedError struct{ err error }

func (l loggedError) LogValue() slog.Value {
	text := fmt.Sprint(l.err)
	if safe := redact.URLs(text); safe != text {
		return slog.StringValue(safe)
	}
	return slog.AnyValue(l.err)
}

// Name names the operation in events, logs and metrics.
func Name(name string) Option {
	return &settings{named: keyName, name: func() string { return name }}
}

func (c *call) event(s *settings, err error, wait, now time.Duration) Event {
	e := Event{Attempt: c.attempts, Err: err, Delay: wait, Elapsed: now - c.start, Held: c.pace.Held()}
	if s.name != nil {
		e.Name = s.name()
	}
	return e
}

// announceRetry tells the logger and the hooks that a retry follows err.
func (c *call) announceRetry(ctx context.Context, s *settings, opts []Option, err error, wait time.Duration) {
	e := c.event(s, err, wait, c.now)
	if s.log != nil {
		s.log(ctx, e, false)
	}
	first := !c.retrying && !c.resumed
	c.retrying = true
	for _, option := range opts {
		o := settingsOf(option)
		if first && o.onFirstRetry != nil {
			c.retryingDone = combine(c.retryingDone, o.onFirstRetry(ctx, e), bothFuncs)
		}
		if o.onRetry != nil {
			o.onRetry(ctx, e)
		}
	}
}

// stopRetrying runs what the OnFirstRetry hooks returned.
func (c *call) stopRetrying() {
	done := c.retryingDone
	c.retrying, c.retryingDone = false, nil
	if done != nil {
		done()
	}
}

// announceEnd tells the logger and the hooks that the call ends with err.
func (c *call) announceEnd(ctx context.Context, s *settings, opts []Option, err error, gaveUp bool) {
	c.stopRetrying()
	e := c.event(s, err, 0, clock())
	if gaveUp && s.log != nil {
		s.log(ctx, e, true)
	}
	for _, o := range opts {
		if hook := settingsOf(o).onDone; hook != nil {
			hook(ctx, e)
		}
	}
}

// bothHooks returns a hook that runs a and then b.
func bothHooks(a, b func(context.Context, Event)) func(context.Context, Event) {
	return func(ctx context.Context, e Event) { a(ctx, e); b(ctx, e) }
}

// bothFirstRetryHooks is bothHooks for OnFirstRetry.
func bothFirstRetryHooks(a, b func(context.Context, Event) func()) func(context.Context, Event) func() {
	return func(ctx context.Context, e Event) func() { return combine(a(ctx, e), b(ctx, e), bothFuncs) }
}

// bothFuncs is bothHooks for the functions that those hooks return.
func bothFuncs(a, b func()) func() { return func() { a(); b() } }
