package wrapper

import (
	"context"

	"github.com/retry/retry"
)

func Retry(op func() error) error {
	return retry.Do(context.Background(), func(context.Context) error { return op() })
}
