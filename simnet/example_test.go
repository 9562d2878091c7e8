package simnet_test

import (
	"fmt"
	"io"
	"time"

	"github.com/conform/conform/simnet"
)

type printer struct{ network *simnet.Network }

func (p printer) Receive(data []byte) { fmt.Printf("%v read %s\n", p.network.Now(), data) }
func (p printer) Drained()            {}
func (p printer) Ended(err error)     { fmt.Println(p.network.Now(), err) }

// A stall of an hour costs no wall time.
func Example() {
	network := simnet.New(1)
	client, server := network.Connect("link", simnet.Shape{Latency: 5 * time.Millisecond})
	server.Handle(printer{network})

	fmt.Fprint(client, "first")
	network.AfterFunc(time.Second, func() {
		client.Stall()
		fmt.Fprint(client, "second")
		client.Close()
	})
	network.AfterFunc(time.Hour, client.Resume)
	for network.Step(2 * time.Hour) {
	}
	// Output:
	// 5ms read first
	// 1h0m0s read second
	// 1h0m0s EOF
}

// Inside synctest.Test, set Settle to synctest.Wait and the latency passes in virtual time.
func ExampleDriver() {
	network := simnet.New(1)
	clientEnd, serverEnd := network.Connect("link", simnet.Shape{Latency: time.Millisecond, Split: 0.5})
	var driver simnet.Driver
	driver.Start(network)
	defer driver.Stop()
	client, server := driver.Conn(clientEnd), driver.Conn(serverEnd)

	fmt.Fprint(client, "hello")
	client.Close()
	text, err := io.ReadAll(server)
	fmt.Println(string(text), err)
	// Output: hello <nil>
}
