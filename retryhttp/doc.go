// Package retryhttp retries the HTTP requests that are safe to repeat, and
// resumes downloads that break off.
//
//	client := retryhttp.NewClient(retry.MaxRetries(3))
//	resp, err := client.Get(url)
//
// A request is repeatable if its method is idempotent, it has an
// Idempotency-Key, or its context comes from [Idempotent].
//
//	outcome                              repeatable  any other request
//	408, 425, 429                        retry       retry
//	500, 502, 503, 504                   retry       return
//	409 to a retry of a keyed request    retry
//	error, provably nothing sent         retry       retry
//	other error, attempt timeout         retry       return
//	bad certificate, scheme or header    return      return
//
// Retry-After is a hint. When the policy stops on a response, the caller gets
// that response, whole, and a nil error.
//
// The error of a request that may have taken effect, and is not repeatable, is
// [retry.Permanent], so that an outer call does not repeat it either. So is an
// error in reading its response.
package retryhttp
