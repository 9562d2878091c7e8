package refbroker

import "github.com/conform/conform/internal/target/fault"

// Fault is a trigger and an action, with the fields that a fault has in a scenario file:
//
//	Fault{Do: Reset, After: "basic.publish", Nth: 3}
//	Fault{Do: HoldConfirms, For: 5 * time.Second}
//	Fault{Do: Stall, Inside: "basic.deliver", Connection: "worker"}
type Fault = fault.Spec

// Action is what a [Fault] does: the type of its field Do.
type Action = fault.Action

// The actions. They are untyped, so each serves as an [Action] and as a string.
const (
	// Reset ends the socket with a reset, and CloseSocket ends it in order. Neither sends an AMQP close.
	Reset       = "reset"
	CloseSocket = "close-socket"
	// Stall lets nothing through, not even the end of the socket.
	Stall = "stall"
	// HoldConfirms delays the broker's basic.ack and basic.nack while all else passes.
	HoldConfirms = "hold-confirms"
	// NackPublish makes the broker refuse a publish on a channel in confirm mode, and answer it with basic.nack.
	NackPublish = "nack-publish"
	// Crash kills the broker, and Restart stops it cleanly. It then starts again.
	Crash   = "crash"
	Restart = "restart"
	// Alarm raises a resource alarm.
	Alarm = "alarm"
	// CancelConsumer, CloseChannel and CloseConnection make the broker send basic.cancel, channel.close and
	// connection.close.
	CancelConsumer  = "cancel-consumer"
	CloseChannel    = "close-channel"
	CloseConnection = "close-connection"
)
