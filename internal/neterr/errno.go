//go:build !windows

package neterr

import "syscall"

// connectionErrnos say that a connection was refused, lost or out of reach.
var connectionErrnos = [...]syscall.Errno{
	syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE,
	syscall.ENETDOWN, syscall.ENETUNREACH, syscall.ENETRESET, syscall.EHOSTUNREACH,
}
