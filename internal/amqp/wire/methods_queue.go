package wire

// QueueDeclare is queue.declare.
type QueueDeclare struct {
	Reserved   uint16
	Queue      string
	Passive    bool
	Durable    bool
	Exclusive  bool
	AutoDelete bool
	NoWait     bool
	Arguments  Table
}

func (*QueueDeclare) ID() MethodID { return IDQueueDeclare }
func (m *QueueDeclare) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Queue)
	c.bits(&m.Passive, &m.Durable, &m.Exclusive, &m.AutoDelete, &m.NoWait)
	c.table(&m.Arguments)
}

// QueueDeclareOk is queue.declare-ok.
type QueueDeclareOk struct {
	Queue         string
	MessageCount  uint32
	ConsumerCount uint32
}

func (*QueueDeclareOk) ID() MethodID { return IDQueueDeclareOk }
func (m *QueueDeclareOk) fields(c *coder) {
	c.shortString(&m.Queue)
	c.long(&m.MessageCount)
	c.long(&m.ConsumerCount)
}

// QueueBind is queue.bind.
type QueueBind struct {
	Reserved   uint16
	Queue      string
	Exchange   string
	RoutingKey string
	NoWait     bool
	Arguments  Table
}

func (*QueueBind) ID() MethodID { return IDQueueBind }
func (m *QueueBind) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// QueueBindOk is queue.bind-ok.
type QueueBindOk struct{}

func (*QueueBindOk) ID() MethodID  { return IDQueueBindOk }
func (*QueueBindOk) fields(*coder) {}

// QueuePurge is queue.purge.
type QueuePurge struct {
	Reserved uint16
	Queue    string
	NoWait   bool
}

func (*QueuePurge) ID() MethodID { return IDQueuePurge }
func (m *QueuePurge) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Queue)
	c.bits(&m.NoWait)
}

// QueuePurgeOk is queue.purge-ok.
type QueuePurgeOk struct {
	MessageCount uint32
}

func (*QueuePurgeOk) ID() MethodID      { return IDQueuePurgeOk }
func (m *QueuePurgeOk) fields(c *coder) { c.long(&m.MessageCount) }

// QueueDelete is queue.delete.
type QueueDelete struct {
	Reserved uint16
	Queue    string
	IfUnused bool
	IfEmpty  bool
	NoWait   bool
}

func (*QueueDelete) ID() MethodID { return IDQueueDelete }
func (m *QueueDelete) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Queue)
	c.bits(&m.IfUnused, &m.IfEmpty, &m.NoWait)
}

// QueueDeleteOk is queue.delete-ok.
type QueueDeleteOk struct {
	MessageCount uint32
}

func (*QueueDeleteOk) ID() MethodID      { return IDQueueDeleteOk }
func (m *QueueDeleteOk) fields(c *coder) { c.long(&m.MessageCount) }

// QueueUnbind is queue.unbind.
type QueueUnbind struct {
	Reserved   uint16
	Queue      string
	Exchange   string
	RoutingKey string
	Arguments  Table
}

func (*QueueUnbind) ID() MethodID { return IDQueueUnbind }
func (m *QueueUnbind) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.table(&m.Arguments)
}

// QueueUnbindOk is queue.unbind-ok.
type QueueUnbindOk struct{}

func (*QueueUnbindOk) ID() MethodID  { return IDQueueUnbindOk }
func (*QueueUnbindOk) fields(*coder) {}
