package server

import (
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/target/fault"
)

// Connection describes an open connection.
type Connection struct {
	// Number counts from 1 in the order accepted. It or Name picks the connection in a fault.
	Number    int        `json:"number"`
	Name      string     `json:"name"`
	Address   string     `json:"address"`
	User      string     `json:"user"`
	Vhost     string     `json:"vhost"`
	Blocked   bool       `json:"blocked"`
	Channels  int        `json:"channels"`
	Consumers []Consumer `json:"consumers"`
}

// Consumer describes a consumer.
type Consumer struct {
	Tag      string `json:"tag"`
	Queue    string `json:"queue"`
	Channel  uint16 `json:"channel"`
	Prefetch int    `json:"prefetch"`
	Unacked  int    `json:"unacked"`
}

// Do lets work inspect and change the broker, while every client waits. It reports false if the broker panicked.
func (s *Server) Do(work func(*broker.Broker)) (ok bool) {
	s.control(func() {
		work(s.core)
		ok = true
	})
	return ok
}

// Queues lists the queues by vhost and name. Like all controls, it first handles the input that has arrived.
func (s *Server) Queues() (queues []Queue) {
	s.control(func() { queues = Queues(s.core) })
	return queues
}

// Messages is [Messages].
func (s *Server) Messages(vhost, queue string, limit int) (messages []Message, exists bool) {
	s.control(func() { messages, exists = Messages(s.core, vhost, queue, limit) })
	return messages, exists
}

// Connections lists the open connections, oldest first.
func (s *Server) Connections() []Connection {
	connections := []Connection{}
	s.control(func() {
		for _, c := range s.core.Connections() {
			consumers := make([]Consumer, len(c.Consumers))
			for i, each := range c.Consumers {
				consumers[i] = Consumer{each.Tag, each.Queue, each.Channel, each.Prefetch, each.Unacked}
			}
			connections = append(connections, Connection{c.ID, c.Conn.Name(), c.Addr, c.User, c.Vhost, c.Blocked, len(c.Channels), consumers})
		}
	})
	return connections
}

// Arm adds faults, all or none. Their times are on the wall clock.
func (s *Server) Arm(faults ...fault.Spec) (err error) {
	s.control(func() { err = s.faults.Arm(faults...) })
	return err
}

// Faults says how far each fault has come.
func (s *Server) Faults() (statuses []fault.Status) {
	s.control(func() { statuses = s.faults.Statuses() })
	return statuses
}

// Heal disarms every fault, and ends those in force. With forget, [Server.Faults] no longer lists them.
func (s *Server) Heal(forget bool) {
	s.control(func() {
		if s.faults.Heal(); forget {
			s.faults.Clear()
		}
	})
}

// SetAlarm raises or clears the memory alarm, or the disk alarm.
func (s *Server) SetAlarm(disk, raised bool) {
	s.control(func() {
		if raised {
			s.observe(history.Event{Kind: history.AlarmRaised})
		}
		if s.core.SetResourceAlarm(disk, raised); !raised {
			s.observe(history.Event{Kind: history.AlarmCleared})
		}
	})
}

// Crash resets every socket, and starts the broker again with what had reached its simulated disk.
func (s *Server) Crash() {
	s.control(func() {
		s.observe(history.Event{Kind: history.Crashing})
		s.core.Crash()
		s.core.Start()
		s.observe(history.Event{Kind: history.Started})
	})
}

// Restart closes every connection with code 320, and starts the broker again with all that is durable.
func (s *Server) Restart() {
	s.control(func() {
		s.observe(history.Event{Kind: history.Stopping})
		s.core.Shutdown()
		s.core.Start()
		s.observe(history.Event{Kind: history.Started})
	})
}

// Reset closes every connection with code 320, and puts the broker, its clock and its faults back as [New] made them.
func (s *Server) Reset() (err error) {
	s.do(func() {
		s.disconnectAll()
		s.observe(history.Event{Kind: history.Step, Text: "reset"})
		err = s.boot()
	})
	return err
}
