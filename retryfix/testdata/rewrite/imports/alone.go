package imports

import "github.com/avast/retry-go/v4"

func alone() error {
	return retry.Do(dial, slowly) // want `can be rewritten`
}
