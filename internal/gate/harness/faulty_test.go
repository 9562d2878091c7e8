package harness_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
)

// With this argument, the test program puts a faulty relay between the real library and the gate's server.
const faultArgument = "fault"

var serverAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)

func withFault(program, fault string) int {
	driver := exec.Command(program)
	driver.Stdout = os.Stdout
	input, err := driver.StdinPipe()
	if err != nil || driver.Start() != nil {
		return 1
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		line := lines.Text()
		if server := serverAddress.FindString(line); server != "" {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return 1
			}
			go relayOnce(listener, server, fault)
			line = strings.Replace(line, server, listener.Addr().String(), 1)
		}
		fmt.Fprintln(input, line)
	}
	return 0
}

func relayOnce(listener net.Listener, address, fault string) {
	library, err := listener.Accept()
	if err != nil {
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.CopyN(server, library, int64(len("AMQP0091")))
		for frame := readFrame(library, io.ReadFull); frame != nil; frame = readFrame(library, io.ReadFull) {
			if fault != "echoes-heartbeats" || frame[0] != byte(wire.FrameHeartbeat) {
				_, _ = server.Write(frame)
			}
		}
		server.Close()
	}()
	readPrefix := io.ReadFull
	if fault == "short-reads" {
		readPrefix = io.Reader.Read
	}
	for frame := readFrame(server, readPrefix); frame != nil; frame = readFrame(server, readPrefix) {
		if fault == "has-a-stranger" && binary.BigEndian.Uint16(frame[1:]) > 0 {
			if stranger, err := net.Dial("tcp", address); err == nil {
				stranger.Close()
			}
		}
		if _, _ = library.Write(frame); fault == "echoes-heartbeats" && frame[0] == byte(wire.FrameHeartbeat) {
			_, _ = server.Write(frame)
		}
	}
	for fault == "redials" {
		if server, err = net.Dial("tcp", address); err != nil {
			return
		}
		_, _ = server.Write([]byte("AMQP\x00\x00\x09\x01"))
		readFrame(server, io.ReadFull)
		server.Close()
	}
	library.Close()
}

// readFrame returns nil at the end of the stream.
func readFrame(from io.Reader, readPrefix func(io.Reader, []byte) (int, error)) []byte {
	prefix := make([]byte, wire.FrameOverhead-1)
	if _, err := readPrefix(from, prefix); err != nil {
		return nil
	}
	rest := make([]byte, binary.BigEndian.Uint32(prefix[3:])+1)
	if _, err := io.ReadFull(from, rest); err != nil {
		return nil
	}
	return append(prefix, rest...)
}
