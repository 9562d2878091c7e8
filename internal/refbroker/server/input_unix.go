//go:build unix

package server

import (
	"errors"
	"syscall"
)

// peek relies on Go's sockets being non-blocking. The end of the stream counts as input.
func peek(descriptor uintptr) (waiting, known bool) {
	_, _, err := syscall.Recvfrom(int(descriptor), make([]byte, 1), syscall.MSG_PEEK)
	return err == nil, err == nil || errors.Is(err, syscall.EAGAIN)
}
