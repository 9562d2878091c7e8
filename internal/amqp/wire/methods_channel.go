package wire

// ChannelOpen is channel.open.
type ChannelOpen struct {
	Reserved string
}

func (*ChannelOpen) ID() MethodID      { return IDChannelOpen }
func (m *ChannelOpen) fields(c *coder) { c.shortString(&m.Reserved) }

// ChannelOpenOk is channel.open-ok.
type ChannelOpenOk struct {
	Reserved string
}

func (*ChannelOpenOk) ID() MethodID      { return IDChannelOpenOk }
func (m *ChannelOpenOk) fields(c *coder) { c.longString(&m.Reserved) }

// ChannelFlow is channel.flow.
type ChannelFlow struct {
	Active bool
}

func (*ChannelFlow) ID() MethodID      { return IDChannelFlow }
func (m *ChannelFlow) fields(c *coder) { c.bits(&m.Active) }

// ChannelFlowOk is channel.flow-ok.
type ChannelFlowOk struct {
	Active bool
}

func (*ChannelFlowOk) ID() MethodID      { return IDChannelFlowOk }
func (m *ChannelFlowOk) fields(c *coder) { c.bits(&m.Active) }

// ChannelClose is channel.close.
type ChannelClose struct {
	ReplyCode uint16
	ReplyText string
	ClassID   uint16
	MethodID  uint16
}

func (*ChannelClose) ID() MethodID { return IDChannelClose }
func (m *ChannelClose) fields(c *coder) {
	c.short(&m.ReplyCode)
	c.shortString(&m.ReplyText)
	c.short(&m.ClassID)
	c.short(&m.MethodID)
}

// ChannelCloseOk is channel.close-ok.
type ChannelCloseOk struct{}

func (*ChannelCloseOk) ID() MethodID  { return IDChannelCloseOk }
func (*ChannelCloseOk) fields(*coder) {}

// AccessRequest is access.request.
type AccessRequest struct {
	Realm     string
	Exclusive bool
	Passive   bool
	Active    bool
	Write     bool
	Read      bool
}

func (*AccessRequest) ID() MethodID { return IDAccessRequest }
func (m *AccessRequest) fields(c *coder) {
	c.shortString(&m.Realm)
	c.bits(&m.Exclusive, &m.Passive, &m.Active, &m.Write, &m.Read)
}

// AccessRequestOk is access.request-ok.
type AccessRequestOk struct {
	Ticket uint16
}

func (*AccessRequestOk) ID() MethodID      { return IDAccessRequestOk }
func (m *AccessRequestOk) fields(c *coder) { c.short(&m.Ticket) }
