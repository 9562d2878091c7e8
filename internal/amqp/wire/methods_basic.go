package wire

// BasicQos is basic.qos.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

func (*BasicQos) ID() MethodID { return IDBasicQos }
func (m *BasicQos) fields(c *coder) {
	c.long(&m.PrefetchSize)
	c.short(&m.PrefetchCount)
	c.bits(&m.Global)
}

// BasicQosOk is basic.qos-ok.
type BasicQosOk struct{}

func (*BasicQosOk) ID() MethodID  { return IDBasicQosOk }
func (*BasicQosOk) fields(*coder) {}

// BasicConsume is basic.consume.
type BasicConsume struct {
	Reserved    uint16
	Queue       string
	ConsumerTag string
	NoLocal     bool
	NoAck       bool
	Exclusive   bool
	NoWait      bool
	Arguments   Table
}

func (*BasicConsume) ID() MethodID { return IDBasicConsume }
func (m *BasicConsume) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Queue)
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	c.table(&m.Arguments)
}

// BasicConsumeOk is basic.consume-ok.
type BasicConsumeOk struct {
	ConsumerTag string
}

func (*BasicConsumeOk) ID() MethodID      { return IDBasicConsumeOk }
func (m *BasicConsumeOk) fields(c *coder) { c.shortString(&m.ConsumerTag) }

// BasicCancel is basic.cancel.
type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

func (*BasicCancel) ID() MethodID { return IDBasicCancel }
func (m *BasicCancel) fields(c *coder) {
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoWait)
}

// BasicCancelOk is basic.cancel-ok.
type BasicCancelOk struct {
	ConsumerTag string
}

func (*BasicCancelOk) ID() MethodID      { return IDBasicCancelOk }
func (m *BasicCancelOk) fields(c *coder) { c.shortString(&m.ConsumerTag) }

// BasicPublish is basic.publish.
type BasicPublish struct {
	Reserved   uint16
	Exchange   string
	RoutingKey string
	Mandatory  bool
	Immediate  bool
}

func (*BasicPublish) ID() MethodID { return IDBasicPublish }
func (m *BasicPublish) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.bits(&m.Mandatory, &m.Immediate)
}

// BasicReturn is basic.return.
type BasicReturn struct {
	ReplyCode  uint16
	ReplyText  string
	Exchange   string
	RoutingKey string
}

func (*BasicReturn) ID() MethodID { return IDBasicReturn }
func (m *BasicReturn) fields(c *coder) {
	c.short(&m.ReplyCode)
	c.shortString(&m.ReplyText)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
}

// BasicDeliver is basic.deliver.
type BasicDeliver struct {
	ConsumerTag string
	DeliveryTag uint64
	Redelivered bool
	Exchange    string
	RoutingKey  string
}

func (*BasicDeliver) ID() MethodID { return IDBasicDeliver }
func (m *BasicDeliver) fields(c *coder) {
	c.shortString(&m.ConsumerTag)
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
}

// BasicGet is basic.get.
type BasicGet struct {
	Reserved uint16
	Queue    string
	NoAck    bool
}

func (*BasicGet) ID() MethodID { return IDBasicGet }
func (m *BasicGet) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Queue)
	c.bits(&m.NoAck)
}

// BasicGetOk is basic.get-ok.
type BasicGetOk struct {
	DeliveryTag  uint64
	Redelivered  bool
	Exchange     string
	RoutingKey   string
	MessageCount uint32
}

func (*BasicGetOk) ID() MethodID { return IDBasicGetOk }
func (m *BasicGetOk) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.long(&m.MessageCount)
}

// BasicGetEmpty is basic.get-empty.
type BasicGetEmpty struct {
	Reserved string
}

func (*BasicGetEmpty) ID() MethodID      { return IDBasicGetEmpty }
func (m *BasicGetEmpty) fields(c *coder) { c.shortString(&m.Reserved) }

// BasicAck is basic.ack.
type BasicAck struct {
	DeliveryTag uint64
	Multiple    bool
}

func (*BasicAck) ID() MethodID { return IDBasicAck }
func (m *BasicAck) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple)
}

// BasicReject is basic.reject.
type BasicReject struct {
	DeliveryTag uint64
	Requeue     bool
}

func (*BasicReject) ID() MethodID { return IDBasicReject }
func (m *BasicReject) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Requeue)
}

// BasicRecoverAsync is basic.recover-async.
type BasicRecoverAsync struct {
	Requeue bool
}

func (*BasicRecoverAsync) ID() MethodID      { return IDBasicRecoverAsync }
func (m *BasicRecoverAsync) fields(c *coder) { c.bits(&m.Requeue) }

// BasicRecover is basic.recover.
type BasicRecover struct {
	Requeue bool
}

func (*BasicRecover) ID() MethodID      { return IDBasicRecover }
func (m *BasicRecover) fields(c *coder) { c.bits(&m.Requeue) }

// BasicRecoverOk is basic.recover-ok.
type BasicRecoverOk struct{}

func (*BasicRecoverOk) ID() MethodID  { return IDBasicRecoverOk }
func (*BasicRecoverOk) fields(*coder) {}

// BasicNack is basic.nack.
type BasicNack struct {
	DeliveryTag uint64
	Multiple    bool
	Requeue     bool
}

func (*BasicNack) ID() MethodID { return IDBasicNack }
func (m *BasicNack) fields(c *coder) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple, &m.Requeue)
}
