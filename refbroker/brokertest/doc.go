// Package brokertest gives a Go test an AMQP 0-9-1 broker that behaves as RabbitMQ does, in one call.
//
// [Start] serves one on a loopback port, for any client and on the wall clock:
//
//	broker := brokertest.Start(t) // or GinkgoT()
//	conn, err := amqp.Dial(broker.URL)
//
// [Simulate] runs the test in a testing/synctest bubble, with the broker behind a simulated network. The timers,
// heartbeats and reconnects of the code under test are then on a virtual clock, and an hour costs milliseconds:
//
//	brokertest.Simulate(t, func(sim *brokertest.Simulation) {
//		conn, err := amqp.DialConfig(sim.URL, amqp.Config{Dial: sim.Dial})
//		...
//	})
//
// [Explore] does that for many seeds of latency, broker latitude and faults. [CutEverywhere] does it once for each
// frame and each silence, with the connection reset there. Both shrink a failure to the fewest faults, and say what
// happened to each message. Code that would freeze the virtual clock runs [WithWallClock].
//
// # What repeats
//
// A seed fixes the network's delays, the faults, the broker's choices and the global source of math/rand.
// Between two network events all goroutines
// run until they block, and what they wrote is passed on in order of connection and channel. A run therefore repeats
// exactly unless the code under test itself depends on one of these, which stay Go's:
//
//   - the order of goroutines that are ready at one instant, when they use the same channel, open channels on the
//     same connection, dial the same host, or share other state;
//   - a select with several cases ready, and the order of a map;
//   - math/rand/v2 and crypto/rand, and math/rand while a parallel test draws from it too.
package brokertest
