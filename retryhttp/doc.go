// Package retryhttp retries the HTTP requests that are safe to repeat, and
// resumes downloads that break off.
//
//	client := retryhttp.NewClient(retry.MaxRetries(3))
//	resp, err := client.Get(url)
//
// A request is repeatable if its method is idempotent, it has an
// Idempotency-Key, or its context comes from [Idempotent].
//
//	outcome                                 repeatable  any other request
//	425, 429, 529, a 403 with a wait        retry       retry
//	408, 500, 502, 503, 504, 520 to 524     retry       return
//	409 to a retry of a keyed request       retry
//	4xx or 5xx, X-Should-Retry: true        retry       retry
//	4xx or 5xx, Stripe-Should-Retry: true   retry       return
//	either header false                     return      return
//	error, provably not processed           retry       retry
//	other error, attempt timeout            retry       return
//	bad certificate, URL or header          return      return
//
// A retry waits as long as Retry-After or a rate limit's headers ask. When the
// policy stops on a response, the caller gets that response, whole, and a nil
// error; [Err] says why it stopped.
//
// The error of a request that may have taken effect, and is not repeatable, is
// [retry.Permanent], so that an outer call does not repeat it either. So is an
// error in reading its response.
package retryhttp
