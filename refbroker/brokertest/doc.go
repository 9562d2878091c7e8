// Package brokertest gives a Go test an AMQP 0-9-1 broker that behaves as RabbitMQ does, in one call.
//
// [Start] serves one on a loopback port, for any client and on the wall clock:
//
//	broker := brokertest.Start(t) // or GinkgoT()
//	conn, err := amqp.Dial(broker.URL)
package brokertest
