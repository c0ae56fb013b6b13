// Package phrase holds the words by which the core recognises an adapter's
// error when only its message is left.
package phrase

// NotRepeatable is in the message of a failure that must not be retried. When
// its Timeout fires, an http.Client replaces the transport's error with a
// timeout that has the same text and none of its marks.
const NotRepeatable = "not retried because it may have taken effect"
