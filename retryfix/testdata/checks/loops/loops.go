package loops

import (
	"context"
	"log"

	"github.com/retry/retry"
)

func work(context.Context) error { return nil }

func forgets(ctx context.Context) error {
	loop := retry.NewLoop(ctx)
	for _, ctx := range loop.Attempts() { // want `can end with no Report`
		_ = work(ctx)
	}
	return loop.Err()
}

func continuesEarly(ctx context.Context) error {
	loop := retry.NewLoop(ctx)
	for _, ctx := range loop.Attempts() { // want `can end with no Report`
		if err := work(ctx); err != nil {
			continue
		}
		loop.Report(nil)
	}
	return loop.Err()
}

func breaksOnSuccess(ctx context.Context) error {
	loop := retry.NewLoop(ctx)
	for _, ctx := range loop.Attempts() { // want `can end with no Report`
		err := work(ctx)
		if err == nil {
			break
		}
		loop.Report(err)
	}
	return loop.Err()
}

func continuesOuterLoop(ctx context.Context, items []int) {
items:
	for range items {
		loop := retry.NewLoop(ctx)
		for _, ctx := range loop.Attempts() { // want `can end with no Report`
			if work(ctx) == nil {
				continue items
			}
			loop.Report(context.Canceled)
		}
	}
}

func reportsOnEveryPath(ctx context.Context) error {
	loop := retry.NewLoop(ctx)
	for attempt, ctx := range loop.Attempts() {
		switch err := work(ctx); {
		case attempt > 9:
			log.Fatal("too many")
		case attempt > 8:
			return err
		case err != nil:
			_, _ = loop.Decide(err)
		default:
			loop.Report(nil)
		}
	}
	return loop.Err()
}

func handsTheLoopOn(ctx context.Context, attempt func(*retry.Loop)) {
	loop := retry.NewLoop(ctx)
	for range loop.Attempts() {
		attempt(loop)
	}
}

func reportsInClosure(ctx context.Context) {
	loop := retry.NewLoop(ctx)
	done := func(err error) { loop.Report(err) }
	for _, ctx := range loop.Attempts() {
		done(work(ctx))
	}
}

type poller struct{ loop *retry.Loop }

func (p *poller) once(ctx context.Context) { p.loop.Report(work(ctx)) }

func (p *poller) reportsInMethod() {
	for _, ctx := range p.loop.Attempts() {
		p.once(ctx)
	}
}

func onPurpose(ctx context.Context) {
	//retryfix:ignore this shows what a missing Report does
	for range retry.NewLoop(ctx).Attempts() {
	}
}

func onlyReadsState(ctx context.Context) {
	loop := retry.NewLoop(ctx)
	for range loop.Attempts() { // want `can end with no Report`
		_ = loop.State()
	}
}
