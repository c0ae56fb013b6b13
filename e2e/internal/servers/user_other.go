//go:build !linux

package servers

import (
	"os/exec"
	"testing"
)

// Outside Linux, servers run as the user who runs the test.

func confine(*exec.Cmd) {}

func handOver(testing.TB, string) {}
