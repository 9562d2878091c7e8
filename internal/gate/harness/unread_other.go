//go:build !linux

package harness

import "net"

func unread(*net.TCPConn) (count int, known bool) { return 0, false }
