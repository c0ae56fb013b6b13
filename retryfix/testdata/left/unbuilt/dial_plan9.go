package unbuilt

import (
	"io"

	"github.com/cenkalti/backoff/v4"
)

func dial() error { return backoff.Permanent(io.EOF) }
