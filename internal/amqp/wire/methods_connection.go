package wire

// ConnectionStart is connection.start.
type ConnectionStart struct {
	VersionMajor     uint8
	VersionMinor     uint8
	ServerProperties Table
	Mechanisms       string
	Locales          string
}

func (*ConnectionStart) ID() MethodID { return IDConnectionStart }
func (m *ConnectionStart) fields(c *coder) {
	c.octet(&m.VersionMajor)
	c.octet(&m.VersionMinor)
	c.table(&m.ServerProperties)
	c.longString(&m.Mechanisms)
	c.longString(&m.Locales)
}

// ConnectionStartOk is connection.start-ok.
type ConnectionStartOk struct {
	ClientProperties Table
	Mechanism        string
	Response         string `wire:"secret"`
	Locale           string
}

func (*ConnectionStartOk) ID() MethodID { return IDConnectionStartOk }
func (m *ConnectionStartOk) fields(c *coder) {
	c.table(&m.ClientProperties)
	c.shortString(&m.Mechanism)
	c.longString(&m.Response)
	c.shortString(&m.Locale)
}

// ConnectionSecure is connection.secure.
type ConnectionSecure struct {
	Challenge string
}

func (*ConnectionSecure) ID() MethodID      { return IDConnectionSecure }
func (m *ConnectionSecure) fields(c *coder) { c.longString(&m.Challenge) }

// ConnectionSecureOk is connection.secure-ok.
type ConnectionSecureOk struct {
	Response string `wire:"secret"`
}

func (*ConnectionSecureOk) ID() MethodID      { return IDConnectionSecureOk }
func (m *ConnectionSecureOk) fields(c *coder) { c.longString(&m.Response) }

// ConnectionTune is connection.tune.
type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTune) ID() MethodID { return IDConnectionTune }
func (m *ConnectionTune) fields(c *coder) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionTuneOk is connection.tune-ok.
type ConnectionTuneOk struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTuneOk) ID() MethodID { return IDConnectionTuneOk }
func (m *ConnectionTuneOk) fields(c *coder) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionOpen is connection.open.
type ConnectionOpen struct {
	VirtualHost string
	Reserved    string
	Insist      bool
}

func (*ConnectionOpen) ID() MethodID { return IDConnectionOpen }
func (m *ConnectionOpen) fields(c *coder) {
	c.shortString(&m.VirtualHost)
	c.shortString(&m.Reserved)
	c.bits(&m.Insist)
}

// ConnectionOpenOk is connection.open-ok.
type ConnectionOpenOk struct {
	Reserved string
}

func (*ConnectionOpenOk) ID() MethodID      { return IDConnectionOpenOk }
func (m *ConnectionOpenOk) fields(c *coder) { c.shortString(&m.Reserved) }

// ConnectionClose is connection.close.
type ConnectionClose struct {
	ReplyCode uint16
	ReplyText string
	ClassID   uint16
	MethodID  uint16
}

func (*ConnectionClose) ID() MethodID { return IDConnectionClose }
func (m *ConnectionClose) fields(c *coder) {
	c.short(&m.ReplyCode)
	c.shortString(&m.ReplyText)
	c.short(&m.ClassID)
	c.short(&m.MethodID)
}

// ConnectionCloseOk is connection.close-ok.
type ConnectionCloseOk struct{}

func (*ConnectionCloseOk) ID() MethodID  { return IDConnectionCloseOk }
func (*ConnectionCloseOk) fields(*coder) {}

// ConnectionBlocked is connection.blocked.
type ConnectionBlocked struct {
	Reason string
}

func (*ConnectionBlocked) ID() MethodID      { return IDConnectionBlocked }
func (m *ConnectionBlocked) fields(c *coder) { c.shortString(&m.Reason) }

// ConnectionUnblocked is connection.unblocked.
type ConnectionUnblocked struct{}

func (*ConnectionUnblocked) ID() MethodID  { return IDConnectionUnblocked }
func (*ConnectionUnblocked) fields(*coder) {}

// ConnectionUpdateSecret is connection.update-secret.
type ConnectionUpdateSecret struct {
	NewSecret string `wire:"secret"`
	Reason    string
}

func (*ConnectionUpdateSecret) ID() MethodID { return IDConnectionUpdateSecret }
func (m *ConnectionUpdateSecret) fields(c *coder) {
	c.longString(&m.NewSecret)
	c.shortString(&m.Reason)
}

// ConnectionUpdateSecretOk is connection.update-secret-ok.
type ConnectionUpdateSecretOk struct{}

func (*ConnectionUpdateSecretOk) ID() MethodID  { return IDConnectionUpdateSecretOk }
func (*ConnectionUpdateSecretOk) fields(*coder) {}
