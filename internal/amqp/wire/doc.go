// Package wire is the codec for AMQP 0-9-1 with RabbitMQ's extensions.
//
// A [Frame] is the unit on the socket, and a [Splitter] cuts a byte stream into frames. A [Command] is a
// [Method] with its [Content], if it has any; an [Assembler] joins frames into commands, and [AppendCommand]
// does the reverse. Decoding and then encoding keeps every value, field type and table order.
//
// No allocation is sized by a length that the peer merely claims.
package wire
