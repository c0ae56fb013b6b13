package retrygrpc

// A chanMutex is a mutex that may be held through a wait. A goroutine blocked on a
// sync.Mutex would stop the clock of testing/synctest, so the wait would never end.
type chanMutex chan struct{}

func newChanMutex() chanMutex { return make(chanMutex, 1) }

func (m chanMutex) Lock()   { m <- struct{}{} }
func (m chanMutex) Unlock() { <-m }
