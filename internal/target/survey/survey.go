// Package survey finds out what a run faces on a real broker, before the first case.
package survey

import (
	"context"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

// Survey is what was found out about one broker.
type Survey struct {
	// Properties are the broker's server properties, which hold its capabilities.
	Properties wire.Table
	// Broken lists the prerequisites that it does not meet.
	Broken []Broken
}

// Take surveys a broker.
func Take(ctx context.Context, on target.Target) (*Survey, error) {
	p, err := NewProbe(ctx, on)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	s := new(Survey)
	if err := s.tryPrerequisites(p); err != nil {
		return nil, err
	}
	s.Properties = p.conn.Start.ServerProperties
	return s, ctx.Err()
}
