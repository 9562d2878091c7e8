package server

import (
	"net"
	"syscall"
)

// hasInput reports whether a read would return at once, if the operating system can be asked.
func hasInput(socket net.Conn) (waiting, known bool) {
	system, ok := socket.(syscall.Conn)
	if !ok {
		return false, false
	}
	raw, err := system.SyscallConn()
	if err != nil || raw.Control(func(descriptor uintptr) { waiting, known = peek(descriptor) }) != nil {
		return false, false
	}
	return waiting, known
}
