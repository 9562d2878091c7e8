// Package survey finds out how a real broker is set up, so that a run neither fails it for that nor passes it blindly.
//
// Where it can, the run is fitted to the broker: a [Survey] is itself a target, on which the default queue type and the
// user's rights to the default exchange make no difference. Any other setting is an [Obstacle]. A [Guard] ends each case
// that meets one, and such a case gets no verdict.
//
// AMQP shows no configuration, so all of it is inferred from what the broker does, or from the words of a refusal.
package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/target"
)

// Options adjust a survey.
type Options struct {
	// KeepProfile means that the user chose the profile, so that a broker whose features differ from it fails.
	KeepProfile bool
}

// Survey is what is known of one broker, and the broker as cases see it. It is safe for concurrent use.
type Survey struct {
	broker target.Target
	info   target.Info
	// configurable means that the broker calls itself RabbitMQ, whose settings are known. On any other, what looks like
	// one of the rarer ones is more likely a bug.
	configurable bool
	// queueType is added to each declare that names none, and standIn replaces the default exchange. Both may be empty.
	queueType, standIn string

	// mu guards what a later look may add.
	mu              sync.Mutex
	obstacles       []*Obstacle
	notes, problems []string
	// postponed are the names for whose deletion the broker had no connection, and left those that it did not delete.
	postponed, left attempts.Leftovers

	// looking lets one look for policies run at a time, and guards what they have covered.
	looking sync.Mutex
	covered map[*topology.QueueType]*coverage
	looked  bool
}

// Lost is a survey that ended because the broker dropped its connection.
type Lost struct {
	// Request is the last one sent.
	Request string
	Cause   error
}

func (l *Lost) Error() string { return fmt.Sprintf("after %s, %v", l.Request, l.Cause) }

// Take surveys a broker, as far as that takes no message. Its error means that no case could be judged there. The caller must call Close.
func Take(ctx context.Context, on target.Target, options Options) (*Survey, error) {
	s := None(on)
	if err := s.fit(ctx, options); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// None is the survey of a broker that was asked nothing.
func None(on target.Target) *Survey {
	return &Survey{broker: on, info: on.Info(), covered: map[*topology.QueueType]*coverage{}}
}

// fit finds the settings that a run adapts to.
func (s *Survey) fit(ctx context.Context, options Options) error {
	p, err := newProbe(ctx, s.broker)
	if err != nil {
		return err
	}
	defer func() { s.postpone(p.close()) }()
	steps := []func(*probe) error{(*probe).connect, s.findQueueType, s.findStandIn, s.findTuning}
	if !options.KeepProfile {
		steps = append(steps, func(p *probe) error { return s.findDeprecated(ctx, p) })
	}
	for i, step := range steps {
		err := step(p)
		_, lost := errors.AsType[*client.LostError](err)
		switch refused := refusalOf(err); {
		case ctx.Err() != nil:
			return errors.New("interrupted")
		case lost || p.dead != nil && refused == "":
			return &Lost{p.lastRequest(), err}
		case deniesAccess.MatchString(string(refused)):
			return fmt.Errorf("the user %q may not use names such as %q (%s); give --prefix a start of names that it may configure, write and read",
				p.session.Login().User, p.name("q"), string(refused))
		case limitIn(refused) != nil:
			return fmt.Errorf("the broker has no room for one more client: %s", string(refused))
		case errors.Is(err, client.ErrTimeout), i == 0 && err != nil:
			// What is wrong with such a broker is for the cases to say.
			return nil
		}
		s.configurable = isRabbitMQ(p.conn.Start.ServerProperties)
	}
	return nil
}

func isRabbitMQ(properties wire.Table) bool {
	product, _ := wire.Lookup[string](properties, "product")
	return strings.Contains(strings.ToLower(product), "rabbitmq")
}

// Info implements [target.Target]. Its profile follows the broker's settings.
func (s *Survey) Info() target.Info { return s.info }

// Expect takes the profile's limits to be the broker's, so that they are no obstacles. It must precede every case.
func (s *Survey) Expect(p profile.Profile) { s.info.Profile = p }

// Notes say how the run was fitted to the broker, and what else the survey saw.
func (s *Survey) Notes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.notes)
}

// Problems are the broker's mistakes that the survey saw, which no case may see again.
func (s *Survey) Problems() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.problems)
}

func (s *Survey) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if line := fmt.Sprintf(format, args...); !slices.Contains(s.notes, line) {
		s.notes = append(s.notes, line)
	}
}

// Close deletes what the survey keeps on the broker. It names all that the survey has had to leave there, or gives "".
func (s *Survey) Close() (left string) {
	s.MakeRoom()
	s.removePostponed()
	if s.standIn != "" {
		s.remove(nil, []string{s.standIn})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return attempts.Leftovers{
		Queues: slices.Concat(s.left.Queues, s.postponed.Queues), Exchanges: slices.Concat(s.left.Exchanges, s.postponed.Exchanges),
	}.String()
}

// postpone keeps the names that a clean-up left, for another try if it had no connection.
func (s *Survey) postpone(left attempts.Leftovers) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := &s.left
	if left.Unreachable || left.Refused {
		kept = &s.postponed
	}
	kept.Queues, kept.Exchanges = append(kept.Queues, left.Queues...), append(kept.Exchanges, left.Exchanges...)
}

func (s *Survey) removePostponed() {
	s.mu.Lock()
	names := s.postponed
	s.postponed = attempts.Leftovers{}
	s.mu.Unlock()
	s.remove(names.Queues, names.Exchanges)
}

func (s *Survey) remove(queues, exchanges []string) {
	if len(queues)+len(exchanges) == 0 {
		return
	}
	session, err := s.broker.Open(context.Background(), target.Setup{})
	if err != nil {
		s.postpone(attempts.Leftovers{Queues: queues, Exchanges: exchanges, Unreachable: true})
		return
	}
	defer session.Close()
	s.postpone(attempts.Delete(session, queues, exchanges))
}
