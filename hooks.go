package retry

import (
	"context"
	"log/slog"
	"time"
)

// An Event tells a hook about a retry or about the end of a call.
type Event struct {
	Name    string        // from the Name option
	Attempt int           // the attempts made so far
	Err     error         // OnRetry: the failure. OnDone: what the call returns
	Delay   time.Duration // OnRetry: the wait before the next attempt. OnDone: zero
	Elapsed time.Duration // since the call began
}

// OnRetry runs hook after each decision to retry, before the wait. The time
// that it takes is part of the wait.
func OnRetry(hook func(context.Context, Event)) Option {
	return &callback{keys: keyOnRetry.validIf(hook != nil), hook: hook}
}

// OnDone runs hook once, when the call ends in success or with an error. It
// does not run after a panic, or when the options are invalid.
func OnDone(hook func(context.Context, Event)) Option {
	return &callback{keys: keyOnDone.validIf(hook != nil), hook: hook}
}

// Logger writes one Info record for each retry, with the attributes name,
// attempt, error and delay.
func Logger(logger *slog.Logger) Option {
	return &function{keys: keyLogger.validIf(logger != nil), log: func(ctx context.Context, e Event) {
		logger.LogAttrs(ctx, slog.LevelInfo, "retrying",
			slog.String("name", e.Name),
			slog.Int("attempt", e.Attempt),
			slog.Any("error", e.Err),
			slog.Duration("delay", e.Delay))
	}}
}

// Name names the operation in events, logs and metrics.
func Name(name string) Option { return nameOption(func() string { return name }) }

// A nameOption is a function because hooks receive the name. Escape analysis
// does not tell fields apart: were the string stored in an option, every
// closure in any option would go to the heap along with it.
type nameOption func() string

func (nameOption) isOption() {}

// nameOf returns the last name among opts.
func nameOf(opts []Option) (name string, ok bool) {
	for _, o := range opts {
		switch o := o.(type) {
		case nameOption:
			name, ok = o(), true
		case *Policy:
			if o != nil && o.name != nil {
				name, ok = o.name(), true
			}
		}
	}
	return name, ok
}

// runHooks runs the hooks of one kind, in order.
func runHooks(ctx context.Context, opts []Option, kind key, e Event) {
	var at cursor
	for c := at.next(opts, kind); c != nil; c = at.next(opts, kind) {
		c.hook(ctx, e)
	}
}
