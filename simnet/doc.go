// Package simnet is a simulated network on a virtual clock. It carries bytes and knows no protocol.
//
// # Fault model
//
// A link is one TCP connection, with two ends. What one end writes reaches the other in order and
// unchanged, up to the point where the link ends. Bytes are never reordered, doubled or corrupted,
// and none is lost while a later one arrives. Within that promise a link may:
//
//   - delay bytes by latency, jitter and bandwidth, and split or merge writes at any byte ([Shape]);
//   - refuse more bytes while its buffer is full ([End.Backlog], [End.PauseReading], [End.ResumeReading]);
//   - hold one direction for any length of time ([End.Stall], [End.Resume]);
//   - end in order, after every byte written ([End.Close]);
//   - end with a reset, losing the bytes that had not yet left ([End.Reset]);
//   - lose one end without a word to the other ([End.Vanish], [End.Reappear]).
//
// As with TCP, bytes that reach a closed end are answered with a reset. Handshakes, acknowledgements,
// congestion control, keepalive and half-close are not modelled.
//
// # Two ways to drive it
//
// Event-driven code gives each end a [Handler] and calls [Network.Step] in a loop, all on one
// goroutine. The virtual clock jumps from one event to the next. The same seed and the same calls
// give the same bytes at the same times, on any machine.
//
// Ordinary code gets a [net.Conn] from a [Driver], which steps the network as package time's clock
// advances. In a testing/synctest bubble that clock is virtual too. The network's choices still
// follow from the seed; the order in which goroutines run is Go's.
package simnet
