package imports

import (
	. "github.com/avast/retry-go/v4"
	"io"
)

func dial() error { return Unrecoverable(io.EOF) }
