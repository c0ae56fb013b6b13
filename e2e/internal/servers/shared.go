package servers

import (
	"slices"
	"sync"
	"testing"
)

// Shared returns a function that starts a server on its first call, and returns
// the same one from then on. It runs until [StopShared].
func Shared[S any](start func(testing.TB) *S) func(testing.TB) *S {
	var (
		mu     sync.Mutex
		server *S
	)
	return func(tb testing.TB) *S {
		tb.Helper()
		mu.Lock()
		defer mu.Unlock()
		if server == nil { // not a sync.Once: if start skips or fails, it must do so for every test
			server = start(lasting{tb})
		}
		return server
	}
}

// StopShared stops the servers of [Shared]. Call it at the end of TestMain.
func StopShared() {
	for _, cleanup := range slices.Backward(shared.cleanups) {
		cleanup()
	}
}

var shared struct {
	sync.Mutex
	cleanups []func()
}

// lasting is a test whose cleanups wait for StopShared.
type lasting struct{ testing.TB }

func (lasting) Cleanup(cleanup func()) {
	shared.Lock()
	defer shared.Unlock()
	shared.cleanups = append(shared.cleanups, cleanup)
}
