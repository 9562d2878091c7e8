package wirecheck

// The names of the checks.
const (
	ProtocolHeader   = "protocol-header"
	FrameSyntax      = "frame-syntax"
	FrameSize        = "frame-size"
	ContentOrder     = "content-order"
	HandshakeOrder   = "handshake-order"
	TuneLimits       = "tune-limits"
	MethodAllowed    = "method-allowed"
	ChannelOpen      = "channel-open"
	ChannelLimit     = "channel-limit"
	ChannelClose     = "channel-close"
	ConnectionClose  = "connection-close"
	AckOnce          = "ack-once"
	AckKnownTag      = "ack-known-tag"
	ConsumerTagOnce  = "consumer-tag-unique"
	HeartbeatsInTime = "heartbeats-in-time"
)

// Rule is one check, with the part of the AMQP 0-9-1 specification behind it.
type Rule struct{ Check, Rule, Source string }

// Rules lists every check that a [Judge] makes.
func Rules() []Rule {
	return []Rule{
		{ProtocolHeader, "A connection starts with the protocol header of AMQP 0-9-1.", "4.2.2 Protocol Header"},
		{FrameSyntax, "Every frame has a known type, a payload that decodes, and the end octet.", "4.2.3 General Frame Format"},
		{FrameSize, "No frame is larger than the agreed frame_max.", "4.2.3 General Frame Format"},
		{ContentOrder, "A publish is followed on its channel by one header and exactly its body, with nothing between.", "4.2.6 Content Framing"},
		{HandshakeOrder, "The handshake is start-ok, tune-ok and open, each in its turn, before any channel is used.", "2.2.4 The Connection Class"},
		{TuneLimits, "tune-ok stays within the server's offer, and frame_max is at least 4096.", "connection.tune-ok"},
		{MethodAllowed, "A client sends only a client's methods: those of class connection on channel 0, and the rest on other channels.", "4.2.3 General Frame Format"},
		{ChannelOpen, "A channel is opened once, and used only between its open and its close.", "channel.open"},
		{ChannelLimit, "No channel number is above the agreed channel_max.", "connection.tune"},
		{ChannelClose, "The server's channel.close gets one close-ok, before the number is used again.", "channel.close"},
		{ConnectionClose, "The server's connection.close gets a close-ok, and the client ends with a close of its own.", "connection.close"},
		{AckOnce, "No delivery is acked, nacked or rejected twice.", "basic.ack"},
		{AckKnownTag, "Only a delivery that was made on the same channel, and needs an ack, is settled.", "basic.ack"},
		{ConsumerTagOnce, "A consumer tag is not used twice at once on a channel.", "basic.consume"},
		{HeartbeatsInTime, "With heartbeats agreed, the client is never silent for two intervals.", "4.2.7 Heartbeat Frames"},
	}
}
