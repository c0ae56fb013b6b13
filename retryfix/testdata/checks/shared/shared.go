package shared

import (
	"context"

	"github.com/retry/retry"
)

func ping(context.Context) error { return nil }

func find(context.Context, string) (int, error) { return 0, nil }

func single(ctx context.Context) {
	_ = retry.Do(ctx, ping, retry.NewBudget(0.1, 10))            // want `this budget serves a single call`
	_ = retry.MustPolicy(retry.NewBudget(0.1, 10)).Do(ctx, ping) // want `serves a single call`
	budget := retry.NewBudget(0.1, 10)                           // want `serves a single call`
	options := []retry.Option{budget}
	_ = retry.NewLoop(ctx, options...)
	for range 3 {
		policy, _ := retry.NewPolicy(retry.NewBudget(0.1, 10)) // want `serves a single call`
		_ = retry.Do(ctx, ping, policy)
	}
}

var global = retry.NewBudget(0.1, 10)

type client struct{ policy *retry.Policy }

func kept(ctx context.Context) (*client, func() error) {
	_ = retry.Do(ctx, ping, global)
	_ = retry.Wrap(find, retry.NewBudget(0.1, 10))
	inLoop := retry.NewBudget(0.1, 10)
	for range 3 {
		_ = retry.Do(ctx, ping, inLoop)
	}
	twice := retry.NewBudget(0.1, 10)
	_, _ = retry.Do(ctx, ping, twice), retry.Do(ctx, ping, twice)
	inClosure := retry.NewBudget(0.1, 10)
	return &client{retry.MustPolicy(retry.NewBudget(0.1, 10))}, func() error { return retry.Do(ctx, ping, inClosure) }
}

var pacer = retry.NewPacer()

func pacers(ctx context.Context) {
	_ = retry.Do(ctx, ping, retry.NewPacer()) // want `this pacer serves a single call`
	_ = retry.Do(ctx, ping, pacer)
}

func fresh() *retry.Policy { return retry.MustPolicy(retry.NewPacer()) } // want `serves a single call`

func lasting() *retry.Policy { return retry.MustPolicy(retry.NewPacer()) }

func helpersAndLists(ctx context.Context) *client {
	_ = retry.Do(ctx, ping, fresh())
	limit, budget := retry.MaxRetries(1), retry.NewBudget(0.1, 10) // want `serves a single call`
	_ = retry.Do(ctx, ping, limit, budget)
	return &client{lasting()}
}
