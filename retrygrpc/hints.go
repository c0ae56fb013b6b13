package retrygrpc

import (
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"
)

const pushbackKey = "grpc-retry-pushback-ms"

// pushback reads the values of the pushback trailer. The protocol takes
// anything but one 32-bit number from zero up as an order to stop, and then ok
// is false.
func pushback(values []string) (hint time.Duration, ok bool) {
	if len(values) == 0 {
		return 0, true
	}
	ms, err := strconv.ParseInt(values[0], 10, 32)
	if err != nil || ms < 0 || len(values) > 1 {
		return 0, false
	}
	return time.Duration(ms) * time.Millisecond, true
}

// retryInfo returns the longest delay among the RetryInfo details of st, or zero.
func retryInfo(st *status.Status) (hint time.Duration) {
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			hint = max(hint, info.GetRetryDelay().AsDuration())
		}
	}
	return hint
}
