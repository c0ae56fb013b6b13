package neterr

import "syscall"

// connectionErrnos say that a connection was refused, lost or out of reach.
// Sockets report Winsock's numbers, most of which package syscall does not name.
var connectionErrnos = [...]syscall.Errno{
	syscall.WSAECONNRESET, syscall.WSAECONNABORTED, syscall.ERROR_NETNAME_DELETED, syscall.ERROR_BROKEN_PIPE,
	syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE,
	10050, // WSAENETDOWN
	10051, // WSAENETUNREACH
	10052, // WSAENETRESET
	10060, // WSAETIMEDOUT
	10061, // WSAECONNREFUSED
	10065, // WSAEHOSTUNREACH
}
