package caller

import (
	"io"

	"github.com/cenkalti/backoff/v4"

	"example.com/fixtures/left/wrapper"
)

type mail struct{}

func (mail) Send() error { return backoff.Permanent(io.EOF) }

func fetch() error { return backoff.Permanent(io.EOF) }

func both() {
	_ = wrapper.Deliver(mail{})
	_ = wrapper.Retry(fetch)
	_ = backoff.Retry(fetch, &backoff.ZeroBackOff{}) // want `its marks also go to Retry at caller.go:\d+`
}
