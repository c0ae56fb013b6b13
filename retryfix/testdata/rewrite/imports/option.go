package imports

import (
	clock "time"

	"github.com/avast/retry-go/v4"
)

// slowly suits the mainframe.
var slowly = retry.Delay(3 * clock.Second)
