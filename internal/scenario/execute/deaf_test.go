package execute_test

import (
	"context"
	"encoding/binary"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

// deafTarget is a broker that never hears exchange.delete.
type deafTarget struct {
	target.Target
	ignored int
}

type deafSession struct {
	target.Session
	of *deafTarget
}

type deafLink struct {
	target.Link
	of *deafTarget
}

func (t *deafTarget) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	session, err := t.Target.Open(ctx, setup)
	return deafSession{session, t}, err
}

func (s deafSession) Dial(receiver target.Receiver) (target.Link, error) {
	link, err := s.Session.Dial(receiver)
	return deafLink{link, s.of}, err
}

func (l deafLink) Write(data []byte) {
	const payload = 7
	if len(data) > payload+4 && wire.MethodID(binary.BigEndian.Uint32(data[payload:])) == wire.IDExchangeDelete {
		l.of.ignored++
		return
	}
	l.Link.Write(data)
}
