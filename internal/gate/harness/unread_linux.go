package harness

import (
	"encoding/binary"
	"net"
	"syscall"
)

// unread counts the bytes that wait in the client's end of a loopback connection. It is not known if the system does
// not tell, or the client has closed its socket.
func unread(conn *net.TCPConn) (count int, known bool) {
	// The layouts are those of sock_diag(7).
	const (
		byFamily                                        = 20
		requestSize, familyAt, portsAt, addressesAt     = 72, 16, 24, 28
		addressSize, cookieAt, typeAt, flagsAt, queueAt = 16, 64, 4, 6, 72
	)
	client, server := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	request := make([]byte, requestSize)
	binary.NativeEndian.PutUint32(request, requestSize)
	binary.NativeEndian.PutUint16(request[typeAt:], byFamily)
	binary.NativeEndian.PutUint16(request[flagsAt:], syscall.NLM_F_REQUEST)
	request[familyAt], request[familyAt+1] = syscall.AF_INET, syscall.IPPROTO_TCP
	for i, end := range []*net.TCPAddr{client, server} {
		binary.BigEndian.PutUint16(request[portsAt+2*i:], uint16(end.Port))
		copy(request[addressesAt+addressSize*i:], end.IP.To4())
	}
	binary.NativeEndian.PutUint64(request[cookieAt:], ^uint64(0))

	kernel, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, syscall.NETLINK_INET_DIAG)
	if err != nil {
		return 0, false
	}
	defer syscall.Close(kernel)
	if _, err := syscall.Write(kernel, request); err != nil {
		return 0, false
	}
	reply := make([]byte, 512)
	if n, err := syscall.Read(kernel, reply); err != nil || n < queueAt+4 || binary.NativeEndian.Uint16(reply[typeAt:]) != byFamily {
		return 0, false
	}
	return int(binary.NativeEndian.Uint32(reply[queueAt:])), true
}
