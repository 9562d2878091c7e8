package wire

// ExchangeDeclare is exchange.declare.
type ExchangeDeclare struct {
	Reserved   uint16
	Exchange   string
	Type       string
	Passive    bool
	Durable    bool
	AutoDelete bool
	Internal   bool
	NoWait     bool
	Arguments  Table
}

func (*ExchangeDeclare) ID() MethodID { return IDExchangeDeclare }
func (m *ExchangeDeclare) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Exchange)
	c.shortString(&m.Type)
	c.bits(&m.Passive, &m.Durable, &m.AutoDelete, &m.Internal, &m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeDeclareOk is exchange.declare-ok.
type ExchangeDeclareOk struct{}

func (*ExchangeDeclareOk) ID() MethodID  { return IDExchangeDeclareOk }
func (*ExchangeDeclareOk) fields(*coder) {}

// ExchangeDelete is exchange.delete.
type ExchangeDelete struct {
	Reserved uint16
	Exchange string
	IfUnused bool
	NoWait   bool
}

func (*ExchangeDelete) ID() MethodID { return IDExchangeDelete }
func (m *ExchangeDelete) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Exchange)
	c.bits(&m.IfUnused, &m.NoWait)
}

// ExchangeDeleteOk is exchange.delete-ok.
type ExchangeDeleteOk struct{}

func (*ExchangeDeleteOk) ID() MethodID  { return IDExchangeDeleteOk }
func (*ExchangeDeleteOk) fields(*coder) {}

// ExchangeBind is exchange.bind.
type ExchangeBind struct {
	Reserved    uint16
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   Table
}

func (*ExchangeBind) ID() MethodID { return IDExchangeBind }
func (m *ExchangeBind) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeBindOk is exchange.bind-ok.
type ExchangeBindOk struct{}

func (*ExchangeBindOk) ID() MethodID  { return IDExchangeBindOk }
func (*ExchangeBindOk) fields(*coder) {}

// ExchangeUnbind is exchange.unbind.
type ExchangeUnbind struct {
	Reserved    uint16
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   Table
}

func (*ExchangeUnbind) ID() MethodID { return IDExchangeUnbind }
func (m *ExchangeUnbind) fields(c *coder) {
	c.short(&m.Reserved)
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeUnbindOk is exchange.unbind-ok.
type ExchangeUnbindOk struct{}

func (*ExchangeUnbindOk) ID() MethodID  { return IDExchangeUnbindOk }
func (*ExchangeUnbindOk) fields(*coder) {}
